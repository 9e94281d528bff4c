import { ask } from "../api.js";
import { fill, h, reveal } from "../dom.js";
import { link, plural, remember, splitTool } from "../format.js";
import { graph } from "../graph.js";
import { appsView } from "../panels/apps.js";
import { nodeOf } from "../panels/events.js";
import { button, card, confirmation, empty, field, heading, notice, notices, problem, select } from "../widgets.js";
import { adding } from "../writer/adding.js";
import { blank, Drafting } from "../writer/draft.js";
import { inspector } from "../writer/inspector.js";
import { vouchFor } from "./play.js";

const CHECKS = {
  solution: "the solution",
  nothing: "doing nothing",
  near_miss: "near misses",
  cheat: "cheats",
  fork: "forks",
  repeat: "a replay in a new process",
};
const OTHER_UNIVERSE =
  "The solution's answers, names and dates were found in this one, and stay as they are. " +
  "The audit cannot tell if they are wrong in another, so check each of them.";

function auditResult({ report, path }) {
  const tried = Object.entries(report.checks)
    .filter(([, ran]) => ran)
    .map(([check, ran]) => (ran > 1 ? `${ran} ${CHECKS[check]}` : CHECKS[check]));
  if (!path)
    return h(
      "div.notice.error",
      { role: "status" },
      "Not saved. The audit found that:",
      h(
        "ul",
        report.failures.map((failure) => h("li", failure.detail)),
      ),
    );
  return h(
    "div.notice.success",
    { role: "status" },
    `Saved. The audit tried ${tried.join(", ")}. `,
    h("a", { href: link("play", { taskset: path }), onclick: () => vouchFor(path) }, "Play it"),
    h("pre", `gym.make("Orchard/Claw-v0", taskset=${JSON.stringify(path)})`),
  );
}

