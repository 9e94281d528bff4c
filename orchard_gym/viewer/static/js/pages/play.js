import { ask, latestOnly } from "../api.js";
import { fill, h } from "../dom.js";
import { count, envName, link, plural } from "../format.js";
import {
  button,
  card,
  empty,
  field,
  guarded,
  heading,
  linkedRow,
  outcome,
  problem,
  select,
  table,
  tags,
} from "../widgets.js";

function games(listed) {
  const rows = listed.map(({ game, task, steps, ...each }) =>
    linkedRow(
      h("td.tight", outcome(each.outcome)),
      h("td", h("a.strong", { href: link("episode", { game }) }, task)),
      h("td.muted", plural(steps, "step")),
      h("td.muted", each.is_saved ? "saved" : "not saved"),
    ),
  );
  return rows.length > 0 && card("Your episodes", table(["Outcome", "Task", "Length", ""], rows));
}

// Any site can link here, and a taskset may be any file or download. One from the address waits for a click.
const VOUCHED = "orchard-taskset";
export const vouchFor = (taskset) => sessionStorage.setItem(VOUCHED, taskset);

export default async function play(given, signal) {
  const choices = await ask("choices");
  const [tasks, trouble, page] = [h("div"), h("div"), h("div.page")];
  const attempt = guarded(page, trouble);
  const request = latestOnly();
  const suggesting = (id, options) =>
    h(
      "datalist",
      { id },
      options.map((value) => h("option", { value })),
    );
  const tasksets = suggesting("tasksets", []);
  const env = select(
    [...choices.envs.map(({ id }) => [id, envName(id)]), ["", "Your own…"]],
    given.env ?? "Orchard/Claw-v0",
    () => ((taskset.value = ""), find()),
  );
  const own = h("input.mono", { placeholder: "module:Class", onchange: find });
  const ownField = field("Class or id", own);
  const taskset = h("input", { list: "tasksets", value: given.taskset ?? "", onchange: find });
  const split = select(["test", "dev", "train", "all"], "test", find);
  const noise = select([["", "none"], ...choices.noise], "");
  const seed = h("input", { type: "number", value: 0 });
  const more = h("input.mono", { placeholder: '{"max_steps": 20}', onchange: find });
  const search = h("input.search", {
    type: "search",
    placeholder: "Find a task by its id",
    "aria-label": "Find a task",
    oninput: find,
  });

  function choice() {
    let others;
    try {
      others = JSON.parse(more.value || "{}");
    } catch {
      throw new Error("More arguments must be a JSON object.");
    }
    const named = {
      ...(taskset.value && { taskset: taskset.value }),
      ...(split.value !== "test" && { split: split.value }),
    };
    return { env: env.value || own.value, arguments: { ...named, ...others } };
  }

  function start(task) {
    attempt(async () => {
      fill(trouble, empty(`Starting ${task}…`));
      const { game } = await ask("play", {
        choice: { ...choice(), noise: noise.value ? [noise.value] : [] },
        task,
        seed: Number(seed.value),
      });
      if (!signal.aborted) location.hash = link("episode", { game });
    });
  }

  async function find() {
    const known = choices.envs.find(({ id }) => id === env.value)?.tasksets ?? [];
    fill(
      tasksets,
      known.map((value) => h("option", { value })),
    );
    taskset.placeholder = known.length ? `${known[0]}, another name, or a path` : "a name or a path";
    ownField.hidden = Boolean(env.value);
    if (!env.value && !own.value)
      return fill(tasks, empty("Name a subclass of og.ToolEnv that the viewer can import."));
    tasks.setAttribute("aria-busy", "true");
    try {
      const found = await request("tasks", { choice: choice(), search: search.value });
      const rows = found.tasks.map((task) =>
        h(
          "li",
          h("div", h("strong", task.id), tags(task.tags), h("p", task.prompt)),
          button("Play", () => start(task.id), { "aria-label": `Play ${task.id}` }),
        ),
      );
      const rest =
        found.matches > rows.length &&
        h("footer", h("span.muted", `${rows.length} of ${count(found.matches)}. Search for the others.`));
      fill(tasks, rows.length ? h("ul.tasks", rows) : empty("No task matches."), rest);
    } catch (error) {
      fill(tasks, problem(error));
    }
    tasks.setAttribute("aria-busy", "false");
  }

  ownField.hidden = true;
  if (!given.taskset || given.taskset === sessionStorage.getItem(VOUCHED)) find();
  else fill(tasks, empty("The link names a taskset. ", button("Load it", find)));
  const settings = h(
    "div.fields.padded",
    field("Env", env),
    ownField,
    field("Taskset", taskset),
    tasksets,
    h("div.row", field("Split", split), field("Noise", noise), field("Seed", seed)),
    field("More arguments", more),
  );
  return fill(
    page,
    heading(
      [],
      "Play",
      h("span.muted", "Be the agent. To carry on a recorded episode, open it and fork it at any step."),
    ),
    h(
      "div.sided",
      h("div", card("Settings", settings), games(choices.games)),
      h("div", trouble, card(["Tasks", search], tasks)),
    ),
  );
}
