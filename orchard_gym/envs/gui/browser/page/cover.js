// Draws a pop-up, a banner or a loading screen over the page, which cannot tell.
// It takes no pointer events and no focus, so hover stays as it is; the driver holds back the input.

const COVER_STYLE = `
  :host::before, :host::after { display: none !important }
  * { box-sizing: border-box; pointer-events: none }
  .layer { position: fixed; inset: 0; width: auto; height: auto; margin: 0; border: 0; padding: var(--gap); overflow: hidden;
    display: flex; direction: ltr; align-items: var(--down); justify-content: var(--across); background: var(--shade);
    color: var(--ink); font: var(--size)/1.3 var(--font) }
  .panel { position: relative; width: var(--width); max-width: 100%; padding: 1.2em; border-radius: var(--round);
    background: var(--paper); box-shadow: 0 0 1.5em #0005; text-align: var(--align); display: flex; flex-flow: var(--flow); gap: .8em }
  .words { flex: 1 1 var(--basis) }
  h2 { margin: 0; padding: 0 var(--indent); padding-right: .8em; font-size: 1.25em }
  p { margin: .5em 0 0 }
  .buttons { display: flex; flex-wrap: wrap; gap: .5em; align-items: center; justify-content: var(--align) }
  button { font: inherit; padding: .55em 1.1em; border: 1px solid var(--accent); border-radius: var(--round); background: none; color: inherit }
  .bold { background: var(--accent); color: #fff; font-weight: bold }
  .faint { border: 0; padding: .3em; font-size: max(.8em, 9px); text-decoration: underline; opacity: .7 }
  .cross, .speck { position: absolute; top: 2px; right: 2px; border: 0; padding: 0; width: 1em; height: 1em; line-height: 1; font-size: 1.8em }
  .speck { font-size: max(1em, 12px); opacity: .55 }
  .tight p { display: none }
  .tight h2 { font-size: 1em; padding-right: 1.4em }
  .tight :is(.panel, .buttons) { gap: .2em }
  .tight :is(.panel, .plain, .bold) { padding: .3em }
  .spinner { width: 3em; height: 3em; border: .3em solid #8884; border-top-color: var(--accent); border-radius: 50% }
  .skeleton { width: 100%; max-width: 70em }
  .skeleton div { margin: 1.2em; border-radius: var(--round); background: #8883 }`;

let cover = null; // { host, layer, buttons, key }

const [observers, knownObservers] = [new Set(), new WeakSet()];
wrap(MutationObserver.prototype, "observe", (observe, observer, args) => {
  if (!knownObservers.has(observer)) observers.add(new WeakRef(observer));
  knownObservers.add(observer);
  return observe.apply(observer, args);
});

/** The page's own records were delivered before the driver's call began. */
function forgetMutations() {
  for (const reference of observers) reference.deref()?.takeRecords() ?? observers.delete(reference);
}

function coverPart(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function drawPane(layer, { title, text, buttons }) {
  const panel = Object.assign(coverPart(layer, "div", "panel"), { role: "dialog", ariaLabel: title });
  const words = coverPart(panel, "div", "words");
  coverPart(words, "h2", "", title);
  coverPart(words, "p", "", text);
  const row = coverPart(panel, "div", "buttons");
  return buttons.map(({ label, look }) => {
    const isIcon = look === "cross" || look === "speck";
    return Object.assign(coverPart(row, "button", look, isIcon ? "×" : label), { ariaLabel: label, tabIndex: -1 });
  });
}

function drawLoading(layer, { sign, bars }) {
  if (sign) Object.assign(coverPart(layer, "div", sign), { role: "progressbar", ariaLabel: "Loading" });
  for (const [width, height] of bars) {
    Object.assign(coverPart(layer.firstChild, "div", "").style, { width: `${width}%`, height: `${height}em` });
  }
  return [];
}

const canCover = () => !picker && document.documentElement?.localName === "html" && document.contentType === "text/html";

function showCover(style, pane) {
  const key = toJson([style, pane]);
  if (cover?.key !== key || !cover.host.isConnected) {
    hideCover();
    if (!canCover()) return false;
    const host = document.createElement("x-layer");
    host.style.cssText = "all: initial !important; display: contents !important";
    const root = host.attachShadow({ mode: "closed" });
    root.adoptedStyleSheets = [new CSSStyleSheet()];
    root.adoptedStyleSheets[0].replaceSync(COVER_STYLE);
    const layer = Object.assign(coverPart(root, "div", "layer"), { popover: "manual" });
    for (const [name, value] of Object.entries(style)) layer.style.setProperty(`--${name}`, value);
    cover = { host, layer, key, buttons: (pane.buttons ? drawPane : drawLoading)(layer, pane) };
    document.documentElement.append(host);
    forgetMutations();
  }
  cover.layer.togglePopover(false);
  cover.layer.togglePopover(true); // above whatever the page has opened since
  return !pane.buttons || makeFit(cover.layer);
}

function makeFit(layer) {
  const fits = () => layer.firstChild.offsetHeight <= layer.clientHeight - 2 * parseFloat(getComputedStyle(layer).paddingTop);
  if (!fits()) layer.classList.add("tight");
  if (!fits()) layer.style.setProperty("--size", "9px");
  return fits();
}

function hideCover() {
  if (!cover) return;
  cover.host.remove();
  cover = null;
  forgetMutations();
}

listen("pagehide", hideCover); // the page may be kept for going back

/** What a hit test would find, if the cover took part in them. */
function coverPartAt(x, y) {
  const holds = (element) => hasArea(overlap(boxOf(element.getBoundingClientRect()), [x, y, x + 1, y + 1]));
  return [...cover.buttons, cover.layer.firstChild].find((element) => element && holds(element)) ?? cover.layer;
}

const coverButtonAt = (x, y) => (cover ? cover.buttons.indexOf(coverPartAt(x, y)) : -1);
