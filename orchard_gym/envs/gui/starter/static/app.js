// Reports what the user commits to the application, which holds all state. Loaded before the widgets.
"use strict";
const app = document.getElementById("app");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

let toastTimer;
function toast(message, isError = false) {
  const element = document.getElementById("toast");
  Object.assign(element, { textContent: message, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), isError ? 4000 : 2000);
}

// Elements with an id keep their scroll position and selection.
function redraw(panel) {
  const kept = all("[id]", app).map(({ id, scrollTop, checked }) => ({ id, scrollTop, checked }));
  app.innerHTML = panel;
  for (const { id, ...view } of kept) Object.assign(document.getElementById(id) ?? {}, view);
}

// Commits go one after another, so that the last one made is the one stored. Resolves to whether it was.
let lastCommit = Promise.resolve();
function commit(values, { note = "Saved.", isShown = false } = {}) {
  const send = async () => {
    const response = await fetch(location.href, { method: "POST", body: new URLSearchParams(values), keepalive: true });
    const { error, panel } = await response.json();
    if (!error && !isShown) redraw(panel);
    toast(error ?? note, Boolean(error));
    return !error;
  };
  return (lastCommit = lastCommit.then(send).catch(() => toast("That was not saved.", true)));
}

const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "on" : "off") : control.value);

on("submit", "form[method=post]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return; // a double click sends once
  const values = {};
  for (const control of all("[name]", form)) {
    if (control.type !== "radio" || control.checked) values[control.name] = valueOf(control);
    values[control.name] ??= "";
  }
  form.ariaBusy = "true";
  await commit(values, { note: form.dataset.note });
  form.ariaBusy = null;
});

on("submit", "[data-autosave]", (form, event) => event.preventDefault());
on("change", "[data-autosave] [name]", (control) => commit({ [control.name]: valueOf(control) }, { isShown: true }));
on("input", "[type=range]", (range) => (range.nextElementSibling.value = `${range.value}%`));

on("click", "[data-key]", ({ dataset }) => {
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  const value = dataset.prompt ? prompt(dataset.prompt, dataset.value) : dataset.value;
  if (value !== null) commit({ [dataset.key]: value }, { note: dataset.note });
});

on("click", "[data-dismiss]", (button) => button.parentElement.remove());
on("click", "[data-closes-dialog]", (button) => button.closest("dialog").close());
on("click", "[data-opens-dialog]", ({ nextElementSibling: dialog }) => {
  dialog.querySelector("form").reset();
  dialog.showModal();
});

on("click", "[role=tab]", (chosen) => {
  all("[role=tab]").forEach((tab, index) => {
    tab.ariaSelected = tab === chosen;
    all("[role=tabpanel]")[index].hidden = tab !== chosen;
  });
});

customElements.define("slow-report", class extends HTMLElement {
  connectedCallback() {
    const [loading, report] = this.children;
    const show = () => ([loading.hidden, report.hidden] = [true, false]);
    const seconds = Number(this.getAttribute("seconds"));
    seconds ? setTimeout(show, seconds * 1000) : show();
  }
});
