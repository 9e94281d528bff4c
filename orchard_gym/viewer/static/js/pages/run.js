import { ask, follow, latestOnly } from "../api.js";
import { budgetCards, intervals } from "../charts.js";
import { fill, h, onKeys } from "../dom.js";
import {
  agentName,
  cost,
  count,
  envName,
  link,
  percent,
  plural,
  range,
  remember,
  seconds,
  short,
  SPENDING,
} from "../format.js";
import {
  button,
  card,
  empty,
  heading,
  linkedRow,
  notices,
  outcome,
  pill,
  problem,
  segments,
  table,
} from "../widgets.js";
import { runState } from "./home.js";

const OUTCOMES = [
  ["", "All"],
  ["success", "Successes"],
  ["failure", "Failures"],
  ["fault", "Faults"],
];

export function filterFrom({ outcome = "", tag = "", search = "", sort = "line", descending = "", page = 0 }) {
  return { outcome, tag, search, sort, descending: Boolean(descending), page: Number(page) || 0 };
}

export const filterParameters = (filter) => ({ ...filter, sort: filter.sort === "line" ? "" : filter.sort });
export const stat = (label, value, ...detail) =>
  h("div.stat", h("span.label", label), h("strong", value), h("small", detail));

function stats(summary) {
  const most = Object.keys(summary.pass_at_k).at(-1);
  const tokens = summary.prompt_tokens + summary.completion_tokens;
  return [
    stat("Success", percent(summary.success_rate), `95% interval ${range(summary.confidence_interval)}`),
    stat("Episodes", count(summary.episodes), `on ${plural(summary.tasks, "task")}`),
    stat(
      "Faults",
      count(summary.faults),
      summary.faults
        ? `not scored; ${percent(summary.success_rate_with_faults)} if they were failures`
        : "none in the infrastructure",
    ),
    most > 1 &&
      stat(`pass@${most}`, percent(summary.pass_at_k[most]), `pass^${most} ${percent(summary.pass_hat_k[most])}`),
    stat("Steps", summary.mean_steps == null ? "–" : short(summary.mean_steps), "on average"),
    summary.cost != null
      ? stat("Cost", cost(summary.cost), `${short(tokens)} tokens`)
      : tokens
        ? stat("Tokens", short(tokens), `${short(summary.completion_tokens)} written`)
        : stat("Time", seconds(summary.seconds), "in all episodes"),
  ];
}

