import { ask, follow } from "../api.js";
import { intervals } from "../charts.js";
import { fill, h } from "../dom.js";
import { agentName, count, envName, link, percent } from "../format.js";
import { button, card, empty, heading, linkedRow, notices, pill, table } from "../widgets.js";

export function runState(run) {
  if (run.unread) return pill("open", `reading, ${Math.floor((1 - run.unread) * 100)}%`);
  return run.state !== "finished" && pill(run.state === "running" ? "open" : "neutral", run.state);
}

export default async function home(_, signal) {
  const page = h("div.page.home");
  let picked = [];
  let shelf = await ask("shelf");
  const isOneRun = shelf.runs.length + shelf.optimisations.length === 1 && !shelf.notices.length;
  if (isOneRun && !history.state?.seen && [...shelf.runs, ...shelf.optimisations][0].name === ".") {
    history.replaceState({ seen: true }, "");
    location.hash = link(shelf.runs.length ? "run" : "optimisation", { name: "." });
  }

  function row(run) {
    const onchange = () => {
      picked = picked.includes(run.name) ? picked.filter((name) => name !== run.name) : [...picked, run.name].slice(-2);
      draw();
      [...page.querySelectorAll("input")].find((box) => box.value === run.name).focus();
    };
    return linkedRow(
      h(
        "td.tight",
        h("input", {
          type: "checkbox",
          value: run.name,
          checked: picked.includes(run.name),
          "aria-label": `Compare ${run.title}`,
          onchange,
        }),
      ),
      h("td", h("a.strong", { href: link("run", { name: run.name }) }, run.title), " ", runState(run)),
      h(
        "td.clipped",
        { title: run.wrappers.join(", ") },
        envName(run.env),
        " ",
        h("span.muted", [run.taskset, ...run.wrappers].join(" + ")),
      ),
      h("td.clipped", agentName(run.agent)),
      h("td.number", count(run.episodes)),
      h("td.number", { class: run.faults ? "faulted" : "muted" }, count(run.faults)),
      h("td.number.strong", percent(run.success_rate)),
      h("td.wide", intervals(run)),
    );
  }

  function draw() {
    const onclick = () => (location.hash = link("compare", { first: picked[0], second: picked[1] }));
    const compare = button(picked.length === 2 ? "Compare" : "Tick two to compare", onclick, {
      disabled: picked.length < 2,
      class: picked.length === 2 && "primary",
    });
    const list = (title, entries) =>
      entries.length > 0 &&
      card(
        title,
        h(
          "ul.links",
          entries.map(([label, href]) => h("li", h("a.strong", { href }, label))),
        ),
      );
    fill(
      page,
      heading([], shelf.folder),
      notices(shelf.notices),
      card(
        ["Runs", shelf.runs.length > 1 && compare],
        shelf.runs.length
          ? table(["", "Run", "Env", "Agent", "Episodes#", "Faults#", "Success#", "95% interval"], shelf.runs.map(row))
          : empty(
              "No runs here yet. ",
              h("code", "orchard-gym eval claw --agent oracle --limit 20 --out DIR"),
              " makes one, and it shows up as it goes.",
            ),
      ),
      h(
        "div.pair",
        list(
          "Optimiser runs",
          shelf.optimisations.map(({ name, title }) => [title, link("optimisation", { name })]),
        ),
        list(
          "Scenarios",
          shelf.scenarios.map((name) => [name, link("write", { open: name })]),
        ),
      ),
    );
  }

  const isReading = () => shelf.runs.some((run) => run.unread);
  draw();
  follow(
    signal,
    async () => {
      const before = JSON.stringify(shelf);
      shelf = await ask("shelf");
      if (JSON.stringify(shelf) !== before) draw();
      return isReading();
    },
    isReading(),
  );
  return page;
}
