import { ask, follow } from "../api.js";
import { budgetCards, intervals } from "../charts.js";
import { fill, h } from "../dom.js";
import { agentName, count, link, percent, plural, range } from "../format.js";
import { button, card, empty, heading, notices, outcome, table } from "../widgets.js";
import { runState } from "./home.js";
import { stat } from "./run.js";

const LEFT_OUT = {
  in_one_run: "in one run only",
  changed: "changed between the runs",
  only_faults: "with only faults in one run",
};
const FLIPS_SHOWN = 100;

const points = (change) => (change == null ? "–" : `${change < 0 ? "−" : "+"}${Math.abs(change * 100).toFixed(1)}`);
const keyed = (run, place) => h("span.keyed", { class: place ? "second" : "first" }, run.title);

function byTag([first, second]) {
  const rows = Object.entries(first.summary.by_tag)
    .sort(([, a], [, b]) => b.episodes - a.episodes)
    .map(([tag, before]) => {
      const after = Object.hasOwn(second.summary.by_tag, tag) ? second.summary.by_tag[tag] : null;
      const change =
        after?.success_rate == null || before.success_rate == null ? null : after.success_rate - before.success_rate;
      return h(
        "tr",
        h("td.clipped", tag),
        h("td.number", percent(before.success_rate)),
        h("td.number", percent(after?.success_rate)),
        h("td.number", { class: change > 0 ? "better" : change < 0 ? "worse" : "muted" }, points(change)),
        h("td.wide", intervals(before, after)),
      );
    });
  return card("Success by tag", table(["Tag", "First#", "Second#", "Change#", "95% intervals"], rows));
}

function flipped(title, flips, runs, shown = FLIPS_SHOWN) {
  const side = ({ successes, episodes, example: { task, repeat, copy, ...row } }, place) =>
    h(
      "td.tight",
      h(
        "a",
        { href: link("episode", { run: runs[place].name, task, repeat, copy }) },
        outcome(row.outcome, episodes > 1 ? `${successes} of ${episodes}` : row.outcome),
      ),
    );
  const rows = flips.slice(0, shown).map(({ task, sides, change }) => {
    const { reason } = sides[change > 0 ? 0 : 1].example;
    return h(
      "tr",
      h("td.task.clipped.strong", task),
      sides.map(side),
      h("td.clipped.wide.muted", { title: reason }, reason),
    );
  });
  const more =
    flips.length > shown &&
    h(
      "footer",
      button(`Show all ${count(flips.length)}`, () => whole.replaceWith(flipped(title, flips, runs, Infinity))),
    );
  const whole = card(
    `${title}: ${plural(flips.length, "task")}`,
    flips.length ? table(["Task", "First", "Second", "Why it failed"], rows) : empty("None."),
    more,
  );
  return whole;
}

export default async function compare({ first, second }, signal) {
  const page = h("div.page");
  const choice = {};
  let revisions;

  async function look() {
    const { runs, tasks, left_out, gain, gain_interval, flips } = await ask("compare", { first, second });
    const now = runs.map((run) => run.revision).join();
    if (now === revisions || signal.aborted) return false;
    revisions = now;
    const missing = Object.entries(left_out)
      .filter(([, amount]) => amount)
      .map(([why, amount]) => `${count(amount)} ${LEFT_OUT[why]}`);
    fill(
      page,
      heading(
        [["Runs", "#/"]],
        `${runs[0].title} and ${runs[1].title}`,
        runs.map(runState),
        h("a.end", { href: link("compare", { first: second, second: first }) }, "Swap"),
      ),
      runs.map((run) => notices(run.notices.map((each) => `${run.title}: ${each}`))),
      h(
        "div.stats",
        runs.map((run, place) =>
          stat(
            h("a", { href: link("run", { name: run.name }), title: agentName(run.agent) }, keyed(run, place)),
            percent(run.summary.success_rate),
            `95% interval ${range(run.summary.confidence_interval)}`,
          ),
        ),
        stat(
          "Change, in points",
          points(gain),
          gain_interval && `95% interval ${gain_interval.map(points).join(" to ")}`,
        ),
        stat("Tasks compared", count(tasks), missing.length ? `left out: ${missing.join(", ")}` : "all of both runs"),
      ),
      tasks
        ? [
            h("div.overview", byTag(runs), budgetCards(runs, choice)),
            flipped(
              "Better in the second",
              flips.filter((flip) => flip.change > 0),
              runs,
            ),
            flipped(
              "Worse in the second",
              flips.filter((flip) => flip.change < 0),
              runs,
            ),
          ]
        : card("Nothing to compare", empty("These runs have scored no task in common.")),
    );
    return runs.some((run) => run.unread);
  }

  follow(signal, look, await look());
  return page;
}
