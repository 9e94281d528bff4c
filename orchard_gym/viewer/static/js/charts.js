import { fill, h, svg } from "./dom.js";
import { percent, range, SPENDING } from "./format.js";
import { card, empty, segments } from "./widgets.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 176, 40, 14, 8, 22];
const SERIES = ["first", "second"];

// A rate as a dot on its 95% interval; several lie one above the other.
export function intervals(...rates) {
  const at = (share) => `${share * 100}%`;
  const lines = rates.map((each, place) => {
    if (!each?.confidence_interval) return h("span.interval");
    const [low, high] = each.confidence_interval;
    const title = `${percent(each.success_rate)}, 95% interval ${range(each.confidence_interval)}`;
    const parts = [
      h("i", { style: { left: at(low), width: at(high - low) } }),
      h("b", { style: { left: at(each.success_rate) } }),
    ];
    return h(
      "span.interval",
      { class: rates.length > 1 && SERIES[place], title, role: "img", "aria-label": title },
      parts,
    );
  });
  return h("span.intervals", lines);
}

function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * [1, 2, 5, 10].find((factor) => most / (power * factor) <= 5);
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, place) => place * step);
}

// Each curve is a list of [x, share]. It holds its last value up to the edge.
function stepChart(curves, format, describe) {
  const marks = ticks(Math.max(...curves.flat().map(([value]) => value)) || 1);
  const x = (value) => LEFT + (value / marks.at(-1)) * (WIDTH - LEFT - RIGHT);
  const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);
  const lines = curves.map((curve, place) => {
    const d = `M${x(0)} ${y(0)}${curve.map(([value, share]) => `H${x(value)}V${y(share)}`).join("")}H${WIDTH - RIGHT}`;
    return svg(
      "g",
      { class: curves.length > 1 && SERIES[place] },
      svg("path.area", { d: `${d}V${y(0)}Z` }),
      svg("path.line", { d }),
    );
  });
  const cursor = svg("line.cursor", { y1: TOP, y2: y(0), visibility: "hidden" });
  const caption = h("figcaption");
  const read = (value) =>
    fill(
      caption,
      describe(
        format(value),
        curves.map((curve) => percent(curve.findLast(([at]) => at <= value)?.[1] ?? 0)).join(" and "),
      ),
    );
  const onpointermove = (event) => {
    const box = chart.getBoundingClientRect();
    const position = Math.min(Math.max(((event.clientX - box.left) / box.width) * WIDTH, LEFT), WIDTH - RIGHT);
    for (const [name, value] of Object.entries({ x1: position, x2: position, visibility: "visible" }))
      cursor.setAttribute(name, value);
    read(((position - LEFT) / (WIDTH - LEFT - RIGHT)) * marks.at(-1));
  };
  const chart = svg(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": "true", onpointermove },
    [0, 0.5, 1].map((share) => [
      svg("line.grid", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) }),
      svg("text", { x: LEFT - 6, y: y(share) + 3.5, "text-anchor": "end" }, `${share * 100}%`),
    ]),
    marks.map((value) =>
      svg(
        "text",
        { x: x(value), y: HEIGHT - 6, "text-anchor": value === marks.at(-1) ? "end" : "middle" },
        format(value),
      ),
    ),
    lines,
    cursor,
  );
  read(marks[Math.floor(marks.length / 2)]);
  return h("figure", chart, caption);
}

// `choice.measure` outlasts the cards, which are drawn again as a run goes on.
export function budgetCards(runs, choice) {
  const has = (measure) => runs.every((run) => run.curves[measure]);
  const chart = (measure) => {
    if (!has(measure)) return empty("No episode has been scored yet.");
    const unit = ["steps", "tokens"].includes(measure) ? ` ${measure}` : "";
    return stepChart(
      runs.map((run) => run.curves[measure]),
      SPENDING[measure].format,
      (budget, shares) => `${shares} of episodes succeed within ${budget}${unit}`,
    );
  };
  const measures = ["cost", "tokens", "seconds"].filter(has);
  const measure = measures.includes(choice.measure) ? choice.measure : measures[0];
  const holder = h("div", chart(measure));
  const picker = segments(
    measures.map((each) => [each, SPENDING[each].label]),
    measure,
    (chosen) => fill(holder, chart((choice.measure = chosen))),
  );
  return [card("Success against steps", chart("steps")), card(["Success against cost", picker], holder)];
}
