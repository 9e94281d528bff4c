// The browser's own pop-ups for <select> and dates are windows that no screenshot shows and no click reaches.
// These stand in for them inside the page, and leave the closed controls as they are.

const PICKED_TYPES = ["date", "datetime-local", "time", "month", "week", "color"];
const PICKER_STYLE = `
  :host { all: initial; position: fixed; font: 13px Arial, sans-serif; color: #000 }
  * { box-sizing: border-box; user-select: none; cursor: default }
  .panel { background: #fff; border: 1px solid #767676; overflow: hidden auto; max-height: inherit; scrollbar-width: thin }
  [role=option], .group { padding: 3px 8px; white-space: nowrap }
  .group, .month { font-weight: bold }
  [aria-selected=true] { background: #1967d2; color: #fff }
  [aria-disabled=true] { color: #999 }
  .calendar { display: grid; grid-template-columns: repeat(7, min(30px, 13vw)); padding: 4px; text-align: center; line-height: 24px }
  .month { grid-column: span 3; white-space: nowrap }`;

let picker = null; // { owner, host, panel, onKey }
let pressedAway = null; // the owner of a picker that the running click closed
const pickerActions = new WeakMap();

function make(properties, text = "", action = null) {
  const element = document.createElement("div");
  for (const [name, value] of Object.entries(properties)) element.setAttribute(name, value);
  element.textContent = text;
  if (action && !properties["aria-disabled"]) pickerActions.set(element, action);
  return element;
}

function closePicker() {
  picker?.host.remove();
  picker = null;
}

function showPicker(owner, panel, onKey) {
  closePicker();
  const host = document.createElement("div");
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [new CSSStyleSheet()];
  root.adoptedStyleSheets[0].replaceSync(PICKER_STYLE);
  root.append(panel);
  host.popover = "manual";
  // Beside its owner, it counts as inside any dialog, popover or hover menu that holds that.
  host.slot = owner.slot;
  owner.parentNode.append(host);
  const place = (style) => (host.style.cssText = `all: initial; position: fixed; font: 13px Arial, sans-serif; ${style}`);
  const anchor = owner.getBoundingClientRect();
  const [below, above] = [screenHeight() - anchor.bottom, anchor.top];
  const size = `min-width: ${panel.matches(".list") ? anchor.width : 0}px; max-width: ${screenWidth()}px`;
  place(`left: 0; top: 0; ${size}`);
  host.showPopover();
  const height = Math.min(host.offsetHeight, 400, Math.max(below, above, Math.min(screenHeight(), 200)));
  const top = height <= below ? anchor.bottom : Math.max(anchor.top - height, 0);
  const left = Math.max(0, Math.min(anchor.left, screenWidth() - host.offsetWidth));
  place(`left: ${Math.round(left)}px; top: ${Math.round(top)}px; max-height: ${height}px; ${size}`);
  picker = { owner, host, panel, onKey };
}

