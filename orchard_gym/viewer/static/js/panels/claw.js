// Claw's three panels. They come from a replay of the episode, which is asked for once.

import { ask } from "../api.js";
import { fill, h, reveal } from "../dom.js";
import { clock, gist, seconds, splitTool } from "../format.js";
import { graph } from "../graph.js";
import { button, consentTo, empty, notice, notices, problem, properties } from "../widgets.js";
import { appsView } from "./apps.js";
import { factText, nodeOf, timing, titleOf } from "./events.js";

const JUDGED = ["matched", "missed", "wrong", "late", "early", "extra"];
const MEANINGS = {
  matched: "The agent did this.",
  missed: "The agent never did this.",
  extra: "The agent did this, and nobody asked for it.",
  unjudged: "This has no effect of its own to check.",
  unreached: "The episode ended before this.",
  happened: "This happened.",
};
const LONG_GAP = 10; // seconds

function inspect(node, history, go) {
  const entry = history.entries.find((each) => each.place === node.entry);
  const facts = Object.entries(node.facts).flatMap(([name, { must = [], must_not = [], asks }]) => [
    must.length > 0 && [`${name} must say`, must.map(factText).join(", ")],
    must_not.length > 0 && [
      `${name} must not say`,
      must_not.slice(0, 12).map(factText).join(", ") + (must_not.length > 12 ? ", …" : ""),
    ],
    asks && [`${name} must`, "ask a question"],
  ]);
  const sides = [
    node.status !== "extra" &&
      h(
        "div",
        h("h3", node.kind === "oracle" ? "The oracle's" : "The event", " ", h("span.muted", timing(node))),
        properties({ ...node.arguments, ...Object.fromEntries(facts.filter(Boolean)) }),
      ),
    entry &&
      node.kind === "oracle" &&
      h(
        "div",
        h(
          "h3",
          "The agent's ",
          button(`step ${entry.step}, at ${clock(entry.time - history.began)}`, () => go(entry.step), {
            class: "link",
          }),
        ),
        properties(Object.fromEntries(Object.entries(entry.arguments).filter(([, value]) => value !== null))),
      ),
  ];
  const words = node.detail
    ? `${node.status === "wrong" ? "It differs: " : node.kind === "oracle" ? "It " : ""}${node.detail}`
    : MEANINGS[node.status];
  return h(
    "div.inspected",
    h(
      "p",
      h("span.status", { class: node.status }, node.status),
      h("code.strong", node.tool || node.kind),
      h("span", words),
    ),
    h("div.pair", sides),
  );
}

function oracleGraph(history, shared) {
  if (!history.nodes) {
    const view = apps(history, shared);
    view.element.prepend(
      notice("τ²-bench has no graph. It is scored by its database, which is shown here.", "neutral"),
    );
    return view;
  }
  const { go } = shared;
  const entries = new Map(history.entries.map((entry) => [entry.place, entry]));
  const nodes = history.nodes.map((node) => ({
    ...nodeOf(node),
    kind: node.status === "happened" ? node.kind : node.status,
    badge: JUDGED.includes(node.status) && node.status,
    column: node.status === "extra" ? 1 : null,
  }));
  const detail = h("div");
  let chosen;
  const choose = (node) => {
    chosen = node;
    reveal(view.mark([node.id]), view);
    fill(detail, inspect(node, history, go));
  };
  const view = graph(nodes, {
    fitsHeight: true,
    onselect(id) {
      choose(history.nodes.find((node) => node.id === id));
      if (entries.has(chosen.entry)) go(entries.get(chosen.entry).step);
    },
  });
  const totals = JUDGED.map((status) => [status, history.nodes.filter((node) => node.status === status).length]).filter(
    ([, amount]) => amount,
  );
  const legend = h(
    "div.toolbar",
    h(
      "div.chips",
      totals.map(([status, amount]) => h("span.status", { class: status }, `${amount} ${status}`)),
    ),
  );
  const firstWrong = history.nodes.find((node) => JUDGED.slice(1).includes(node.status));
  const show = (position) => {
    const own = history.nodes.filter((node) => position > 0 && entries.get(node.entry)?.step === position);
    choose(own.includes(chosen) ? chosen : (own[0] ?? chosen ?? firstWrong ?? history.nodes[0]));
  };
  return { element: h("div.oracle", legend, view, detail), show };
}

function timeline(history, { go }) {
  const statuses = new Map(
    (history.nodes ?? []).filter((node) => JUDGED.includes(node.status)).map((node) => [node.entry, node.status]),
  );
  const rows = history.entries.map((entry, place) => {
    const gap = place ? entry.time - history.entries[place - 1].time : 0;
    const isAgent = entry.actor === "agent";
    const status = entry.error ? "error" : isAgent && statuses.get(entry.place);
    const kind = isAgent ? (entry.writes ? "write" : "read") : entry.actor === "user" ? "user" : "world";
    const { app } = splitTool(entry.tool);
    const moment = h(
      "button.moment",
      { type: "button", class: [kind, isAgent && "agents"], onclick: () => go(entry.step) },
      h(
        "strong",
        titleOf({ tool: entry.tool, kind: entry.actor }),
        app !== "AgentUserInterface" && h("span.muted", ` ${app}`),
      ),
      status && h("span.status", { class: entry.error ? "missed" : status }, status),
      h("small", entry.error || gist(entry.arguments)),
    );
    return {
      entry,
      moment,
      parts: [
        gap > LONG_GAP && h("span.gap", `${seconds(gap)} pass`),
        h("time", clock(entry.time - history.began)),
        moment,
      ],
    };
  });
  const element = h(
    "div.timeline",
    h("span.label", "Time"),
    h("span.label", "User and world"),
    h("span.label", "Agent"),
    rows.map((row) => row.parts),
  );
  const show = (position) => {
    for (const { entry, moment } of rows) moment.setAttribute("aria-current", entry.step === position);
    reveal(rows.findLast((row) => row.entry.step <= position)?.moment, element);
  };
  return { element, show };
}

function apps(_, shared) {
  let step;
  const view = appsView((app) => ["apps", { at: shared.at, step, app, consent: shared.consent }], {
    memory: (shared.apps ??= {}),
  });
  const trouble = h("div");
  const show = (position) => {
    step = position;
    view.load().then(
      () => fill(trouble),
      (error) => fill(trouble, problem(error)),
    );
  };
  return { element: h("div.scrolls", trouble, view.element), show };
}

export function clawPanels(episode, shared) {
  let asked;
  const panel = (name, label, make) => {
    const element = h("div.replayed", empty("Replaying the episode…"));
    let made, position;
    async function show(now) {
      position = now;
      try {
        const history = await (asked ??= ask("history", { at: shared.at, consent: shared.consent }));
        if (!made) fill(element, notices(history.notices), (made = make(history, shared)).element);
        made.show?.(position);
      } catch (error) {
        const agree = async () => (shared.consent = await consentTo(error)) && ((asked = null), show(position));
        fill(
          element,
          error.env
            ? [
                notice(`This panel needs a replay. ${error.message}`),
                h("div.padded", button("Review and replay…", agree)),
              ]
            : problem(error),
        );
      }
    }
    return { name, label, element, show };
  };
  const all = [
    panel("oracle", "Oracle graph", oracleGraph),
    panel("timeline", "Timeline", timeline),
    panel("apps", "Apps", apps),
  ];
  return episode.outcome === "open" ? all.slice(1).reverse() : all;
}
