// Drop-down and context menus, suggestions under a field, and hotkeys.
function closeMenus(except) {
  for (const menu of all(".menu:not(.menubar *)")) if (menu !== except) menu.hidden = true;
}

// On a click and not a press, so that a field can take the focus first.
document.addEventListener("click", ({ target }) => closeMenus(target.closest(".anchor")?.querySelector(".menu")), true);
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
on("click", "[data-opens-menu]", ({ nextElementSibling: menu }) => (menu.hidden = !menu.hidden));

on("contextmenu", ".file", ({ nextElementSibling: menu }, event) => {
  event.preventDefault();
  closeMenus();
  menu.hidden = false;
  menu.style.left = `${Math.min(event.clientX + 2, innerWidth - menu.offsetWidth - 4)}px`;
  menu.style.top = `${Math.min(event.clientY + 2, innerHeight - menu.offsetHeight - 4)}px`;
});

on("input", "[role=combobox]", (field) => {
  const words = field.value.toLowerCase().match(/[^\s,()]+/g) ?? [];
  const found = JSON.parse(field.closest("[data-directory]").dataset.directory)
    .filter((person) => words.every((word) => person.join(" ").toLowerCase().includes(word)));
  const suggestions = found.slice(0, 6).map(([name, team, email]) =>
    make("button", { type: "button", role: "option", tabindex: -1, "aria-label": `${name}, ${team}`, "data-email": email },
      name, make("small", { class: "muted" }, team)));
  const footer = found.length > 6 ? "Keep typing to see more." : found.length ? "" : "Nobody matches.";
  const menu = field.nextElementSibling;
  menu.replaceChildren(...suggestions, make("small", { class: "muted" }, footer));
  menu.hidden = !words.length;
});

on("click", "[data-email]", ({ parentElement: menu, dataset }) => {
  menu.previousElementSibling.value = dataset.email;
  menu.hidden = true;
});

on("keydown", "[role=combobox]", ({ nextElementSibling: menu }, event) => {
  const options = menu.hidden ? [] : all("[role=option]", menu);
  const at = options.findIndex((option) => option.ariaSelected === "true");
  const next = { ArrowDown: (at + 1) % options.length, ArrowUp: (at < 1 ? options.length : at) - 1 }[event.key];
  if (next !== undefined) options.forEach((option, index) => (option.ariaSelected = index === next));
  else if (event.key === "Enter" && at >= 0) options[at].click();
  else return;
  event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const held = [(event.ctrlKey || event.metaKey) && "Control", event.altKey && "Alt", event.shiftKey && "Shift"];
  const letter = (event.code.match(/^Key(.)$/)?.[1] ?? event.key).toLowerCase();
  const chord = [...held.filter(Boolean), letter].join("+");
  const command = all("[data-hotkey]").find(({ dataset }) => dataset.hotkey === chord);
  if (!command) return;
  event.preventDefault();
  const message = app.querySelector(":checked");
  if (message) commit({ [`${message.value}: ${command.dataset.mark}`]: "toggle" });
  else toast("Select a message first.", true);
});
