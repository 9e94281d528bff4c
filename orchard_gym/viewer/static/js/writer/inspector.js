// Edit one event: its arguments, what it follows and when, and what its text has to say.

import { h } from "../dom.js";
import { clock } from "../format.js";
import { toolForm } from "../forms.js";
import { factText, titleOf } from "../panels/events.js";
import { button, field, notice, select } from "../widgets.js";
import { MESSAGES } from "./adding.js";

const FACTS_SHOWN = 8;
const DEADLINES = [
  ["", "on time: 10 s early to 25 s late"],
  ["LESS_THAN", "by then"],
  ["GREATER_THAN", "not before then"],
];

function wording(event, name, edit) {
  const facts = event.facts[name];
  const set = (own) =>
    edit({ facts: Object.fromEntries(Object.entries({ ...event.facts, [name]: own }).filter(([, value]) => value)) });
  const list = (key, label) => {
    const listed = facts[key] ?? [];
    const chips = listed.map((fact, place) =>
      button(`${factText(fact)} ✕`, () => set({ ...facts, [key]: listed.toSpliced(place, 1) }), { title: "Remove" }),
    );
    const rest = chips.splice(FACTS_SHOWN);
    const more = rest.length > 0 && button(`${rest.length} more`, () => more.replaceWith(...rest), { class: "link" });
    const onchange = ({ target }) => target.value.trim() && set({ ...facts, [key]: [...listed, target.value.trim()] });
    return h(
      "div.field",
      h("span.label", label),
      h(
        "div.chips",
        chips,
        more,
        h("input", {
          placeholder: "words, 12.5, 1 pm or 5 June",
          "aria-label": `${name} ${label.toLowerCase()}`,
          onchange,
        }),
      ),
    );
  };
  const rule = select(
    [
      ["facts", "any wording with these facts"],
      ["exact", "these very words"],
    ],
    facts ? "facts" : "exact",
    (chosen) => set(chosen === "facts" ? { must: [] } : null),
  );
  const asks =
    facts &&
    h("input", {
      type: "checkbox",
      checked: Boolean(facts.asks),
      onchange: ({ target }) => set({ ...facts, asks: target.checked }),
    });
  return h(
    "div.fields.wording",
    field(`The agent's ${name} passes with`, rule),
    facts && [
      list("must", "Must say"),
      list("must_not", "Must not say"),
      name === "content" && h("label.check", asks, "Must be a question"),
    ],
  );
}

export function inspector(drafting, id, change) {
  const [event, node] = [drafting.event(id), drafting.node(id)];
  const edit = (changes) => change(() => drafting.edit(id, changes));
  const tool = [
    ...Object.values(drafting.preview.tools)
      .flat()
      .map((each) => each.function),
    ...MESSAGES,
  ].findLast((each) => each.name === event.tool);
  const form = toolForm({ parameters: tool?.parameters }, event.arguments);
  const unknown = Object.fromEntries(Object.entries(event.arguments).filter(([name]) => !form.controls.has(name)));
  form.element.addEventListener("change", () => edit({ arguments: { ...unknown, ...form.read() } }));
  const parents = node.after.map((parent) =>
    event.after.includes(parent)
      ? button(`${parent} ✕`, () => edit({ after: event.after.filter((each) => each !== parent) }), {
          title: "Remove this dependency",
        })
      : h("span.tag", { title: "A reply follows all of its turn's actions" }, parent),
  );
  const others = drafting.preview.nodes.filter((each) => each.id !== id && !node.after.includes(each.id));
  const adder =
    others.length > 0 &&
    select(
      [["", "Add…"], ...others.map((each) => each.id)],
      "",
      (parent) => edit({ after: [...event.after, parent] }),
      "Add a dependency",
    );
  const delay = h("input", {
    type: "number",
    min: 0,
    value: event.delay,
    onchange: ({ target }) => edit({ delay: Number(target.value), at: null }),
  });
  const isTimed = event.kind === "oracle" && (event.delay > 1 || event.at != null || event.comparator);
  return h(
    "div.inspector",
    h(
      "div.toolbar",
      h("h3", `${id}: ${titleOf(event)}`),
      h("span.muted", `turn ${node.turn + 1}${node.time == null ? "" : `, at ${clock(node.time)}`}`),
      button("Delete", () => change(() => drafting.remove(id)), { class: "end" }),
    ),
    node.error && notice(node.error, "error"),
    h(
      "div.thirds",
      form.element,
      h(
        "div.fields",
        h("div.field", h("span.label", "Follows"), h("div.chips", parents, adder)),
        field("Seconds after the last of those", delay),
        isTimed &&
          field(
            "The agent must act",
            select(DEADLINES, event.comparator ?? "", (comparator) => edit({ comparator: comparator || null })),
          ),
      ),
      h(
        "div.fields",
        node.free_text.map((name) => wording(event, name, edit)),
      ),
    ),
  );
}
