// What an element is and what it is called, after ARIA.

const CONTROL_ROLES = new Set(
  `button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem
  textbox searchbox combobox listbox slider spinbutton`.split(/\s+/),
);
const INPUT_ROLES = {
  checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox",
  button: "button", submit: "button", reset: "button", image: "button", file: "button",
};
const TAG_ROLES = {
  button: "button", summary: "button", textarea: "textbox", option: "option", canvas: "canvas", img: "img",
  h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
  nav: "navigation", main: "main", aside: "complementary", form: "form", dialog: "dialog", article: "article",
  fieldset: "group", ul: "list", ol: "list", li: "listitem", progress: "progressbar",
  table: "table", tr: "row", td: "cell", th: "columnheader", iframe: "iframe", frame: "iframe",
};
const NAMED_BY_VALUE = ["textbox", "searchbox", "combobox", "listbox", "slider", "spinbutton"];

const tidy = (text) => text.replace(/\s+/g, " ").trim();
const isListBox = (select) => select.multiple || select.size > 1;
const isTick = (element) => element?.localName === "input" && ["checkbox", "radio"].includes(element.type);

/** The control that a label stands for, where a page hides the real box and draws its own. */
function hiddenTick(element) {
  const control = element.localName === "label" ? element.control : null;
  return isTick(control) && !(control.offsetWidth > 2 && exposedPart(control)) ? control : null;
}

function roleOf(element) {
  const given = element.getAttribute("role")?.trim().split(" ")[0];
  if (given && given !== "none" && given !== "presentation") return given;
  const tag = element.localName;
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "select") return isListBox(element) ? "listbox" : "combobox";
  if (tag === "a" && element.hasAttribute("href")) return "link";
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
  const tick = hiddenTick(element);
  return tick ? roleOf(tick) : Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : "";
}

/** The text that shows inside a node. */
function textOf(node, leaveOut = null) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || node === leaveOut || node === picker?.host) return "";
  if (["select", "textarea", "script", "style"].includes(node.localName)) return "";
  const style = getComputedStyle(node);
  if (style.display === "none" || style.visibility === "hidden") return "";
  const label = node.localName === "img" ? node.alt : node.localName === "svg" && node.getAttribute("aria-label");
  let text = label || "";
  for (const child of label ? [] : childrenOf(node)) {
    const isUnreadable = child.nodeType === Node.TEXT_NODE && style.fontSize === "0px";
    if (text.length < 2000 && !isUnreadable) text += textOf(child, leaveOut);
  }
  return style.display === "inline" && node.localName !== "br" ? text : ` ${text} `;
}

function nameOf(element, role, byContent = true) {
  const attribute = (name) => element.getAttribute(name) ?? "";
  const named = (id) => element.getRootNode().getElementById(id)?.textContent ?? "";
  const sources = [
    () => attribute("aria-labelledby").split(" ").filter(Boolean).map(named).join(" "),
    () => attribute("aria-label"),
    () => [...(element.labels instanceof NodeList ? element.labels : [])].map((label) => textOf(label, element)).join(" "),
    () => attribute("alt"),
    () => (element.localName === "option" ? element.label : ""),
    () => (role === "button" && element.localName === "input" ? attribute("value") || element.type : ""),
    () => (byContent && !NAMED_BY_VALUE.includes(role) ? textOf(element) : ""),
    () => attribute("placeholder"),
    () => attribute("title"),
  ];
  for (const source of sources) {
    const name = tidy(source());
    if (name) return name;
  }
  return "";
}

function valueOf(element, role) {
  if (element.localName === "select") return [...element.selectedOptions].map((option) => option.label).join(", ");
  if (element.type === "password") return "•".repeat(element.value.length);
  if (!NAMED_BY_VALUE.includes(role)) return "";
  const aria = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
  return String(element.value ?? aria ?? (element.isContentEditable ? element.innerText : ""));
}

function statesOf(element) {
  const control = hiddenTick(element) ?? element;
  const says = (name) => control.getAttribute(`aria-${name}`) === "true";
  const states = {
    checked: (isTick(control) && control.checked) || says("checked"),
    selected: control.selected === true || says("selected"),
    pressed: says("pressed"),
    expanded: says("expanded") || (control.localName === "summary" && control.parentElement?.open),
    disabled: control.matches(":disabled") || says("disabled"),
    focused: control === focused(),
  };
  return Object.keys(states).filter((name) => states[name]);
}
