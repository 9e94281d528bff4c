// Takes chance, the wall clock and the shared clipboard out of a page. `settings` comes from the window.

const shadowRoots = new WeakMap(); // by host, closed ones too
const styledRoots = new Set([new WeakRef(document)]);
const listeners = new WeakSet(); // elements with a mouse handler of their own
const later = window.setTimeout.bind(window);
const cancel = window.clearTimeout.bind(window);

function wrap(owner, name, wrapper) {
  if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply: wrapper });
}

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

function followVirtualTime() {
  const now = Date.now;
  const start = now();
  // The browser's own readings carry deliberate jitter, and an input event's is real time.
  const elapsed = () => now() - start;
  performance.now = elapsed;
  const stamps = new WeakMap();
  Object.defineProperty(Event.prototype, "timeStamp", {
    get() {
      if (!stamps.has(this)) stamps.set(this, elapsed());
      return stamps.get(this);
    },
  });
  // Frames are drawn only on demand, so scripted animations run on timers instead.
  window.requestAnimationFrame = (callback) => later(() => callback(elapsed()), 16 - (elapsed() % 16));
  window.requestIdleCallback = (callback) => later(() => callback({ didTimeout: true, timeRemaining: () => 0 }), 1);
  window.cancelAnimationFrame = window.cancelIdleCallback = (id) => cancel(id);
  window.webkitRequestAnimationFrame = window.requestAnimationFrame;
}

let busyUntil = 0; // in real time: when the page's short timers will have fired

function followRealTime() {
  const expect = (delay) => {
    if (!(delay > 500)) busyUntil = Math.max(busyUntil, performance.now() + (Number(delay) || 0) + 20);
  };
  wrap(window, "setTimeout", (set, _, args) => (expect(args[1]), set.apply(window, args)));
  wrap(window, "requestAnimationFrame", (request, _, args) => (expect(30), request.apply(window, args)));
  new MutationObserver(() => expect(50)).observe(document, { subtree: true, childList: true, attributes: true });
}

function shiftClock(offset) {
  const now = Date.now;
  Date.now = () => now() + offset;
  window.Date = new Proxy(Date, {
    construct: (date, args, kind) => Reflect.construct(date, args.length ? args : [Date.now()], kind),
  });
}

if (settings.isVirtual) followVirtualTime();
else followRealTime();
if (settings.clockOffset) shiftClock(settings.clockOffset);

const steadyCaret = new CSSStyleSheet();
steadyCaret.replaceSync(
  CSS.supports("caret-animation: manual") ? "* { caret-animation: manual !important }" : "* { caret-color: transparent !important }",
);

/** Ends animations and holds those that never end. */
function stand() {
  if (!document.adoptedStyleSheets.includes(steadyCaret)) document.adoptedStyleSheets.push(steadyCaret);
  for (const reference of styledRoots) {
    const root = reference.deref();
    if (!root) styledRoots.delete(reference);
    for (const animation of root?.getAnimations() ?? []) {
      if (animation.playState !== "running" || !(animation.timeline instanceof DocumentTimeline)) continue;
      try {
        animation.finish();
      } catch {
        animation.pause();
        animation.currentTime = 0;
      }
    }
  }
  document.documentElement?.getBoundingClientRect(); // layout is what asks for fonts and background images
}

// The browser has one clipboard for all its contexts, so each episode keeps its own.
const clipboard = { text: "", isNew: false };

function copy(text) {
  Object.assign(clipboard, { text: String(text).slice(0, 100000), isNew: true });
}

/** Takes the episode's text unless this frame has newer, and returns what is then on the clipboard. */
function shareClipboard(text) {
  if (!clipboard.isNew) clipboard.text = text;
  clipboard.isNew = false;
  return clipboard.text;
}

for (const type of ["copy", "cut"]) {
  const onCopy = (event) => {
    const isSecret = focused()?.type === "password";
    const text = focused()?.value?.slice?.(focused().selectionStart ?? 0, focused().selectionEnd ?? 0) || String(getSelection());
    if (text && !isSecret) copy(text);
    wrap(event.clipboardData, "setData", (set, data, args) => {
      if (/^text(\/plain)?$/i.test(args[0])) copy(args[1]);
      return set.apply(data, args);
    });
  };
  window.addEventListener(type, onCopy, true);
}

window.addEventListener(
  "paste",
  (event) => {
    if (!event.isTrusted) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", clipboard.text);
    const own = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
    if (clipboard.text && (focused() ?? event.target).dispatchEvent(own)) {
      document.execCommand("insertText", false, clipboard.text);
    }
  },
  true,
);

if (navigator.clipboard) {
  navigator.clipboard.writeText = async (text) => copy(text);
  navigator.clipboard.readText = async () => clipboard.text;
}
