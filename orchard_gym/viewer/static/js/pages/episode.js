import { ask } from "../api.js";
import { fill, h, onKeys } from "../dom.js";
import { agentName, envName, link, percent, plural, remember, seconds, short } from "../format.js";
import { composer } from "../panels/composer.js";
import { frameView } from "../panels/frame.js";
import { panelsFor } from "../panels/index.js";
import { lanes, stepList } from "../panels/steps.js";
import {
  button,
  confirmation,
  consentTo,
  empty,
  guarded,
  heading,
  longText,
  notice,
  notices,
  outcome,
  segments,
  tags,
} from "../widgets.js";
import { filterFrom, filterParameters } from "./run.js";

const KEYS = [
  ["→ ↓ j", "Next step"],
  ["← ↑ k", "Previous step"],
  ["Home, End", "First and last step"],
  ["e", "Next step with an error or noise"],
  ["] [", "Next and previous episode"],
  ["1 to 5", "Panels"],
  ["b", "Screenshot before or after the action"],
  ["f", "Fork after this step"],
  ["u", "Back to the run"],
  ["Esc", "Leave a form, so that these keys work"],
];

const isNotable = (frame) =>
  frame.noise.length || frame.info.format_error || frame.calls.some((call) => call.result?.is_error);
const showKeys = () =>
  confirmation(
    "Keys",
    h(
      "dl.properties",
      KEYS.map(([keys, does]) => [h("dt", h("kbd", keys)), h("dd", does)]),
    ),
  );

function verdict(episode) {
  if (episode.outcome === "open") {
    const request = episode.frames.flatMap((frame) => frame.messages).find((message) => message.role === "user");
    return request && h("div.verdict.open", h("strong", "Task"), longText(request.content));
  }
  const figures = episode.fault
    ? [`Fault ${episode.fault}`]
    : [
        `Reward ${short(episode.reward ?? 0)}`,
        episode.progress > 0 && episode.progress < 1 && `progress ${percent(episode.progress)}`,
      ];
  return h(
    "div.verdict",
    { class: episode.outcome },
    h("strong", figures.filter(Boolean).join(", ")),
    longText(episode.reason ?? ""),
  );
}

