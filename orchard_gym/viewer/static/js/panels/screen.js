// The screenshot that the agent acted on, with the action drawn on it. In play it takes clicks and drags.

import { image } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { oneLine } from "../format.js";
import { problem, segments } from "../widgets.js";
import { summary } from "./steps.js";

const DRAG_FROM = 6; // pixels

function drawn({ points, boxes }, number, unit) {
  const outline = (shape, options) => [svg(`${shape}.halo`, options), svg(`${shape}.ink`, options)];
  const [first, last] = [points[0], points.at(-1)];
  const angle = points.length > 1 && Math.atan2(last[1] - points.at(-2)[1], last[0] - points.at(-2)[0]);
  const barb = (turn) => `M${last}l${-14 * unit * Math.cos(angle + turn)} ${-14 * unit * Math.sin(angle + turn)}`;
  return [
    boxes.map(([x, y, width, height]) => outline("rect", { x, y, width, height, rx: 3 * unit })),
    points.length > 1 && outline("path", { d: `M${points.join("L")}${barb(0.45)}${barb(-0.45)}` }),
    first && [
      outline("circle", { cx: first[0], cy: first[1], r: 15 * unit }),
      svg("circle.spot", { cx: first[0], cy: first[1], r: 3.5 * unit }),
    ],
    first &&
      number > 0 &&
      svg("text", { x: first[0] + 19 * unit, y: first[1] - 12 * unit, "font-size": 18 * unit }, number),
  ];
}

export function screen(episode, shared) {
  const picture = (shared.picture ??= h("div.picture")); // in play, the last one shows until the next is there
  const caption = h("span.clipped.mono");
  const sides = segments(
    [
      ["before", "Before, with the action"],
      ["after", "After"],
    ],
    "before",
    (side) => show(position, side),
  );
  const [width, height] = episode.units?.pixels ?? [1280, 720];
  const urls = (shared.images ??= new Map());
  let position, side, pressed, latest;
  shared.signal.addEventListener("abort", () => urls.forEach((url) => url.then(URL.revokeObjectURL, () => {})));

  function load(name) {
    if (!urls.has(name)) urls.set(name, image(shared.at, name));
    return urls.get(name);
  }

  function pointOf(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return shares.map((share, axis) => Math.floor(Math.min(Math.max(share, 0), 0.9999) * episode.units.agent[axis]));
  }

  const pointing = {
    onpointerdown: (event) =>
      (pressed = event.button ? null : { point: pointOf(event), x: event.clientX, y: event.clientY }),
    onpointerup(event) {
      if (!pressed) return;
      const hasMoved = Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > DRAG_FROM;
      shared.point?.(hasMoved ? [pressed.point, pointOf(event)] : [pressed.point]);
      pressed = null;
    },
  };

  async function show(now, chosen) {
    side = !now ? "after" : (chosen ?? (shared.point ? "after" : "before"));
    position = now;
    const frame = episode.frames[position];
    const name = episode.frames[side === "before" ? position - 1 : position].image;
    const isLive = Boolean(shared.point) && side === "after";
    const { title, line } = summary(frame, position);
    const own = (latest = Symbol());
    sides.choose(side);
    sides.hidden = !position;
    fill(caption, isLive ? "Click or drag on the page" : position ? oneLine(`${title} ${line}`) : "");
    try {
      if (!name) throw new Error("This step has no screenshot.");
      const shot = h("img", { src: await load(name), alt: `The page ${side} step ${position}`, draggable: "false" });
      await shot.decode().catch(() => Promise.reject(new Error(`The screenshot ${name} is damaged.`)));
      const unit = Math.max(width / 1000, 0.4);
      const marks =
        side === "before" &&
        frame.marks.map((mark, place) => drawn(mark, frame.marks.length > 1 ? place + 1 : 0, unit));
      const overlay = svg("svg", { viewBox: `0 0 ${width} ${height}`, style: { "--unit": unit } }, marks);
      const said =
        side === "before" &&
        !frame.marks.some((mark) => mark.points.length) &&
        h("span.said.clipped.mono", `${title} ${line}`);
      if (own === latest)
        fill(
          picture,
          h(
            "div.shot",
            { class: isLive && "live", style: { "max-width": `${Math.max(width, 480)}px` }, ...(isLive && pointing) },
            shot,
            overlay,
            said,
          ),
          h("small.muted.mono", episode.frames[side === "before" ? position - 1 : position].info.url),
        );
    } catch (error) {
      urls.delete(name);
      if (own === latest) fill(picture, problem(error));
    }
  }

  const flip = () => show(position, side === "before" ? "after" : "before");
  return { element: h("div.screen", h("div.toolbar", caption, sides), picture), show, flip };
}
