// What the other files build on. They run as one function, before the page's own scripts.

// A page may declare its own `Event`, `Node` or `innerWidth`.
const { Array, Boolean, ClipboardEvent, CSSStyleSheet, DataTransfer, DocumentTimeline, Element, Event } = window;
const { Map, Math, Node, NodeList, Number, Object, Set, String, WeakRef, WheelEvent, crypto, performance } = window;
const { getComputedStyle, getSelection, parseFloat, queueMicrotask } = window;
const [screenWidth, screenHeight, scrolledX, scrolledY] = ["innerWidth", "innerHeight", "scrollX", "scrollY"].map(
  (name) => Object.getOwnPropertyDescriptor(window, name).get?.bind(window) ?? (() => window[name]),
);
const [later, cancel, scrollWindow] = [window.setTimeout, window.clearTimeout, window.scrollBy].map((each) => each.bind(window));

function wrap(owner, name, wrapper) {
  if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply: wrapper });
}

const ownListeners = [];

/** Ahead of the page's handlers. `document.open` erases all listeners, so `stand` adds them again. */
function listen(type, handler) {
  ownListeners.push([type, handler]);
  window.addEventListener(type, handler, true);
}

const shadowRoots = new WeakMap(); // by host, closed ones too
const styledRoots = new Set([new WeakRef(document)]);
const listeners = new WeakSet(); // elements with a mouse handler of their own

wrap(Element.prototype, "attachShadow", (attach, host, args) => {
  const root = attach.apply(host, args);
  shadowRoots.set(host, root);
  styledRoots.add(new WeakRef(root));
  return root;
});

const MOUSE_EVENTS = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "contextmenu"];
wrap(EventTarget.prototype, "addEventListener", (add, target, args) => {
  if (target instanceof Element && MOUSE_EVENTS.includes(args[0])) listeners.add(target);
  return add.apply(target, args);
});
window.print = () => {};

/** A script of the window's calls this at the start of each document. */
function seedChance(seed) {
  let state = [...location.pathname].reduce((sum, character) => Math.imul(sum, 31) + character.charCodeAt(), seed) | 0;
  // A Weyl sequence through MurmurHash3's finaliser.
  const next = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.forEach((_, index) => (bytes[index] = next()));
    return array;
  };
  crypto.randomUUID = () => "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => (next() % 16).toString(16));
}