function announce(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

// Past any setter that a framework has put on the element to tell its own changes from the user's.
const setInputValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;

function enter(field, value) {
  closePicker();
  if (field.value === value) return;
  setInputValue.call(field, value);
  announce(field);
}

function choose(select, option) {
  closePicker();
  if (option.selected && !select.multiple) return;
  option.selected = !option.selected;
  announce(select);
}

const offered = (select) =>
  [...select.options].filter((option) => [option, option.parentElement].every((each) => each === select || getComputedStyle(each).display !== "none"));
let typed = { text: "", time: 0 };

/** The entry that typing this key leads to. It goes by the page's clock, not by how long the agent thought. */
function typeAhead(entries, current, key) {
  typed = { text: (performance.now() - typed.time < 400 ? typed.text : "") + key.toLowerCase(), time: performance.now() };
  const start = typed.text.length > 1 ? Math.max(current, 0) : current + 1;
  const turned = [...entries.slice(start), ...entries.slice(0, start)];
  return turned.find((entry) => !entry.isDisabled && entry.label.toLowerCase().startsWith(typed.text));
}

const isTyping = () => typed.text && performance.now() - typed.time < 400;
const isCharacter = (event) => [...event.key].length === 1 && !event.ctrlKey && !event.metaKey && !event.altKey;

function entriesOf(select) {
  return offered(select).map((option) => ({
    label: option.label,
    group: option.parentElement.label,
    isDisabled: option.matches(":disabled"),
    isChosen: option.selected,
    pick: () => choose(select, option),
  }));
}

function showList(owner, entries) {
  const panel = make({ class: "panel list" });
  const rows = entries.map((entry, index) => {
    if (entry.group && entry.group !== entries[index - 1]?.group) panel.append(make({ class: "group" }, entry.group));
    return panel.appendChild(make({ role: "option", "aria-disabled": entry.isDisabled }, entry.label || "\u00a0", entry.pick));
  });
  let current = -1;
  const moveTo = (index) => {
    if (index < 0) return;
    rows[current]?.removeAttribute("aria-selected");
    const row = rows[(current = index)];
    row.setAttribute("aria-selected", true);
    const lowest = row.offsetTop + row.offsetHeight - panel.clientHeight;
    panel.scrollTop = Math.min(Math.max(panel.scrollTop, lowest), row.offsetTop - 1);
  };
  const usable = (test) => (entry, index) => !entry.isDisabled && test(index);
  showPicker(owner, panel, (event) => {
    if (event.key === "ArrowDown") moveTo(entries.findIndex(usable((index) => index > current)));
    else if (event.key === "ArrowUp") moveTo(entries.findLastIndex(usable((index) => index < current)));
    else if (event.key === "Home") moveTo(entries.findIndex(usable(() => true)));
    else if (event.key === "End") moveTo(entries.findLastIndex(usable(() => true)));
    else if (event.key === "Enter" || event.key === "Tab") (pickerActions.get(rows[current]) ?? closePicker)();
    else if (isCharacter(event)) moveTo(entries.indexOf(typeAhead(entries, current, event.key)));
  });
  moveTo(entries.findIndex((entry) => entry.isChosen));
}

function showCalendar(field, year, month) {
  const day = (number) => new Date(Date.UTC(year, month, number));
  const spell = (date, options) => date.toLocaleDateString("en-US", { timeZone: "UTC", year: "numeric", ...options });
  const turn = (text, label, months) => make({ role: "button", "aria-label": label }, text, () => showCalendar(field, year, month + months));
  const panel = make({ class: "panel calendar", role: "dialog", "aria-label": "Choose a date" });
  panel.append(turn("«", "Previous year", -12), turn("‹", "Previous month", -1));
  panel.append(make({ class: "month" }, spell(day(1), { month: "short" })));
  panel.append(turn("›", "Next month", 1), turn("»", "Next year", 12));
  panel.append(...["Su", "Mo", "Tu", "We", "Th", "Fr", "Sa"].map((name) => make({}, name)));
  for (let blank = 0; blank < day(1).getUTCDay(); blank++) panel.append(make({}));
  for (let number = 1; day(number).getUTCMonth() === day(1).getUTCMonth(); number++) {
    const date = day(number).toISOString().slice(0, 10);
    const properties = {
      role: "button",
      "aria-label": spell(day(number), { month: "long", day: "numeric" }),
      "aria-selected": field.value.startsWith(date),
      "aria-disabled": date < field.min.slice(0, 10) || date > (field.max || date).slice(0, 10),
    };
    const time = field.type === "date" ? "" : field.value.slice(10) || "T00:00";
    panel.append(make(properties, number, () => enter(field, date + time)));
  }
  showPicker(field, panel, closePicker);
}

function openPicker(field) {
  if (!field.isConnected || field.matches(":disabled") || field.readOnly) return;
  if (field.localName === "select") return showList(field, entriesOf(field));
  if (field.type === "time") {
    const times = Array.from({ length: 96 }, (_, quarter) => new Date(quarter * 900000));
    const entry = (time, value = time.toISOString().slice(11, 16)) => ({
      label: time.toLocaleTimeString("en-US", { timeZone: "UTC", hour: "2-digit", minute: "2-digit" }),
      isDisabled: false,
      isChosen: field.value.startsWith(value),
      pick: () => enter(field, value),
    });
    return showList(field, times.map((time) => entry(time)));
  }
  if (field.type.startsWith("date")) {
    const today = new Date().toISOString();
    const shown = field.value || (today < field.min ? field.min : field.max && today > field.max ? field.max : today);
    showCalendar(field, ...shown.split("-").slice(0, 2).map((part, index) => Number(part) - index));
  }
}

const isDropDown = (element) => element?.localName === "select" && !isListBox(element);
const isPicked = (element) => element?.localName === "input" && PICKED_TYPES.includes(element.type);

/** Does `action` in place of what the browser would, unless the page's handlers object. */
function replaceDefault(event, action) {
  let isWanted = null;
  const decide = () => {
    if (isWanted === null) queueMicrotask(() => isWanted && action());
    isWanted ??= !event.defaultPrevented;
    Event.prototype.preventDefault.call(event);
  };
  // The last moment is where the event stops, or else at the window, on its way back up.
  for (const name of ["stopPropagation", "stopImmediatePropagation"]) {
    event[name] = () => (decide(), Event.prototype[name].call(event));
  }
  Object.defineProperty(event, "cancelBubble", { get: () => false, set: (stops) => stops && event.stopPropagation() });
  event.preventDefault = () => ((isWanted = false), decide());
  window.addEventListener(event.type, decide, { once: true });
}

function onMouse(event) {
  if (!event.isTrusted && event.type !== "click") return;
  const [first] = event.composedPath();
  const target = event.isTrusted && shadowRoots.has(first) ? elementAt(event.x, event.y) : first;
  if (picker && event.composedPath().includes(picker.host)) {
    event.stopImmediatePropagation();
    if (!event.type.startsWith("pointer")) event.preventDefault(); // the owner keeps the focus, and its label is not clicked
    if (event.type === "click") pickerActions.get(target)?.();
  } else if (event.type === "mousedown") {
    pressedAway = picker?.owner;
    closePicker();
    const select = target?.closest?.("select");
    if (isDropDown(select) && event.button === 0) {
      replaceDefault(event, () => (select.focus(), select === pressedAway || openPicker(select)));
    }
  } else if (event.type === "click" && isPicked(target)) {
    const style = getComputedStyle(target);
    const isOnIcon = event.x > innerBox(target)[2] - parseFloat(style.paddingRight) - 1.7 * parseFloat(style.fontSize);
    replaceDefault(event, () => isOnIcon && target !== pressedAway && openPicker(target));
  }
}

function onKey(event) {
  const field = focused();
  if (!event.isTrusted) return;
  if (event.key === "Escape" && event.code === "F24") {
    // The driver's way to close one of the browser's own pop-ups. There was none.
    event.preventDefault();
    return event.stopImmediatePropagation();
  }
  if (picker && !picker.host.isConnected) closePicker();
  if (picker) {
    if (event.key !== "Tab") event.preventDefault();
    event.stopImmediatePropagation();
    return event.key === "Escape" ? closePicker() : picker.onKey(event);
  }
  if (!isDropDown(field) && !isPicked(field)) return;
  const opens = (event.key === " " && !isTyping()) || event.key === "F4" || (event.altKey && /^Arrow(Down|Up)$/.test(event.key));
  if (opens || (event.key === "Enter" && isDropDown(field))) replaceDefault(event, () => openPicker(field));
  else if (event.key === "Enter") {
    const submitter = [...(field.form?.elements ?? [])].find((element) => element.type === "submit");
    replaceDefault(event, () => (submitter ? submitter.click() : field.form?.requestSubmit()));
  } else if (isDropDown(field) && isCharacter(event)) {
    event.preventDefault();
    const entries = entriesOf(field);
    typeAhead(entries, entries.findIndex((entry) => entry.isChosen), event.key)?.pick();
  }
}

for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick"]) listen(type, onMouse);
listen("keydown", onKey);
listen("focusout", () => picker && later(() => picker?.owner === focused() || closePicker()));
for (const kind of [HTMLInputElement, HTMLSelectElement]) wrap(kind.prototype, "showPicker", (_, field) => void openPicker(field));
