// Ties a page to the clock that `settings` names, and brings it to rest before it is looked at.

const readClock = Date.now;

function replaceClock(now) {
  Date.now = now;
  Date.prototype.constructor = window.Date = new Proxy(Date, {
    construct: (date, args, kind) => Reflect.construct(date, args.length ? args : [now()], kind),
  });
  // The cookie store keeps real time, by which a date from this clock may be long past.
  const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  const lifetime = (all, date) => (Date.parse(date) >= 0 ? `; max-age=${Math.round((Date.parse(date) - now()) / 1000)}` : all);
  Object.defineProperty(Document.prototype, "cookie", {
    ...cookie,
    set(text) {
      cookie.set.call(this, /;\s*max-age=/i.test(text) ? text : String(text).replace(/;\s*expires=([^;]*)/i, lifetime));
    },
  });
}

function followVirtualTime() {
  let [last, readings] = [0, 0];
  // Time stands still while a script runs, so one that spins until it has passed is helped along.
  const now = () => {
    readings = last === (last = readClock()) ? readings + 1 : 0;
    return last + Math.max(0, Math.floor((readings - 100000) / 100));
  };
  replaceClock(now);
  // The browser's own readings carry deliberate jitter, and an input event's is real time.
  const start = now();
  const elapsed = (performance.now = () => now() - start);
  const stamps = new WeakMap();
  Object.defineProperty(Event.prototype, "timeStamp", {
    get() {
      if (!stamps.has(this)) stamps.set(this, elapsed());
      return stamps.get(this);
    },
  });
  drawOnTimers(elapsed);
  // Answers wait for time to pass, which it cannot during a synchronous request. No server sees the mark.
  wrap(XMLHttpRequest.prototype, "open", (open, request, args) => {
    if (args.length > 2 && !args[2]) args[1] = `${String(args[1]).split("#")[0]}#${KEY}`;
    return open.apply(request, args);
  });
}

/** Frames are drawn only on demand, so what a page does in each runs on timers instead. */
function drawOnTimers(elapsed) {
  let styledAt = -1;
  const inFrame = (callback) => () => {
    // A transition starts only from a style that an earlier frame has computed.
    if (styledAt !== (styledAt = elapsed()) && document.documentElement) getComputedStyle(document.documentElement).width;
    callback(styledAt);
  };
  window.requestAnimationFrame = (callback) => later(inFrame(callback), 16 - (elapsed() % 16));
  window.webkitRequestAnimationFrame = window.requestAnimationFrame;
  window.requestIdleCallback = (callback) => {
    let left = 50;
    return later(() => callback({ didTimeout: false, timeRemaining: () => Math.max(left--, 0) }), 1);
  };
  window.cancelAnimationFrame = window.cancelIdleCallback = (id) => cancel(id);
}

let busyUntil = 0; // in real time: when the page's short timers will have fired

function followRealTime() {
  const expect = (delay) => {
    if (!(delay > 500)) busyUntil = Math.max(busyUntil, performance.now() + (Number(delay) || 0) + 20);
  };
  wrap(window, "setTimeout", (set, _, args) => (expect(args[1]), set.apply(window, args)));
  wrap(window, "requestAnimationFrame", (request, _, args) => (expect(30), request.apply(window, args)));
  new MutationObserver(() => expect(50)).observe(document, { subtree: true, childList: true, attributes: true });
  if (settings.clockOffset) replaceClock(() => readClock() + settings.clockOffset);
}

if (settings.isVirtual) followVirtualTime();
else followRealTime();

// Work in other processes and threads, which virtual time does not wait for by itself.
let unfinished = 0;

function countUntil(...endings) {
  return (start, owner, args) => {
    const work = start.apply(owner, args);
    let isCounted = ++unfinished;
    const end = () => isCounted && (isCounted = false, unfinished--);
    if (!endings.length) return work.finally(end);
    for (const type of endings) (work ?? owner).addEventListener(type, end);
    return work;
  };
}

wrap(window.IDBFactory?.prototype, "open", countUntil("success", "error", "blocked"));
wrap(window.IDBDatabase?.prototype, "transaction", countUntil("complete", "abort"));
for (const name of ["readAsText", "readAsDataURL", "readAsArrayBuffer"]) wrap(FileReader.prototype, name, countUntil("loadend"));
for (const kind of [window.SubtleCrypto, window.CacheStorage, window.Cache]) {
  for (const name of Object.keys(kind?.prototype ?? {})) wrap(kind.prototype, name, countUntil());
}

// It would take several frames, during which the page takes no clicks.
wrap(Document.prototype, "startViewTransition", (start, owner, args) => {
  const transition = start.apply(owner, args);
  transition.ready.catch(() => {});
  transition.skipTransition();
  return transition;
});

const steadyCaret = new CSSStyleSheet();
steadyCaret.replaceSync(
  CSS.supports("caret-animation: manual") ? "* { caret-animation: manual !important }" : "* { caret-color: transparent !important }",
);

const held = new Map(); // by animation: its own rate, and when it was first seen

/** One that is about to end is ended. A longer one follows the page's clock, and an endless one stands still. */
function hold(animation) {
  const { rate, since } = held.get(animation) ?? { rate: animation.playbackRate, since: performance.now() - 250 };
  if (rate === 0) return;
  const end = animation.effect?.getComputedTiming().endTime ?? 0;
  const progress = end === Infinity ? 0 : (performance.now() - since) * rate;
  if (end - progress > 1000 && rate > 0) {
    held.set(animation, { rate, since });
    Object.assign(animation, { playbackRate: 0, currentTime: progress });
  } else {
    held.delete(animation);
    animation.playbackRate = rate;
    animation.finish();
  }
}

function stand() {
  for (const [type, handler] of ownListeners) window.addEventListener(type, handler, true);
  if (!document.adoptedStyleSheets.includes(steadyCaret)) document.adoptedStyleSheets.push(steadyCaret);
  const animations = new Set(held.keys()); // one that is held in its delay is no longer listed
  for (const reference of styledRoots) {
    const root = reference.deref();
    if (!root) styledRoots.delete(reference);
    for (const animation of root?.getAnimations() ?? []) animations.add(animation);
  }
  for (const animation of animations) {
    if (animation.playState === "running" && animation.timeline instanceof DocumentTimeline) hold(animation);
    else if (animation.playState !== "paused") held.delete(animation);
  }
  document.documentElement?.getBoundingClientRect(); // layout is what asks for fonts and background images
}
