const all = (css) => [...document.querySelectorAll(css)];
const one = (css) => document.querySelector(css);

for (const form of all("form[data-confirm]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    one("#question").textContent = form.dataset.confirm;
    one("#confirmed").onclick = () => form.submit();
    one("#confirm").showModal();
  });
}

// A date that is half typed would be sent as no date.
document.addEventListener("submit", (event) => {
  for (const input of event.target.querySelectorAll(".field input")) {
    if (input.parentElement.classList.toggle("unfinished", input.validity.badInput)) event.preventDefault();
  }
});

document.addEventListener("click", ({ target }) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
  if (target.dataset.slot) location.href = target.dataset.slot;
  if (target.dataset.paint) one(".hero path").setAttribute("fill", target.dataset.paint);
  if (target.matches("[data-all]")) for (const box of all(".mail-row input")) box.checked = target.checked;
});

// What others see cannot be taken back, so a bare Enter sends nothing that may be half written.
document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.key !== "Enter") return;
  if (target.matches("#compose input, .pick input, [data-suggest]")) event.preventDefault();
  if (event.ctrlKey && target.matches("textarea")) target.form.requestSubmit();
});

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
for (const input of all("[data-suggest]")) {
  const isMany = input.dataset.suggest === "many";
  const options = all("#suggestions option");
  const list = Object.assign(document.createElement("div"), { className: "suggestions", role: "listbox" });
  const start = () => (isMany ? input.value.lastIndexOf(",") + 1 : 0);
  input.parentElement.append(list);
  input.addEventListener("input", () => {
    const typed = plain(input.value.slice(start()));
    const isComplete = !typed || options.some((option) => plain(option.value) === typed);
    const found = isComplete ? [] : options.filter((each) => plain(`${each.label} ${each.value}`).includes(typed));
    list.replaceChildren(...found.slice(0, 5).map((option, place) => {
      const row = Object.assign(document.createElement("div"), { role: "option", ariaSelected: `${!place}` });
      row.append(option.value, Object.assign(document.createElement("small"), { textContent: option.getAttribute("label") }));
      row.onmousedown = (event) => event.preventDefault(); // the field keeps the focus
      row.onclick = (event) => {
        event.preventDefault();
        input.value = `${input.value.slice(0, start())} ${option.value}${isMany ? ", " : ""}`.trimStart();
        list.replaceChildren();
      };
      return row;
    }));
  });
  input.addEventListener("blur", () => list.replaceChildren());
  input.addEventListener("keydown", (event) => {
    const row = list.querySelector("[aria-selected=true]");
    if (!row || !["Enter", "ArrowDown", "ArrowUp", "Escape"].includes(event.key)) return;
    event.preventDefault();
    const next = event.key === "ArrowDown" ? row.nextSibling : row.previousSibling;
    if (event.key === "Enter") row.click();
    else if (event.key === "Escape") list.replaceChildren();
    else if (next) [row.ariaSelected, next.ariaSelected] = ["false", "true"];
  });
}

// An event keeps its length when its start moves.
if (one("[name=start_date]")) {
  const fields = one("[name=start_date]").form.elements;
  const time = (name) => Date.parse(`${fields[`${name}_date`].value}T${fields[`${name}_time`].value}Z`);
  let length = time("end") - time("start");
  fields.title.form.addEventListener("input", ({ target }) => {
    if (target.name.startsWith("end_") && time("end") >= time("start")) length = time("end") - time("start");
    if (!target.name.startsWith("start_") || Number.isNaN(time("start") + length)) return;
    [fields.end_date.value, fields.end_time.value] = new Date(time("start") + length).toISOString().slice(0, 16).split("T");
  });
}

let dragged = null;
for (const lane of all(".lane")) {
  lane.addEventListener("dragstart", ({ target }) => (dragged = target.closest(".card")));
  lane.addEventListener("dragend", () => (dragged = null));
  for (const name of ["dragenter", "dragover"]) lane.addEventListener(name, (event) => event.preventDefault());
  lane.addEventListener("drop", (event) => {
    event.preventDefault();
    if (!dragged || lane.contains(dragged)) return;
    const form = one("#moving");
    form.action = dragged.pathname;
    form.elements.status.value = lane.dataset.status;
    form.submit();
  });
}

setTimeout(() => one(".toast")?.remove(), 3000);
one(".list [aria-current]")?.scrollIntoView({ block: "nearest" });
one(".letter .form")?.scrollIntoView({ block: "nearest" });
one(".letter .form :is(textarea, [name=to])")?.focus();
all(".thread mark").at(-1)?.scrollIntoView({ block: "center" });
