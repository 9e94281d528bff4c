import { fill, h, text } from "./dom.js";
import { count } from "./format.js";

const GLYPHS = { success: "✓", failure: "✕", fault: "!", open: "•" };
const FOLDED = 1600;

export const pill = (kind, label = kind) => h("span.pill", { class: kind }, label);
export const outcome = (kind, label = kind) => pill(kind, `${GLYPHS[kind]} ${label}`);
export const notice = (message, kind = "warning") => h("p.notice", { class: kind, role: "status" }, message);
export const notices = (messages) => (messages ?? []).map((message) => notice(message));
export const problem = (error) => notice(error.message, "error");
export const empty = (...words) => h("p.empty", words);
export const tags = (names) => names.map((name) => h("span.tag", name));
export const button = (label, onclick, options = {}) => h("button", { type: "button", onclick, ...options }, label);
export const field = (label, control, help) =>
  h("label.field", h("span.label", label), control, help && h("small", help));

export function card(title, ...content) {
  const [name, ...tools] = [title].flat();
  return h("section.card", h("header", h("h2", name), tools), content);
}

export function heading(trail, title, ...more) {
  document.title = `${title} · orchard-gym`;
  const crumbs = trail.map(([label, href]) => [h("a.crumb", { href }, label), h("span.crumb", "/")]);
  return h("div.heading", crumbs, h("h1", title), more);
}

export function select(options, value, onchange, label) {
  const choices = options
    .map((option) => [option].flat())
    .map(([own, name = own]) => h("option", { value: own }, name));
  return h("select", { value, "aria-label": label, onchange: (event) => onchange?.(event.target.value) }, choices);
}

export function segments(options, value, onchange) {
  const group = h("div.segments", { role: "group" });
  const buttons = options.map(([own, label]) => button(label, () => onchange(group.choose(own))));
  group.choose = (chosen) => {
    buttons.forEach((each, place) => each.setAttribute("aria-pressed", options[place][0] === chosen));
    return chosen;
  };
  group.choose(value);
  return fill(group, buttons);
}

export function table(headers, rows) {
  const cells = headers.map((header) =>
    header instanceof Node ? header : h("th", { class: header.endsWith("#") && "number" }, header.replace(/#$/, "")),
  );
  return h("div.scrolls", h("table", h("thead", h("tr", cells)), h("tbody", rows)));
}

// The whole row leads where its first link does.
export function linkedRow(...cells) {
  const onclick = (event) =>
    event.target.closest("a, input, button, label") || getSelection().toString() || row.querySelector("a").click();
  const row = h("tr.linked", { onclick }, cells);
  return row;
}

export function longText(value, kind = "") {
  const whole = text(value);
  if (whole.length <= FOLDED * 1.25) return h("div.text", { class: kind }, whole);
  const block = h("div.text", { class: kind }, whole.slice(0, FOLDED), "… ");
  block.append(button(`Show all ${count(whole.length)} characters`, () => fill(block, whole), { class: "link" }));
  return block;
}

export function properties(record) {
  const entries = Object.entries(record ?? {});
  const shown = (value) =>
    typeof value === "string" || text(value).length < 60 ? value : JSON.stringify(value, null, 2);
  return (
    entries.length > 0 &&
    h(
      "dl.properties",
      entries.map(([name, value]) => [
        h("dt", name),
        h("dd", { class: text(shown(value)).split("\n", 5).length > 4 && "tall" }, longText(shown(value), "mono")),
      ]),
    )
  );
}

// Resolves to whether the user agreed.
export function confirmation(title, content, agree) {
  return new Promise((resolve) => {
    const choose = (answer) => () => dialog.close(answer);
    const onclose = () => (dialog.remove(), resolve(dialog.returnValue === "yes"));
    const choices = [
      button(agree ? "Cancel" : "Close", choose("no"), { autofocus: true }),
      agree && button(agree, choose("yes"), { class: "primary" }),
    ];
    const dialog = h("dialog", { onclose }, h("h2", title), content, h("div.actions", choices));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export function consentTo(refusal) {
  const why =
    "Making it again may import that code, run those commands and read those files. Go on only if you trust where the run came from.";
  return confirmation(
    "Make this env?",
    [h("p", `${refusal.message} ${why}`), h("pre.box", JSON.stringify(refusal.env, null, 2))],
    "Make it",
  );
}

// Runs one piece of work at a time, and shows what went wrong in `place`.
export function guarded(area, place) {
  return async (work) => {
    if (area.getAttribute("aria-busy") === "true") return false;
    area.setAttribute("aria-busy", "true");
    fill(place);
    try {
      await work();
      return true;
    } catch (error) {
      fill(place, problem(error));
      return false;
    } finally {
      area.setAttribute("aria-busy", "false");
    }
  };
}
