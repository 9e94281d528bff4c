// The apps' records as tables. What has changed since the start comes first.

import { latestOnly } from "../api.js";
import { fill, h, text } from "../dom.js";
import { count, oneLine } from "../format.js";
import { button, empty, properties, table } from "../widgets.js";

const ROWS_SHOWN = 40;
const isId = (name) => /(^|_)ids?$/.test(name);

function brief(value) {
  if (value === null || typeof value !== "object") return oneLine(value ?? "", 120);
  const items = Object.values(value);
  return items.some((item) => item && typeof item === "object")
    ? `${items.length} inside`
    : oneLine(items.map(text).join(", "), 120);
}

function records({ name, rows }, words, onpick, most = ROWS_SHOWN) {
  const found = words ? rows.filter((row) => JSON.stringify(row.record).toLowerCase().includes(words)) : rows;
  if (!found.length) return null;
  const used = new Set(
    found.slice(0, most).flatMap((row) => Object.keys(row.record).filter((key) => brief(row.record[key]))),
  );
  const columns = [...used].sort((a, b) => (onpick ? 0 : isId(a) - isId(b)));
  const lines = found.slice(0, most).map(({ record, change, fields }) => {
    const cell = (key) => {
      const isPickable = onpick && record[key] != null && typeof record[key] !== "object";
      const content = isPickable
        ? button(brief(record[key]), () => onpick(record[key]), { class: "pick", title: "Put this in the form" })
        : brief(record[key]);
      return h("td.clipped", { class: [fields.includes(key) && "differs", isId(key) && "mono muted"] }, content);
    };
    const toggle = () =>
      line.nextSibling?.matches(".opened")
        ? line.nextSibling.remove()
        : line.after(h("tr.opened", h("td", { colspan: columns.length + 1 }, inside(record, onpick))));
    const line = h(
      "tr",
      { class: change },
      h("td.tight", button(change ?? "more", toggle, { class: ["link", change && "strong"] })),
      columns.map(cell),
    );
    return line;
  });
  const more =
    found.length > most &&
    button(
      `Show all ${count(found.length)}`,
      () => whole.replaceWith(records({ name, rows }, words, onpick, Infinity)),
      { class: "link" },
    );
  const whole = h(
    "div.records",
    h("h3", name.replaceAll("_", " "), h("span.muted", ` ${count(found.length)}`)),
    table(["", ...columns.map((key) => h("th", key))], lines),
    more,
  );
  return whole;
}

// A record's own lists, such as a conversation's messages or a product's variants, are tables too.
function inside(record, onpick) {
  const isTable = ([, value]) =>
    value &&
    typeof value === "object" &&
    Object.values(value).length &&
    Object.values(value).every((item) => item?.constructor === Object);
  const entries = Object.entries(record);
  const rowsOf = (value) => Object.values(value).map((item) => ({ record: item, fields: [] }));
  return [
    properties(Object.fromEntries(entries.filter((each) => !isTable(each)))),
    entries.filter(isTable).map(([name, value]) => records({ name, rows: rowsOf(value) }, "", onpick)),
  ];
}

// `request(app)` gives the route to ask and what to send.
export function appsView(request, { onpick, memory = {} } = {}) {
  const [names, tables] = [h("div.chips"), h("div")];
  const search = h("input.search", {
    type: "search",
    placeholder: "Search this app",
    "aria-label": "Search this app",
    oninput: draw,
  });
  const latest = latestOnly();
  let shown;

  function draw() {
    const open = (name) => () => load((memory.app = name));
    fill(
      names,
      Object.entries(shown.apps).map(([name, changes]) =>
        button([name, changes > 0 && h("b", changes)], open(name), { "aria-pressed": String(name === shown.app) }),
      ),
    );
    const found = shown.tables.map((each) => records(each, search.value.toLowerCase(), onpick)).filter(Boolean);
    fill(tables, found.length ? found : empty("No records."));
  }

  async function load() {
    shown = await latest(...request(memory.app ?? ""));
    draw();
  }

  return { element: h("div.apps", h("div.toolbar", names, search), tables), load, open: (name) => (memory.app = name) };
}
