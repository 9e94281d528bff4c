"""What the pages about whole runs show. The figures are those of `summary.json`, by the same code."""

import bisect
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.rollouts import metrics
from orchard_gym.rollouts.metrics import Score
from orchard_gym.traces.folder import SUMMARY
from orchard_gym.viewer.index import Row, RunIndex
from orchard_gym.viewer.shelf import SCENARIOS, Shelf

PAGE = 50
_READING_SECONDS = 1.5  # before a page is shown with the episodes so far
_CURVE_POINTS = 120
_QUIET_SECONDS = 600  # after which a run with no summary is called unfinished, and not running

_SPENDING: dict[str, Callable[[Score], float]] = {
    "steps": lambda score: score.steps,
    "cost": lambda score: score.cost or 0,
    "tokens": lambda score: score.prompt_tokens + score.completion_tokens,
    "seconds": lambda score: score.seconds,
}


class Filter(pydantic.BaseModel):
    outcome: Literal["", "success", "failure", "fault"] = ""
    tag: str = ""
    search: str = ""
    sort: Literal["line", "task", "steps", "cost", "tokens", "seconds", "reward"] = "line"
    descending: bool = False
    page: int = pydantic.Field(default=0, ge=0)


def listing(shelf: Shelf) -> dict[str, Any]:
    names, optimisations, notices = shelf.contents()
    deadline, runs = time.monotonic() + _READING_SECONDS, []
    for name in names:
        try:
            (index := shelf.run(name)).refresh(deadline - time.monotonic())
        except (InputError, OSError) as error:
            notices.append(f"{shelf.title(name)}: {error}")
        else:
            runs.append(_heading(shelf, name, index) | metrics.rates([row.score for row in index.rows]))
    try:
        scenarios = sorted(file.name for file in shelf.inside(SCENARIOS).glob("*.json"))
    except InputError:
        scenarios = []
    return {
        "folder": shelf.title("."),
        "runs": runs,
        "optimisations": [{"name": name, "title": shelf.title(name)} for name in optimisations],
        "scenarios": scenarios,
        "notices": notices,
    }


def overview(shelf: Shelf, name: str, chosen: Filter, known: str) -> dict[str, Any]:
    """Only the heading, if the page already has this revision."""
    (index := shelf.run(name)).refresh(_READING_SECONDS)
    heading = _heading(shelf, name, index)
    if known == heading["revision"]:
        return heading
    scores, rows = [row.score for row in index.rows], select(index, chosen)
    page = min(chosen.page, max(len(rows) - 1, 0) // PAGE)
    return heading | {
        "summary": metrics.summarize(scores),
        "curves": _curves(scores),
        "notices": index.notices,
        "matches": len(rows),
        "page": page,
        "page_size": PAGE,
        "rows": [_row(row) for row in rows[page * PAGE : (page + 1) * PAGE]],
    }


def select(index: RunIndex, chosen: Filter) -> list[Row]:
    rows = [
        row
        for row in (index.search(chosen.search) if chosen.search else index.rows)
        if chosen.outcome in ("", row.outcome) and (not chosen.tag or chosen.tag in row.score.tags)
    ]
    if chosen.sort in _SPENDING:
        rows.sort(key=lambda row: _SPENDING[chosen.sort](row.score))
    elif chosen.sort != "line":
        rows.sort(key=lambda row: row.key if chosen.sort == "task" else row.score.reward)
    return rows[::-1] if chosen.descending else rows


def comparison(shelf: Shelf, names: Sequence[str]) -> dict[str, Any]:
    """Over the tasks that both runs scored, and that did not change in between."""
    indexes = [shelf.run(name) for name in names]
    by_task: list[dict[str, list[Row]]] = [defaultdict(list) for _ in names]
    for index, tasks in zip(indexes, by_task, strict=True):
        index.refresh(_READING_SECONDS / 2)
        for row in index.rows:
            tasks[row.key.task].append(row)
    first, second = by_task
    shared, flips, left_out = [], [], dict.fromkeys(("in_one_run", "changed", "only_faults"), 0)
    for task in sorted(first.keys() | second.keys()):
        scored = [[row for row in tasks.get(task, ()) if not row.score.fault] for tasks in by_task]
        if task not in first or task not in second:
            left_out["in_one_run"] += 1
        elif first[task][0].digest != second[task][0].digest:
            left_out["changed"] += 1
        elif not all(scored):
            left_out["only_faults"] += 1
        else:
            shared.append(task)
            flips += _flip(task, scored)
    scores = [[row.score for task in shared for row in tasks[task]] for tasks in by_task]
    summaries = [metrics.summarize(each) for each in scores]
    gain = metrics.compare(summaries[1], summaries[0], ())
    return {
        "runs": [
            _heading(shelf, name, index)
            | {"summary": summary, "curves": _curves(each), "notices": index.notices}
            for name, index, summary, each in zip(names, indexes, summaries, scores, strict=True)
        ],
        "tasks": len(shared),
        "left_out": left_out,
        "gain": gain["gap"],
        "gain_interval": gain["gap_interval"],
        "flips": flips,
    }


def _flip(task: str, scored: list[list[Row]]) -> list[dict[str, Any]]:
    wins = [sum(row.score.is_success for row in rows) for rows in scored]
    change = wins[1] / len(scored[1]) - wins[0] / len(scored[0])
    if not change:
        return []
    sides = []
    for rows, won, is_better in zip(scored, wins, (change < 0, change > 0), strict=True):
        telling = next(row for row in rows if row.score.is_success == is_better)
        sides.append({"successes": won, "episodes": len(rows), "example": _row(telling)})
    return [{"task": task, "change": change, "sides": sides}]


def _heading(shelf: Shelf, name: str, index: RunIndex) -> dict[str, Any]:
    quiet = time.time() - index.modified
    is_finished = index.file.with_name(SUMMARY).exists()
    state = "finished" if is_finished else "running" if quiet < _QUIET_SECONDS else "unfinished"
    return {
        "name": name,
        "title": shelf.title(name),
        "env": index.about.get("env", {}).get("id"),
        "wrappers": _wrapper_names(index.about.get("env", {})),
        "agent": index.about.get("agent"),
        "taskset": index.about.get("taskset"),
        "state": state,
        "modified": index.modified,
        "unread": index.unread,
        "revision": f"{index.revision}.{state}",
    }


def _wrapper_names(env: dict[str, Any]) -> list[str]:
    listed = wrappers if isinstance(wrappers := env.get("wrappers"), list) else []
    return [str(each.get("entry_point")).rpartition(":")[2] for each in listed if isinstance(each, dict)]


def _row(row: Row) -> dict[str, Any]:
    score = row.score
    return {
        **row.key._asdict(),
        **{name: spent(score) for name, spent in _SPENDING.items()},
        "outcome": row.outcome,
        "fault": score.fault,
        "reward": score.reward,
        "tags": score.tags,
        "reason": row.reason,
        "noise": score.injections.total(),
    }


def _curves(scores: Sequence[Score]) -> dict[str, list[tuple[float, float]]]:
    """For each thing spent: the share of scored episodes that succeeded within each budget."""
    scored, curves = [score for score in scores if not score.fault], {}
    for name, spent in _SPENDING.items():
        if most := max(map(spent, scored), default=0):
            wins = sorted(spent(score) for score in scored if score.is_success)
            budgets = sorted({*wins[:: len(wins) // _CURVE_POINTS + 1], *wins[-1:], most})
            curves[name] = [(budget, bisect.bisect_right(wins, budget) / len(scored)) for budget in budgets]
    return curves
