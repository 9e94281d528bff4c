"""Run recorded actions again, and compare what happens."""

import contextlib
import functools
import itertools
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from orchard_gym.agents.protocol import FINISH, ReplayedAction
from orchard_gym.agents.scripted import Script
from orchard_gym.core import png, progress
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.messages import clip
from orchard_gym.core.seam import AnyEnv
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import Recorder
from orchard_gym.rollouts.workers import run_jobs
from orchard_gym.traces.folder import image_name, read_traces
from orchard_gym.traces.format import Seen, Step, Trace, as_stored

# Prose for people, the wall-clock time that RecordEpisodeStatistics adds, and a key that old traces lack.
_MAY_DIFFER = ("reason", "episode", "limit")


def actions_of(steps: Sequence[Step]) -> list[str]:
    return [FINISH if step.action is None else _replayed(step, step.action) for step in steps]


def _replayed(step: Step, action: str) -> ReplayedAction:
    replayed = ReplayedAction(action, step.model or {})
    replayed.info = step.info
    return replayed


def first_difference(
    recorded: Sequence[Seen],
    again: Sequence[Seen],
    *,
    text: bool,
    first: int = 0,
    name_today: Callable[[str], str] | None = None,
) -> str | None:
    """Where two runs of the same actions part. Without `text`, what the tools print may differ.

    With `name_today`, from `renamer`, images are compared by their pixels and not only by their names.
    """
    for number, (old, new) in enumerate(zip(recorded, again, strict=False), first):
        fields = ["reward", "terminated", "truncated", "image", *(["messages"] if text or not number else [])]
        pairs = {name: (getattr(old, name, None), getattr(new, name, None)) for name in fields}
        pairs |= {
            key: (old.info.get(key), new.info.get(key))
            for key in old.info | new.info
            if key not in _MAY_DIFFER
        }
        for name, (was, now) in pairs.items():
            if was != now and not (name == "image" and was and name_today and name_today(was) == now):
                return f"step {number}: {name} was {_short(was)} and is now {_short(now)}"
    return (
        None
        if len(recorded) == len(again)
        else f"it had {len(recorded)} observations and now has {len(again)}"
    )


def renamer(trace: Trace) -> Callable[[str], str]:
    """An image is named by its bytes, which another release or another zlib writes in another way."""

    @functools.cache
    def name_today(name: str) -> str:
        try:
            return image_name(png.encode(png.decode(trace.png(name))))
        except Exception:  # missing or damaged, which each decoder reports in its own way
            return name

    return name_today


def _short(value: Any) -> str:
    return clip(json.dumps(value), 300).replace("\n", " ")


def _replay_one(env: AnyEnv, trace: Trace) -> dict[str, Any]:
    result = {"task_id": trace.task_id, "repeat": trace.repeat}
    is_outside_the_steps = (trace.harness or {}).get("where") == "workspace"
    if trace.fault or trace.start is None or is_outside_the_steps:
        return result | {"result": "skipped"}
    base = base_of(env)
    try:
        task = base._taskset.get(trace.task_id)
    except InputError as error:
        return result | {"result": "different", "detail": str(error)}
    if base._is_live(task) or any(step.info.get("limit") == "wall_clock" for step in trace.steps):
        return result | {"result": "skipped"}
    if task.digest != trace.task_digest:
        return result | {"result": "different", "detail": "the task has changed since it was recorded"}
    script = Script(actions_of(trace.steps))
    again = Recorder(trace.env).play(env, script, trace.task_id, trace.seed, start=trace.start.info)
    if again.fault or again.start is None:
        return result | {"result": "fault", "detail": again.reason}
    for name in ("system_prompt", "tools", "roles"):
        if (was := as_stored(getattr(trace, name))) != (now := as_stored(getattr(again, name))):
            detail: str | None = f"{name} was {_short(was)} and is now {_short(now)}"
            return result | {"result": "different", "detail": detail}
    old, new = [trace.start, *trace.steps], [again.start, *again.steps]
    name_today = renamer(trace)
    if detail := first_difference(old, new, text=base._text_repeats, name_today=name_today):
        return result | {"result": "different", "detail": detail}
    if detail := first_difference(old, new, text=True, name_today=name_today):
        return result | {"result": "same_outcome", "detail": detail}
    return result | {"result": "same"}


def replay_traces(
    traces: Iterable[Trace], concurrency: int, recipe: EnvRecipe | None = None
) -> dict[str, Any]:
    """Counts for each result, and `details` of the episodes that were not the same or skipped."""
    report: dict[str, Any] = dict.fromkeys(
        ("episodes", "same", "same_outcome", "different", "fault", "skipped"), 0
    )
    details = []
    with progress.activity("Replaying") as bar:
        for stored, group in itertools.groupby(traces, key=lambda trace: trace.env):
            make = (recipe or EnvRecipe.from_json(stored)).make
            with contextlib.closing(run_jobs(make, _replay_one, group, concurrency)) as results:
                for result in results:
                    report["episodes"] += 1
                    report[result["result"]] += 1
                    details += [result] if "detail" in result else []
                    bar.update(advance=1)
    details.sort(key=lambda result: (result["task_id"], result["repeat"]))
    return report | {"passed": not (report["different"] or report["fault"]), "details": details}


if __name__ == "__main__":  # how `audit` replays in a second process
    episodes, workers, out = sys.argv[1:]
    Path(out).write_text(json.dumps(replay_traces(read_traces(Path(episodes)), int(workers))))
