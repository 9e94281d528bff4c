// What the driver asks a frame to do. An answer with `frame` means that the question is for that frame.

function descend(frame, ...point) {
  const [x, y] = frameMapping(frame).inwards(point);
  return { frame: frameNumber(frame), x, y };
}

/** A turn of the wheel. The browser's own scrolls on another thread, a varying number of frames later. */
function wheel({ x, y, right, down, keys, isChained }) {
  const start = elementAt(x, y) ?? document.documentElement;
  if (isFrame(start) && !isChained) return descend(start, x, y);
  if (!start) return { moved: false };
  if (picker && !isInside(start, picker.host)) closePicker();
  const modifiers = { ctrlKey: keys.includes("Control"), shiftKey: keys.includes("Shift"), altKey: keys.includes("Alt"), metaKey: keys.includes("Meta") };
  const options = { bubbles: true, cancelable: true, composed: true, clientX: x, clientY: y, deltaX: right, deltaY: down, view: window };
  if (!isChained && !picker && !start.dispatchEvent(new WheelEvent("wheel", { ...options, ...modifiers }))) return { moved: true };
  const amounts = modifiers.shiftKey && !right ? [down, 0] : [right, down];
  const moved = amounts.map((amount, axis) => amount !== 0 && scrollChain(start, amount, axis));
  return { moved: moved.includes(true) };
}

function viewportScrolls(axis) {
  const name = axis ? "overflowY" : "overflowX";
  const [root, body] = [document.documentElement, document.body ?? document.documentElement].map((element) => getComputedStyle(element)[name]);
  return !["hidden", "clip"].includes(root === "visible" ? body : root);
}

function scrollChain(start, amount, axis) {
  const moves = (scroller) => {
    const position = () => (scroller ? [scroller.scrollLeft, scroller.scrollTop] : [scrolledX(), scrolledY()])[axis];
    const before = position();
    (scroller?.scrollBy.bind(scroller) ?? scrollWindow)({ [axis ? "top" : "left"]: amount, behavior: "instant" });
    return position() !== before;
  };
  for (const element of [start, ...clippersOf(start)].filter((element) => scrollsAlong(element, axis))) {
    if (moves(element)) return true;
    if (picker || getComputedStyle(element)[axis ? "overscrollBehaviorY" : "overscrollBehaviorX"] !== "auto") return false;
  }
  return !picker && viewportScrolls(axis) && moves(null);
}

/** Picks an option of the <select> at the point, or else of the focused one. */
function selectOption({ x, y, option }) {
  if (cover) return { problem: "none" };
  const start = x === null ? focused() : elementAt(x, y);
  if (isFrame(start)) return x === null ? { frame: frameNumber(start) } : descend(start, x, y);
  const select = picker && start && isInside(start, picker.host) ? picker.owner : (start?.closest("select") ?? start?.closest("label")?.control);
  if (select?.localName !== "select") return { problem: "none" };
  if (select.matches(":disabled")) return { problem: "disabled" };
  const options = offered(select).filter((each) => !each.matches(":disabled"));
  const wanted = tidy(option);
  const tests = [(each) => tidy(each.label) === wanted, (each) => tidy(each.label).toLowerCase() === wanted.toLowerCase(), (each) => each.value === option];
  const found = tests.map((test) => options.find(test)).find(Boolean);
  if (!found) return { problem: "unknown", labels: options.map((each) => tidy(each.label)) };
  select.focus({ preventScroll: true });
  choose(select, found);
  return { label: tidy(found.label), isSelected: found.selected };
}

const UNTYPED = ["checkbox", "radio", "range", "button", "submit", "reset", "image", "file"];

/** What has the focus: `select`, the type of a field with a picker, `text`, or nothing to write in. */
function focusedField() {
  const field = cover ? null : focused();
  if (isFrame(field)) return { frame: frameNumber(field) };
  if (field?.localName === "select") return { kind: "select" };
  if (field?.readOnly) return { kind: "read-only" };
  if (isPicked(field)) return { kind: field.type };
  if (field?.isContentEditable) return { kind: "text", isEmpty: !field.textContent, hasLines: true };
  const takesText = field?.localName === "textarea" || (field?.localName === "input" && !UNTYPED.includes(field.type));
  if (!takesText) return { kind: "none" };
  return { kind: "text", isEmpty: !field.value && !field.validity.badInput, hasLines: field.localName === "textarea" };
}

/** Gives the focused field a whole value, as its picker would. */
function enterValue({ value }) {
  const field = focused();
  if (isFrame(field)) return { frame: frameNumber(field) };
  const trial = Object.assign(document.createElement("input"), { type: field.type, value });
  const isValid = field.type === "color" ? trial.value === value.toLowerCase() : Boolean(trial.value) || !value;
  if (isValid) enter(field, trial.value);
  return { isValid };
}

function exchangeClipboard({ text }) {
  return isFrame(focused()) ? { frame: frameNumber(focused()) } : { text: shareClipboard(text) };
}
