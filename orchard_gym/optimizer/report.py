"""What a finished run leaves: the best harness, its diff, a summary and a report."""

import re
from collections import Counter
from typing import Any

from orchard_gym.core.terminal import printable
from orchard_gym.optimizer import harness
from orchard_gym.optimizer.dag import VERSION, Candidate, Dag, Score
from orchard_gym.optimizer.folder import BEST, BEST_DIFF, REPORT, SUMMARY, Folder
from orchard_gym.optimizer.search import Plan


def finish(folder: Folder, dag: Dag, plan: Plan) -> dict[str, Any]:
    start, best = dag.candidates[0], dag.best()
    files = folder.files_of(best)
    if not (folder.path / BEST).exists():  # or its owner may have edited it
        harness.write_folder(files, folder.path / BEST)
    diff = harness.diff(folder.files_of(start), files)
    statuses = Counter(candidate.status for candidate in dag.candidates)
    summary = {
        "version": VERSION,
        "start": start.model_dump(include={"id", "dev", "test"}),
        "best": best.model_dump(include={"id", "dev", "test"}),
        "rounds": len(dag.rounds),
        "accepted": statuses["accepted"],
        "rejected": statuses["rejected"],
        "episodes": dag.episodes,
        "stopped_by": dag.stopped_by,
        "proposer": _proposer_use(folder),
    }
    folder.write_text(BEST_DIFF, diff)
    folder.write_text(REPORT, _report(dag, plan, summary, diff))
    folder.write(SUMMARY, summary)
    return summary


def _proposer_use(folder: Folder) -> dict[str, int]:
    names = [str(file.relative_to(folder.path)) for file in folder.path.glob("rounds/*/*.json")]
    used = [(folder.read(name) or {}).get("model", {}) for name in names]
    tokens = {key: sum(each.get(key, 0) for each in used) for key in ("prompt_tokens", "completion_tokens")}
    return {"calls": len(names), **tokens}


def _report(dag: Dag, plan: Plan, summary: dict[str, Any], diff: str) -> str:
    start, best, splits = dag.candidates[0], dag.best(), plan.splits
    verdict = (
        f"Candidate {best.id} is the best on dev." if best.id else "No candidate beat the starting harness."
    )
    lines = [
        "# Harness optimisation",
        "",
        f"{verdict} It is in `{BEST}/`.",
        "",
        "| Harness | dev | test |",
        "|---|---|---|",
        f"| Starting | {start.dev} | {start.test} |",
        *([f"| Best | {best.dev} | {best.test} |"] if best.id else []),
        "",
        "Scores are successes out of episodes. The best was picked by its dev score, so judge it by test.",
        "",
        f"- Rounds: {len(dag.rounds)} of {plan.rounds}, with {summary['accepted']} candidates accepted and "
        f"{summary['rejected']} rejected.",
        f"- Episodes: {dag.episodes} of {plan.episodes}. The budget of {dag.stopped_by} ended the run.",
        "- Proposer: {calls} calls, {prompt_tokens:,} tokens in and {completion_tokens:,} out.".format(
            **summary["proposer"]
        ),
        f"- Tasks: {len(splits.train)} in train, {len(splits.dev)} in dev and {len(splits.test)} in test."
        + f" The taskset had no {' or '.join(splits.made_here)}, so it was split here."
        * bool(splits.made_here),
        "",
        "## Rounds",
        "",
        "| Round | Phase | Parent | Merged from | Batch before | Batch after | Result | dev |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for record in dag.rounds:
        made = dag.find(record.number)
        cells: list[str | int | Score | None] = [record.number, record.phase, record.parent]
        if made:
            merged = ", ".join(str(merge.candidate) for merge in made.merged)
            cells += [merged, record.before, made.after, made.status, made.dev]
        else:
            cells += [None, record.before, None, "nothing failed", None]
        lines.append("| " + " | ".join("" if cell is None else str(cell) for cell in cells) + " |")
    for candidate in dag.candidates[1:]:
        lines += ["", f"## Candidate {candidate.id}: {candidate.status}", "", _fenced(_story(candidate, dag))]
    if diff:
        lines += ["", "## From the starting harness to the best", "", _fenced(diff, "diff")]
    return "\n".join(lines) + "\n"


def _story(candidate: Candidate, dag: Dag) -> str:
    facts = [("Choice not followed", dag.rounds[candidate.id - 1].note)]
    facts += [("Diagnosis", candidate.diagnosis), ("Intent", candidate.intent)]
    facts += [(f"Merged from {merge.candidate}", ", ".join(merge.paths)) for merge in candidate.merged]
    for change in dict.fromkeys(case.change for case in candidate.cases):
        ids = [case.task_id for case in candidate.cases if case.change == change]
        facts.append((change.replace("_", " ").capitalize(), ", ".join(ids)))
    facts += [("Rejected", candidate.rejection), *(("Lesson", lesson) for lesson in candidate.lessons)]
    return "\n".join(f"{name}: {text}" for name, text in facts if text)


def _fenced(text: str, language: str = "text") -> str:
    """A model wrote it, so it must not become a link, an image or HTML."""
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