export default async function run({ name = ".", ...given }, signal) {
  const filter = filterFrom(given);
  const [top, overview, list, chosenTag] = [h("div"), h("div"), h("div"), h("span")];
  const choice = {};
  const request = latestOnly();
  let shown = await ask("run", { run: name, filter });

  function change(changes) {
    Object.assign(filter, { page: 0 }, changes);
    remember("run", { name, ...filterParameters(filter) });
    outcomes.choose(filter.outcome);
    list.setAttribute("aria-busy", "true");
    request("run", { run: name, filter })
      .then(draw, (error) => fill(list, problem(error)))
      .finally(() => list.setAttribute("aria-busy", "false"));
  }

  function byTag({ by_tag, episodes }) {
    const rows = Object.entries(by_tag)
      .sort(([, a], [, b]) => b.episodes - a.episodes)
      .map(([tag, rates]) =>
        h(
          "tr",
          { class: tag === filter.tag && "chosen" },
          h(
            "td.clipped",
            button(tag, () => change({ tag: tag === filter.tag ? "" : tag }), { class: "link" }),
          ),
          h("td.number.muted", count(rates.episodes - rates.faults)),
          h("td.number", percent(rates.success_rate)),
          h("td.wide", intervals(rates)),
        ),
      );
    return card(
      "Success by tag",
      rows.length
        ? table(["Tag", "Scored#", "Success#", "95% interval"], rows)
        : empty(episodes ? "These tasks have no tags." : "No episode has finished yet."),
    );
  }

  function faults({ by_fault }) {
    const rows = Object.entries(by_fault).map(([code, { episodes, example }]) =>
      h(
        "tr",
        h(
          "td",
          button(code, () => change({ outcome: "fault" }), { class: "link" }),
        ),
        h("td.number", count(episodes)),
        h("td.clipped.wide.muted", { title: example }, example),
      ),
    );
    return rows.length > 0 && card("Faults", table(["Code", "Episodes#", "For example"], rows));
  }

  function sorter(key, label, kind) {
    const arrow = filter.sort === key ? (filter.descending ? " ↓" : " ↑") : "";
    const onclick = () => change({ sort: key, descending: filter.sort === key ? !filter.descending : key !== "task" });
    return h("th", { class: kind }, button(label + arrow, onclick, { class: "link" }));
  }

  function episodes({ rows, matches, page, page_size, curves }) {
    if (!rows.length) return empty(shown.summary.episodes ? "No episode matches." : "No episode has finished yet.");
    const measures = ["steps", ...["cost", "tokens"].filter((each) => curves[each]), "seconds"];
    const headers = [
      "Outcome",
      sorter("task", "Task"),
      "Reason",
      sorter("reward", "Reward", "number"),
      ...measures.map((each) => sorter(each, SPENDING[each].label, "number")),
    ];
    const lines = rows.map(({ task, repeat, copy, ...row }) =>
      linkedRow(
        h("td.tight", outcome(row.outcome)),
        h(
          "td.task.clipped",
          h(
            "a.strong",
            { href: link("episode", { run: name, task, repeat, copy, ...filterParameters(filter), page: 0 }) },
            task,
          ),
          repeat > 0 && h("span.muted", ` try ${repeat + 1}`),
          row.noise > 0 && [" ", pill("noise", `${row.noise} noise`)],
        ),
        h("td.clipped.wide.muted", { title: row.reason }, row.reason),
        h("td.number", short(row.reward)),
        measures.map((each) => h("td.number", SPENDING[each].format(row[each]))),
      ),
    );
    const first = page * page_size;
    const turn = (label, to, disabled) => button(label, () => change({ page: to }), { disabled });
    const pager = h(
      "footer",
      h("span.muted", `${count(first + 1)} to ${count(first + rows.length)} of ${count(matches)}`),
      turn("Previous", page - 1, !page),
      turn("Next", page + 1, first + rows.length >= matches),
    );
    return [table(headers, lines), pager];
  }

  function draw(answer) {
    shown = answer;
    const scrolled = overview.querySelector(".scrolls")?.scrollTop;
    const about = [envName(shown.env), shown.taskset, agentName(shown.agent), shown.wrappers.join(", ")]
      .filter(Boolean)
      .join(" · ");
    fill(
      top,
      heading([["Runs", "#/"]], shown.title, runState(shown), h("span.muted.clipped", about)),
      notices(shown.notices),
    );
    fill(
      overview,
      h("div.stats", stats(shown.summary)),
      h("div.overview", byTag(shown.summary), budgetCards([shown], choice)),
      faults(shown.summary),
    );
    overview.querySelector(".scrolls")?.scrollTo(0, scrolled);
    fill(chosenTag, filter.tag && button(`${filter.tag} ✕`, () => change({ tag: "" }), { title: "Show every tag" }));
    fill(list, episodes(shown));
  }

  let typing;
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || change({ search: search.value }), 200);
  };
  const search = h("input.search", {
    type: "search",
    value: filter.search,
    placeholder: "Search actions, messages and reasons",
    "aria-label": "Search",
    oninput,
  });
  const outcomes = segments(OUTCOMES, filter.outcome, (chosen) => change({ outcome: chosen }));
  draw(shown);
  onKeys(signal, { "/": () => search.focus() });
  follow(
    signal,
    async () => {
      const asked = JSON.stringify(filter);
      const answer = await ask("run", { run: name, filter, revision: shown.revision });
      if (answer.summary && asked === JSON.stringify(filter) && !signal.aborted) draw(answer);
      return answer.unread > 0;
    },
    shown.unread > 0,
  );
  return h("div.page", top, overview, card(["Episodes", chosenTag, outcomes, search], list));
}
