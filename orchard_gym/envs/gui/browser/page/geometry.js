// Where things are on the screen, through shadow DOM. A box is [left, top, right, bottom].

const shadowOf = (element) => element.shadowRoot ?? shadowRoots.get(element);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const isFrame = (element) => element?.localName === "iframe" || element?.localName === "frame";
const boxOf = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
const hasArea = (box) => box[2] - box[0] >= 1 && box[3] - box[1] >= 1;
const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
const viewport = () => [0, 0, screenWidth(), screenHeight()];
const isShown = (element) => element.checkVisibility({ opacityProperty: true, visibilityProperty: true });

function childrenOf(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  return assigned.length ? assigned : (shadowOf(element) ?? element).childNodes;
}

function isInside(node, container) {
  while (node && node !== container) node = parentOf(node);
  return node === container;
}

function focused() {
  let element = document.activeElement;
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element;
}

function elementAt(x, y) {
  if (cover) return coverPartAt(x, y);
  let element = document.elementFromPoint(x, y);
  for (let inner; element && (inner = shadowOf(element)?.elementFromPoint(x, y)); element = inner) {
    if (inner === element || !isInside(inner, element)) break;
  }
  return element;
}

/** The part of an element that holds its content: inside its borders and scroll bars. */
function innerBox(element) {
  const rect = element.getBoundingClientRect();
  if (element === document.body) return boxOf(rect); // in quirks mode, it gives the viewport's size as its own
  const [across, down] = scaleOf(element, rect);
  const [left, top] = [rect.left + element.clientLeft * across, rect.top + element.clientTop * down];
  return [left, top, left + element.clientWidth * across, top + element.clientHeight * down];
}

function scaleOf(element, rect = element.getBoundingClientRect()) {
  const ratio = (shown, own) => (own && Math.abs(shown - own) >= 1 ? shown / own : 1);
  return [ratio(rect.width, element.offsetWidth), ratio(rect.height, element.offsetHeight)];
}

/** Turns a point or a box of a frame's viewport into this one's, and back. */
function frameMapping(frame) {
  const [box, style, scale] = [innerBox(frame), getComputedStyle(frame), scaleOf(frame)];
  const origin = [style.paddingLeft, style.paddingTop].map((padding, axis) => box[axis] + parseFloat(padding) * scale[axis]);
  return {
    outwards: (values) => values.map((value, index) => origin[index % 2] + value * scale[index % 2]),
    inwards: (values) => values.map((value, axis) => (value - origin[axis]) / scale[axis]),
  };
}

/** The ancestors that cut an element off or scroll it, innermost first. The viewport is not among them. */
function clippersOf(element, known = new Map()) {
  if (!known.has(element)) {
    const position = getComputedStyle(element).position;
    let parent = position === "fixed" || element.matches(":popover-open, :modal") ? null : parentOf(element);
    while (position === "absolute" && parent && !holdsAbsolute(getComputedStyle(parent))) parent = parentOf(parent);
    known.set(element, parent ? [...(clips(parent) ? [parent] : []), ...clippersOf(parent, known)] : []);
  }
  return known.get(element);
}

const holdsAbsolute = (style) => style.position !== "static" || style.transform !== "none";

function clips(element) {
  const root = document.documentElement;
  // The body's overflow goes to the viewport, unless the root has its own.
  if (element === root || (element === document.body && getComputedStyle(root).overflow === "visible")) return false;
  const style = getComputedStyle(element);
  return style.overflow !== "visible" && !["inline", "contents"].includes(style.display) && !element.ownerSVGElement;
}

const SPOTS = [0.5, 0.15, 0.85].flatMap((y) => [0.5, 0.15, 0.85].map((x) => [x, y]));

/** The first of `rects` that shows, with the whole pixels in it where `accepts` takes what is on top. */
function exposed(rects, clippers, accepts, howMany = 1) {
  const limit = clippers.map(innerBox).reduce(overlap, viewport());
  for (const rect of rects) {
    const box = overlap(boxOf(rect), limit);
    const points = [];
    for (const [across, down] of hasArea(box) ? SPOTS : []) {
      const point = [box[0] + across * (box[2] - box[0]), box[1] + down * (box[3] - box[1])].map(Math.floor);
      const top = elementAt(...point);
      if (top && accepts(top) && points.push(point) === howMany) break;
    }
    if (points.length) return { box, points };
  }
  return null;
}

/** Of an element that shows. A see-through control counts, since pages lay those over their own drawing of one. */
function exposedPart(element, known, howMany) {
  const isBoxless = getComputedStyle(element).display === "contents";
  const isOverlaid = ["input", "select"].includes(element.localName) && element.checkVisibility({ visibilityProperty: true });
  if (!isShown(element) && !((isBoxless || isOverlaid) && isShown(boxedAncestor(parentOf(element))))) return null;
  const accepts = (top) => isInside(top, element) || top.closest("label")?.control === element;
  return exposed(rectsOf(element), clippersOf(element, known), accepts, howMany);
}

function boxedAncestor(element) {
  while (getComputedStyle(element).display === "contents") element = parentOf(element);
  return element;
}

/** Its own, or those of what it holds if it has no size, as a link around a floating picture. */
function rectsOf(element) {
  const own = [...element.getClientRects()].filter((rect) => hasArea(boxOf(rect)));
  if (own.length) return own;
  const range = document.createRange();
  range.selectNodeContents(element);
  return range.getClientRects();
}

function scrollsAlong(element, axis) {
  const overflow = getComputedStyle(element)[axis ? "overflowY" : "overflowX"];
  const room = axis ? element.scrollHeight - element.clientHeight : element.scrollWidth - element.clientWidth;
  return room > 0 && clips(element) && (["auto", "scroll"].includes(overflow) || element.localName === "select");
}
