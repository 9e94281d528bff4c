// Cells that are edited in place, and a change to every ticked row.
function editCell(cell) {
  if (cell.firstElementChild) return;
  const key = cell.dataset.cell;
  const old = cell.textContent;
  const field = make("input", { "aria-label": key, value: old, autocomplete: "off" });
  const finish = async (text) => {
    field.onblur = null;
    field.remove();
    if (text === old || !(await commit({ [key]: text }, { isShown: true }))) return;
    cell.firstChild.data = text.trim();
    cell.ariaLabel = `${key}: ${text.trim()}`;
  };
  field.onblur = () => finish(field.value);
  field.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.stopPropagation();
    finish(event.key === "Enter" ? field.value : old);
    cell.focus();
  };
  cell.append(field);
  field.focus();
  field.select();
}

on("dblclick", "[data-cell]", editCell);
on("keydown", "[data-cell]", (cell, event) => {
  if (event.key !== "Enter" && event.key !== "F2") return;
  event.preventDefault();
  editCell(cell);
});

on("change", "[data-ticks-all]", ({ checked }) => all("[data-row]").forEach((box) => (box.checked = checked)));
on("click", "[data-assigns]", ({ previousElementSibling: courier }) => {
  const ticked = all("[data-row]:checked");
  if (ticked.length) commit(ticked.map(({ dataset }) => [dataset.row, courier.value]));
  else toast("Tick at least one order.", true);
});