export default async function write({ open }, signal) {
  const drafting = new Drafting();
  const [universes, trouble, top, world, board, page] = [
    await ask("universes"),
    h("div"),
    h("div"),
    h("div"),
    h("div"),
    h("div.page.writer"),
  ];
  const apps = appsView((app) => ["draft_apps", { draft: drafting.draft, app }], {
    onpick: (value) => form.insert(value),
  });
  const loadApps = () => apps.load().catch((error) => fill(trouble, problem(error)));
  let selected;

  // In order, since leaving a field and pressing a button are two changes at once.
  let queue = Promise.resolve();
  const attempt = (work) =>
    (queue = queue.then(async () => {
      page.setAttribute("aria-busy", "true");
      fill(trouble);
      await work().catch((error) => fill(trouble, problem(error)));
      page.setAttribute("aria-busy", "false");
    }));
  const change = (work) => attempt(() => work().finally(draw));
  const form = adding(drafting, {
    attempt,
    ontool: (app) => (apps.open(app), loadApps()),
    onadded(event) {
      selected = event.id;
      if (!event.tool.startsWith("AgentUser")) apps.open(splitTool(event.tool).app);
      draw();
    },
  });

  const name = h("input", {
    placeholder: "lunch/1",
    "aria-label": "Scenario id",
    onchange: () => attempt(() => drafting.use({ ...drafting.draft, id: name.value.trim() })),
  });
  const save = () =>
    attempt(async () => {
      fill(trouble, notice("Auditing…", "neutral"));
      let answer = await ask("save_draft", { draft: drafting.draft });
      if (answer.exists && (await confirmation("Replace it?", h("p", `scenarios/${answer.exists} exists.`), "Replace")))
        answer = await ask("save_draft", { draft: drafting.draft, replace: true });
      fill(trouble, answer.report && auditResult(answer));
    });
  const undo = button("Undo", () => change(async () => drafting.earlier.length && drafting.undo()));
  const restart = button("New", () => change(() => drafting.change(blank)));

  function drawWorld() {
    const { draft, preview } = drafting;
    const options = [
      ...(typeof draft.universe === "string" ? [[draft.universe, `That of ${draft.universe}`]] : []),
      ...universes.map(({ number, size }) => [String(number), `Universe ${number}, ${size}`]),
    ];
    const onchange = (value) =>
      change(async () => {
        const isActedOut = drafting.draft.events.some((event) => event.kind === "oracle");
        if (isActedOut && !(await confirmation("Change the universe?", h("p", OTHER_UNIVERSE), "Change it"))) return;
        await drafting.change((own) => void (own.universe = /^\d+$/.test(value) ? Number(value) : value));
      });
    const toggle = (app) => () =>
      change(() =>
        drafting.change(
          (own) =>
            void (own.left_out = own.left_out.includes(app)
              ? own.left_out.filter((each) => each !== app)
              : [...own.left_out, app]),
        ),
      );
    const offered = preview.apps.map((app) =>
      button(app, toggle(app), { "aria-pressed": String(!draft.left_out.includes(app)) }),
    );
    const labels = h("input", {
      value: draft.tags.join(", "),
      placeholder: "execution, easy",
      onchange: () =>
        change(() =>
          drafting.change(
            (own) =>
              void (own.tags = labels.value
                .split(",")
                .map((tag) => tag.trim())
                .filter(Boolean)),
          ),
        ),
    });
    const more = h(
      "details",
      { open: world.querySelector("details")?.open },
      h(
        "summary",
        `${plural(preview.apps.filter((app) => !draft.left_out.includes(app)).length, "app")} on offer, and tags`,
      ),
      h("div.fields", h("div.chips", offered), field("Tags", labels)),
    );
    fill(
      world,
      card(
        ["World", select(options, String(draft.universe), onchange, "Universe")],
        h(
          "div.fields.padded",
          h("p.help", `${preview.user ? `The user is ${preview.user}. ` : ""}It is ${preview.start}.`),
          more,
        ),
      ),
    );
  }

  function drawBoard() {
    const { nodes, warnings } = drafting.preview;
    if (!nodes.length)
      return fill(
        board,
        card("Graph", empty("Type the request. Then act out the solution, add timed events, and end with a reply.")),
      );
    if (!drafting.node(selected)) selected = nodes.at(-1).id;
    const onlink = (from, to) =>
      change(() => drafting.edit((selected = to), { after: [...new Set([...drafting.event(to).after, from])] }));
    const shown = nodes.map((node) => ({
      ...nodeOf(node),
      kind: node.error ? "missed" : node.kind,
      badge: node.error ? "fails" : { oracle: "solution", world: "event" }[node.kind],
    }));
    const view = graph(shown, { onselect: (id) => attempt(async () => ((selected = id), drawBoard())), onlink });
    fill(
      board,
      card(
        ["Graph", h("span.muted", "Drag from a node's dot to what must come after it.")],
        view,
        notices(warnings),
        inspector(drafting, selected, change),
      ),
    );
    reveal(view.mark([selected]), view);
  }

  function draw() {
    if (signal.aborted) return;
    name.value = drafting.draft.id;
    undo.disabled = !drafting.earlier.length;
    drawWorld();
    drawBoard();
    form.update();
    loadApps();
  }

  let warning = await drafting.open();
  if (open) {
    const opened = await ask("open_draft", { name: open });
    if (signal.aborted) return page;
    if (drafting.draft.events.length) warning = `This is ${open}. Undo brings back the draft that was here.`;
    await drafting.change(() => opened);
    remember("write");
  }
  fill(trouble, warning && notice(warning));
  fill(
    top,
    heading(
      [],
      "Write a Claw scenario",
      h("div.actions.end", undo, restart, name, button("Audit and save", save, { class: "primary" })),
    ),
    trouble,
  );
  draw();
  const help = h("span.muted", "As they are after every event. Click a value to put it in the form.");
  return fill(
    page,
    h("div.stuck", top),
    h("div.sided", h("div", world, form.element), h("div", board, card(["Apps", help], apps.element))),
  );
}
