import { ask, follow } from "../api.js";
import { fill, h, onKeys, reveal } from "../dom.js";
import { count, link, oneLine, percent, plural, remember } from "../format.js";
import { graph } from "../graph.js";
import { diff } from "../panels/diff.js";
import { card, empty, heading, longText, notice, outcome, pill, table } from "../widgets.js";
import { stat } from "./run.js";

const KINDS = { start: "user", accepted: "matched", rejected: "unreached" };
const OUTCOMES = { pass: "success", fail: "failure", fault: "fault" };

const score = (own) => (own ? `${own.successes}/${own.episodes}${own.faults ? ` (${own.faults} faulted)` : ""}` : "–");
const rate = (own) => percent(own?.episodes ? own.successes / own.episodes : null);

function nodeOf(candidate, best) {
  const merged = candidate.merged.map((each) => String(each.candidate));
  const parent = candidate.parent == null ? [] : [String(candidate.parent)];
  return {
    id: String(candidate.id),
    after: [...new Set([...parent, ...merged])],
    edges: Object.fromEntries([...merged.map((id) => [id, "merged"]), ...parent.map((id) => [id, "parent"])]),
    kind: KINDS[candidate.status],
    corner: candidate.id ? `${candidate.id} · ${candidate.phase}` : "0",
    badge: candidate.id === best ? "best" : candidate.status,
    title: candidate.dev
      ? `dev ${score(candidate.dev)}`
      : candidate.after
        ? `batch ${score(candidate.after)}`
        : "not run",
    line: candidate.id ? oneLine(candidate.intent) : "The starting harness",
  };
}

function details(candidate, dag) {
  const section = (title, content) => content && [h("h3", title), content];
  const words = (value) => value && longText(value);
  const own = dag.candidates.find((each) => each.id === candidate.parent);
  const result = (run, kind, { task_id, repeat }) =>
    run
      ? h("a", { href: link("episode", { run, task: task_id, repeat }) }, outcome(OUTCOMES[kind]))
      : outcome(OUTCOMES[kind]);
  const cases = candidate.cases.map((each) =>
    h(
      "tr",
      h("td.strong", each.task_id),
      h("td", result(own?.runs.train, each.before, each)),
      h("td", result(candidate.runs.train, each.after, each)),
      h("td", each.change.replace("_", " ")),
    ),
  );
  const runs = Object.entries(candidate.runs).map(([split, name]) =>
    h(
      "a.button",
      { href: link("run", { name }) },
      `${split} ${score(split === "train" ? candidate.after : candidate[split])}`.replace(" –", ""),
    ),
  );
  const note = dag.rounds.find((round) => round.number === candidate.id)?.note;
  return [
    card(
      [
        `Candidate ${candidate.id}`,
        pill(candidate.status === "accepted" ? "success" : "neutral", candidate.status),
        runs,
      ],
      h(
        "div.prose",
        candidate.rejection && notice(candidate.rejection),
        note && notice(note),
        section("Diagnosis", words(candidate.diagnosis)),
        section("Intent", words(candidate.intent)),
        candidate.merged.map((each) =>
          section(`Merged from candidate ${each.candidate}`, words(each.paths.join(", "))),
        ),
        section(
          "Lessons",
          candidate.lessons.length > 0 &&
            h(
              "ul",
              candidate.lessons.map((lesson) => h("li", lesson)),
            ),
        ),
        !candidate.id && h("p.muted", "The harness that the search began with."),
      ),
      cases.length > 0 && table(["Task", "Parent", "Candidate", "Change"], cases),
    ),
    card("Diff from its parent", candidate.diff ? diff(candidate.diff) : empty("No change.")),
  ];
}

export default async function optimisation({ name = ".", candidate }, signal) {
  const [page, below] = [h("div.page"), h("div.pair")];
  let dag, view, drawn;
  let chosen = candidate == null ? null : Number(candidate);

  function choose(id) {
    const found = dag.candidates.find((each) => each.id === id);
    if (!found) return;
    chosen = id;
    remember("optimisation", { name, candidate: String(id) });
    reveal(view.mark([String(id)]), view);
    fill(below, details(found, dag));
  }

  async function look() {
    const answer = await ask("optimisation", { name });
    if (drawn === JSON.stringify(answer) || signal.aborted) return;
    [dag, drawn] = [answer, JSON.stringify(answer)];
    const [start, best] = [0, dag.best].map((id) => dag.candidates.find((each) => each.id === id));
    const accepted = dag.candidates.filter((each) => each.status === "accepted").length;
    const lessons = dag.candidates.flatMap((each) =>
      each.lessons.map((lesson) => h("li", h("span.muted", `Round ${each.id}: `), lesson)),
    );
    view = graph(
      dag.candidates.map((each) => nodeOf(each, dag.best)),
      { onselect: (id) => choose(Number(id)) },
    );
    fill(
      page,
      heading([["Runs", "#/"]], dag.title, !dag.stopped_by && pill("open", "not finished")),
      h(
        "div.stats",
        ["dev", "test"].map((split) =>
          stat(
            `On ${split}`,
            `${rate(start?.[split])} → ${rate(best?.[split])}`,
            `${score(start?.[split])} at the start, ${score(best?.[split])} for the best`,
          ),
        ),
        stat("Rounds", count(dag.rounds.length), `${plural(accepted, "candidate")} accepted`),
        stat("Episodes", count(dag.episodes), dag.stopped_by && `ended by the budget of ${dag.stopped_by}`),
      ),
      card(
        ["EvoDAG", h("span.muted", "A dashed edge is a merge. The best is picked on dev, so judge it by test.")],
        dag.candidates.length ? view : empty("The starting harness has not been scored yet."),
      ),
      below,
      lessons.length > 0 && card("All lessons", h("div.prose", h("ul", lessons))),
    );
    choose(dag.candidates.some((each) => each.id === chosen) ? chosen : dag.best);
  }

  await look();
  const move = (by) => () => choose(dag.candidates[dag.candidates.findIndex((each) => each.id === chosen) + by]?.id);
  onKeys(signal, { ArrowRight: move(1), j: move(1), ArrowLeft: move(-1), k: move(-1) });
  follow(signal, look);
  return page;
}
