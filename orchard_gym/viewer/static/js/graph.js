// A directed acyclic graph, from left to right. Nodes are buttons, and edges are drawn behind them.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [172, 58, 40, 10, 14];
const SMALLEST_ZOOM = 0.72;

// Nodes come after all that they follow.
function place(nodes) {
  const spots = new Map();
  const columns = [];
  for (const node of nodes) {
    const column = node.column ?? Math.max(-1, ...node.after.map((id) => spots.get(id)?.column ?? -1)) + 1;
    spots.set(node.id, { column, row: 0 });
    (columns[column] ??= []).push(node);
  }
  const rows = Math.max(1, ...columns.flatMap((column) => column.length));
  columns.forEach((column) => {
    const pull = (node) => node.after.reduce((sum, id) => sum + (spots.get(id)?.row ?? 0), 0) / node.after.length;
    const weight = (node) => (node.after.length ? pull(node) : node.column == null ? 0 : rows);
    column.sort((a, b) => weight(a) - weight(b));
    // Each as near to its parents as its neighbours allow.
    let free = 0;
    column.forEach((node, rank) => {
      const wanted = node.after.length ? pull(node) : node.column == null ? rank + (rows - column.length) / 2 : free;
      free = 1 + (spots.get(node.id).row = Math.min(Math.max(wanted, free), rows - column.length + rank));
    });
  });
  for (const spot of spots.values())
    Object.assign(spot, { x: MARGIN + spot.column * (WIDTH + ACROSS), y: MARGIN + spot.row * (HEIGHT + DOWN) });
  return {
    spots,
    width: 2 * MARGIN + Math.max(columns.length, 1) * (WIDTH + ACROSS) - ACROSS,
    height: 2 * MARGIN + rows * (HEIGHT + DOWN) - DOWN,
  };
}

// An edge that other edges imply is left out, unless it is of a kind of its own.
function edgesOf(nodes) {
  const ancestors = new Map();
  return nodes.flatMap((node) => {
    const implied = new Set(node.after.flatMap((id) => [...(ancestors.get(id) ?? [])]));
    ancestors.set(node.id, new Set([...implied, ...node.after]));
    return node.after.filter((id) => node.edges?.[id] || !implied.has(id)).map((id) => [id, node.id, node.edges?.[id]]);
  });
}

function curve(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 1, to.y + HEIGHT / 2];
  const bend = x2 - ACROSS + 1;
  return `M${x1} ${y1}H${bend}C${bend + ACROSS / 2} ${y1} ${bend + ACROSS / 3} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`;
}

// A node has an id, after, kind, a title, a line, and optionally a badge, a column and kinds of edges.
// With onlink, each has a handle to drag onto the node that is to follow it.
export function graph(nodes, { onselect, onlink, fitsHeight }) {
  const { spots, width, height } = place(nodes);
  const buttons = new Map();
  let source = null;
  const aim = (id) => {
    source = id;
    canvas.classList.toggle("linking", id !== null);
  };
  const land = (id) => {
    const from = source;
    if (from === null || from === id) return;
    aim(null);
    onlink(from, id);
  };
  const items = nodes.map((node) => {
    const { x, y } = spots.get(node.id);
    const at = (left, top) => ({ left: `${left}px`, top: `${top}px` });
    const own = h(
      "button.node",
      {
        type: "button",
        class: node.kind,
        "data-node": node.id,
        title: `${node.title}\n${node.line}`,
        style: at(x, y),
        onpointerup: () => land(node.id),
        onclick: () => (source === null ? onselect(node.id) : land(node.id)),
      },
      h("span.node-top", h("small", node.corner), node.badge && h("span.badge", node.badge)),
      h("strong", node.title),
      h("span.node-line", node.line),
    );
    buttons.set(node.id, own);
    const start = () => aim(node.id);
    const title = `Drag from ${node.id} to what must come after it`;
    return [
      own,
      onlink &&
        h("button.handle", {
          type: "button",
          title,
          "aria-label": title,
          style: at(x + WIDTH, y + HEIGHT / 2),
          onpointerdown: start,
          onclick: start,
        }),
    ];
  });
  const edges = edgesOf(nodes)
    .filter(([from]) => spots.has(from))
    .map(([from, to, kind]) => svg("path", { class: kind, d: curve(spots.get(from), spots.get(to)) }));
  const canvas = h(
    "div.canvas",
    { style: { width: `${width}px`, height: `${height}px` } },
    svg("svg.edges", { width, height }, edges),
    items,
  );
  const cancel = (event) => event.target.closest("button") || aim(null);
  const view = h(
    "div.graph",
    { onpointerup: cancel, onkeydown: (event) => event.key === "Escape" && aim(null) },
    canvas,
  );
  const fit = () =>
    view.offsetWidth &&
    (canvas.style.zoom = Math.max(
      Math.min((view.offsetWidth - 20) / width, fitsHeight ? (view.offsetHeight - 4) / height : 1, 1),
      SMALLEST_ZOOM,
    ));
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(view);
  view.mark = (ids) => {
    for (const [id, each] of buttons) each.setAttribute("aria-pressed", ids.includes(id));
    return buttons.get(ids[0]);
  };
  return view;
}
