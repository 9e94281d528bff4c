// What the driver can call. Answers are text, made before a page can replace JSON's functions.

const toJson = JSON.stringify;
const api = {
  stand: () => (stand(), { frames: allFrames(), isWorking: unfinished > 0 }),
  isBusy: () => document.readyState === "loading" || unfinished > 0 || performance.now() < busyUntil,
  look: (options) => ({ ...look(options), title: api.title(), isCovered: Boolean(cover), clipboard: clipboard.isNew ? shareClipboard() : null }),
  title: () => shorten(document.title, 200),
  throughFrame,
  pointsOf,
  wheel,
  selectOption,
  focusedField,
  enterValue,
  exchangeClipboard,
  aim,
  canCover,
  showCover,
  hideCover,
  coverButtonAt,
};

function call(name, args) {
  // Some old libraries give arrays a `toJSON` that would turn them into strings.
  const toJSON = Array.prototype.toJSON;
  if (toJSON) delete Array.prototype.toJSON;
  try {
    return toJson(api[name](...args) ?? null);
  } finally {
    if (toJSON) Array.prototype.toJSON = toJSON;
  }
}

Object.defineProperty(window, KEY, { value: { call, aim, seedChance, frames, document }, configurable: true });
