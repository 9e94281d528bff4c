// The list of what shows in this frame. Frames inside it are listed by their own copy of this script.

const ids = new WeakMap();
let listed = new Map(); // by id, as of the last look
const frames = []; // those that the driver may ask for next, by position

const frameNumber = (frame) => (frames.includes(frame) ? frames.indexOf(frame) : frames.push(frame) - 1);
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed();
const HAND_CURSORS = ["pointer", "grab", "move"];

/** Whether an element with no role of a control is made to be used like one. */
function invitesUse(element) {
  if (element === document.body || element === document.documentElement) return false;
  if (element.localName === "canvas" || element.getAttribute("draggable") === "true") return true;
  if (element.localName === "label" && element.control) return false;
  if (element.getAttribute("tabindex") === "0") return true;
  const cursor = getComputedStyle(element).cursor;
  return HAND_CURSORS.includes(cursor) && getComputedStyle(parentOf(element)).cursor !== cursor;
}

const hasHandler = (element) =>
  element !== document.body &&
  element !== document.documentElement &&
  (listeners.has(element) || Boolean(element.onclick ?? element.onmousedown ?? element.ondblclick));

/**
 * Nodes in document order. With `withTree`, also text and structure, which have no id.
 * A node with `frame` marks where that frame's nodes go. `howMany` is the number of points to give for each.
 */
function look({ nextId, withTree, howMany }) {
  const known = new Map();
  const screen = viewport();
  const range = document.createRange();
  listed = new Map();
  frames.length = 0;

  function control(element, role, part) {
    if (!ids.has(element)) ids.set(element, nextId++);
    listed.set(ids.get(element), element);
    const name = shorten(nameOf(element, role), 200);
    const value = shorten(valueOf(element, role), 500);
    return { id: ids.get(element), role: role || "generic", name, value, states: statesOf(element), ...part };
  }

  function text(node, parent) {
    if (!node.data.trim() || !isShown(parent)) return null;
    range.selectNodeContents(node);
    const clippers = [...(clips(parent) ? [parent] : []), ...clippersOf(parent, known)];
    const part = exposed(range.getClientRects(), clippers, (top) => isInside(parent, top), howMany);
    return part && { role: "text", name: shorten(tidy(node.data), 2000), ...part };
  }

  function visit(element, isInControl) {
    const box = boxOf(element.getBoundingClientRect());
    const onScreen = hasArea(overlap(box, screen)) || (!hasArea(box) && element.localName === "a");
    const role = onScreen ? roleOf(element) : "";
    const shownPart = () => exposedPart(element, known, howMany);
    if (isFrame(element)) {
      const part = onScreen && shownPart();
      return part ? [{ role: "iframe", name: nameOf(element, role, false), frame: frameNumber(element), ...part }] : [];
    }
    const isControl = CONTROL_ROLES.has(role);
    const isUsable = isControl || (onScreen && !isInControl && invitesUse(element));
    const part = isUsable ? shownPart() : null;
    const own = part && control(element, role, part);
    // A list box is a control that holds others.
    const holdsName = isInControl || (isControl && role !== "listbox");
    const children = [];
    const isOpaque = element.localName === "textarea" || (element.localName === "select" && !isListBox(element));
    for (const child of isOpaque ? [] : childrenOf(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) {
        if (child.checkVisibility() || getComputedStyle(child).display === "contents") {
          for (const node of visit(child, holdsName)) children.push(node);
        }
      } else if (withTree && child.nodeType === Node.TEXT_NODE && !holdsName) {
        const node = text(child, boxedAncestor(element));
        if (node) children.push(node);
      }
    }
    if (own) return [{ ...own, children }];
    // A handler on a container is there for what it holds.
    if (onScreen && !isUsable && !isInControl && hasHandler(element) && !children.some(holdsControl)) {
      const handled = shownPart();
      if (handled) return [{ ...control(element, role, handled), children }];
    }
    if (!withTree || !role || isInControl) return children;
    const name = shorten(nameOf(element, role, false), 200);
    if (children.length) return [{ role, name, children }];
    const picture = name && shownPart();
    return picture ? [{ role, name, ...picture }] : [];
  }

  const nodes = document.documentElement ? visit(document.documentElement, false) : [];
  return { nodes, nextId };
}

const holdsControl = (node) => "id" in node || "frame" in node || Boolean(node.children?.some(holdsControl));

/** Boxes and points of a frame's nodes as they are out here, without the points that something covers. */
function throughFrame(number, parts) {
  const frame = frames[number];
  const { outwards } = frameMapping(frame);
  const shown = (points) => points.map((point) => outwards(point).map(Math.floor)).filter((point) => elementAt(...point) === frame);
  return parts.map(({ box, points }) => ({ box: outwards(box), points: shown(points) }));
}

/** Where a listed element can be clicked now. */
function pointsOf(id) {
  const element = listed.get(id);
  return (element?.isConnected && exposedPart(element, undefined, SPOTS.length)?.points) || [];
}

function allFrames() {
  const roots = [...styledRoots].map((reference) => reference.deref()).filter(Boolean);
  return roots.flatMap((root) => [...root.querySelectorAll("iframe, frame")]).filter(isShown).map(frameNumber);
}