export default async function episodePage(
  { run = ".", task, repeat = 0, copy = 0, game, step, panel, ...rest },
  signal,
) {
  const at = game ? { game } : { run, task, repeat: Number(repeat), copy: Number(copy) };
  const filter = filterFrom(rest);
  const runLink = link("run", { name: run, ...filterParameters(filter) });
  const [page, top, trouble, list, detail, side] = [
    h("div.episode"),
    h("div"),
    h("div"),
    h("nav.card.steps", { "aria-label": "Steps" }),
    h("div.detail"),
    h("section.card.side"),
  ];
  const attempt = guarded(page, trouble);
  const shared = { at, signal, consent: false, go, point: null };
  let episode = await ask("episode", { at, filter });
  let position = step == null ? (game ? episode.frames.length - 1 : 0) : Math.floor(Number(step)) || 0;
  let steps, strip, panels, tabs;

  const isOpen = () => Boolean(game) && episode.outcome === "open" && !episode.is_closed;
  const last = () => episode.frames.length - 1;
  const lastFork = () => last() - Number(episode.frames.at(-1)?.has_ended ?? 0);
  const neighbour = (key) => key && link("episode", { run, ...key, ...filterParameters(filter), panel });
  const panelNow = () => panels.find((each) => each.name === panel) ?? panels[0];

  const act = (action) =>
    attempt(async () => {
      episode = await ask("act", { game, steps: last(), action });
      position = last();
      if (!signal.aborted) draw();
    });
  const controls =
    game && composer({ act, hint: (use) => attempt(async () => use((await ask("hint", { game })).action)) });

  const fork = () =>
    episode.frames.length &&
    attempt(async () => {
      const request = () => ask("fork", { at, steps: Math.min(position, lastFork()), consent: shared.consent });
      const forked = await request().catch(async (error) => {
        if (!error.env) throw error;
        return (shared.consent = await consentTo(error)) && request();
      });
      if (forked && !signal.aborted) location.hash = link("episode", forked);
    });

  const save = () =>
    attempt(async () => {
      episode.saved_as = (await ask("save", { game })).repeat;
      draw();
    });

  function tools() {
    const arrow = (label, key, title) =>
      h("a.button", { href: neighbour(key), title, "aria-label": title, "aria-disabled": String(!key) }, label);
    const saved =
      episode.saved_as != null &&
      h(
        "a.button",
        { href: link("episode", { run: "played", task: episode.task_id, repeat: episode.saved_as }) },
        "Saved in played/",
      );
    return h(
      "div.actions.end",
      game && episode.outcome !== "open" && (saved || button("Save to played/", save, { class: "primary" })),
      !game && [arrow("←", episode.previous, "Previous episode"), arrow("→", episode.next, "Next episode")],
      button("Keys", showKeys, { class: "quiet" }),
    );
  }

  function go(to) {
    if (!episode.frames.length || signal.aborted) return;
    position = Math.min(Math.max(to, 0), last());
    remember("episode", {
      ...at,
      ...(!game && filterParameters(filter)),
      step: position === (game ? last() : 0) ? "" : String(position),
      panel,
    });
    const isPlaying = isOpen() && position === last();
    const forkButton =
      !isPlaying &&
      button(position > lastFork() ? "Fork before this step" : "Fork from here", fork, {
        title: "Replay up to here, and carry on by hand",
      });
    fill(detail, frameView(episode, position, forkButton), isPlaying && controls.element);
    shared.point = isPlaying ? controls.point : null;
    for (const each of [steps, strip, panelNow()]) each?.show(position);
  }

  function showPanel(name) {
    panel = panels.some((each) => each.name === name) ? name : undefined;
    tabs.choose(panelNow().name);
    fill(side, h("header", tabs), h("div.panel", panelNow().element));
    go(position);
  }

  function draw() {
    const about = [
      envName(episode.env.id),
      agentName(episode.agent),
      plural(Math.max(last(), 0), "step"),
      !game && seconds(episode.seconds),
    ];
    const trail = game
      ? [["Play", "#/play"]]
      : [
          ["Runs", "#/"],
          [episode.title, runLink],
        ];
    strip = episode.roles && episode.frames.length ? lanes(episode, go) : null;
    fill(
      top,
      heading(
        trail,
        episode.task_id,
        outcome(episode.outcome, episode.outcome === "open" ? "playing" : episode.outcome),
        h("span.clipped", tags(episode.tags), h("span.muted", about.filter(Boolean).join(" · "))),
        tools(),
      ),
      notices(episode.notices),
      game &&
        episode.outcome === "open" &&
        episode.is_closed &&
        notice("This episode's env was closed while it was not in use. Fork its last step to go on."),
      verdict(episode),
      strip?.element,
    );
    steps = stepList(episode, go, list);
    panels = panelsFor(episode, shared);
    tabs = segments(
      panels.map((each) => [each.name, each.label]),
      null,
      showPanel,
    );
    if (!episode.frames.length) fill(detail, h("section.card", empty("The episode never started.")));
    if (isOpen()) controls.update(episode);
    showPanel(panel);
    if (isOpen()) controls.focus();
  }

  const [next, previous] = [() => go(position + 1), () => go(position - 1)];
  const visit = (href) => href && (location.hash = href);
  onKeys(signal, {
    ArrowRight: next,
    ArrowDown: next,
    j: next,
    ArrowLeft: previous,
    ArrowUp: previous,
    k: previous,
    Home: () => go(0),
    End: () => go(last()),
    f: fork,
    "?": showKeys,
    b: () => panelNow().flip?.(),
    e: () =>
      go([...episode.frames.keys()].find((place) => place > position && isNotable(episode.frames[place])) ?? position),
    "]": () => visit(neighbour(episode.next)),
    "[": () => visit(neighbour(episode.previous)),
    u: () => visit(game ? "#/play" : runLink),
    ...Object.fromEntries(
      [1, 2, 3, 4, 5].map((number) => [number, () => panels[number - 1] && showPanel(panels[number - 1].name)]),
    ),
  });
  draw();
  page.addEventListener("shown", () => (go(position), isOpen() && controls.focus()));
  return fill(page, top, trouble, h("div.columns", list, detail, side));
}
