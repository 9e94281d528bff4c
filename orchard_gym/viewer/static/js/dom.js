// Elements are built, never parsed: a string child is always text.

const SVG = "http://www.w3.org/2000/svg";

// Objects that came from the server. In any place they are shown as text, and never taken for options.
export const received = new WeakSet();

function build(element, classes, parts) {
  const isOptions = parts[0]?.constructor === Object && !received.has(parts[0]);
  const { class: more, style, ...rest } = isOptions ? parts.shift() : {};
  const names = [...classes, ...[more].flat()].filter(Boolean);
  if (names.length) element.setAttribute("class", names.join(" "));
  for (const [name, value] of Object.entries(style ?? {})) element.style.setProperty(name, value);
  fill(element, parts);
  for (const [name, value] of Object.entries(rest)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value") element.value = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

// h("div.card", { title: "…" }, "text", child, [children])
export function h(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElement(name), classes, parts);
}

export function svg(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElementNS(SVG, name), classes, parts);
}

export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  const fragment = document.createDocumentFragment();
  for (const child of kept) fragment.append(child instanceof Node ? child : text(child));
  element.replaceChildren(fragment);
  return element;
}

export const text = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

// Scrolls only the list, where scrollIntoView would move the whole page.
export function reveal(element, scroller) {
  if (!element) return;
  const [inner, outer] = [element, scroller].map((each) => each.getBoundingClientRect());
  const beyond = (low, high, min, max) =>
    low < min ? low - min - 24 : high > max ? Math.min(high - max + 24, low - min) : 0;
  scroller.scrollBy(
    beyond(inner.left, inner.right, outer.left, outer.right),
    beyond(inner.top, inner.bottom, outer.top, outer.bottom),
  );
}

export function onKeys(signal, actions) {
  const listener = (event) => {
    const isTyping = event.target.closest?.("input, textarea, select, dialog");
    if (isTyping && event.key === "Escape") event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  };
  document.addEventListener("keydown", listener, { signal });
}
