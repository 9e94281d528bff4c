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
  listen(type, onCopy);
}

listen("paste", (event) => {
  if (!event.isTrusted) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", clipboard.text);
  const own = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
  if (clipboard.text && (focused() ?? event.target).dispatchEvent(own)) {
    document.execCommand("insertText", false, clipboard.text);
  }
});

if (navigator.clipboard) {
  navigator.clipboard.writeText = async (text) => copy(text);
  navigator.clipboard.readText = async () => clipboard.text;
}
