"""Join the shards of an evaluation into the folder that the whole run would have written."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import InputError, first_few
from orchard_gym.core.text_files import read_json
from orchard_gym.rollouts.metrics import Score, compare, summarize
from orchard_gym.traces.folder import CLEAN, IMAGES, SETTINGS, SHARD, RunFolder, read_traces, replace_file
from orchard_gym.traces.format import IMAGE_NAME, VERSION, check_version

_SHARD_NAME = re.compile(r"(\d+)/(\d+)")
_RESUME = "Run its `eval` command again, which keeps the episodes that it has."


class _Plan(pydantic.BaseModel):
    """What a shard holds once it is finished. With it, merging needs neither the env nor the taskset."""

    version: int = VERSION
    task_ids: list[str]
    all_tasks: str  # a digest of every shard's ids together
    has_clean: bool


def mark_shard(folder: Path, task_ids: Sequence[str], all_ids: Sequence[str], *, has_clean: bool) -> None:
    plan = _Plan(task_ids=list(task_ids), all_tasks=storage.digest_of(*all_ids), has_clean=has_clean)
    replace_file(folder / SHARD, [json.dumps(plan.model_dump()).encode(), b"\n"])


@dataclass(frozen=True)
class _Shard:
    path: Path
    index: int
    count: int
    plan: _Plan

    def __str__(self) -> str:
        return f"{self.path} (shard {self.index}/{self.count})"

    def settings(self, part: str) -> dict[str, Any]:
        """As the whole run has them."""
        if not (file := self.path / part / SETTINGS).is_file():
            raise InputError(f"{self} is unfinished: it lacks {file}. {_RESUME}")
        return _read_json(file) | {"shard": None, "tasks": self.plan.all_tasks}


def merge(folders: Sequence[Path], out: Path) -> dict[str, Any]:
    """Write the merged run to `out`, whole or not at all, and return its summary."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Choose another, or remove it.")
    shards = sorted(map(_read_shard, folders), key=lambda shard: shard.index)
    parts = ["", CLEAN] if shards[0].plan.has_clean else [""]
    _check_one_run(shards, parts)
    _check_each_once(shards)

    target = out.resolve()
    partial = target.with_name(f".{target.name}.{storage.owner()}.part")
    try:
        with contextlib.ExitStack() as stack:
            bar = stack.enter_context(
                progress.activity(f"Merging {len(shards)} shards", total=len(shards) * len(parts))
            )
            merged = [
                stack.enter_context(contextlib.closing(RunFolder(partial / part, shards[0].settings(part))))
                for part in parts
            ]
            scores = [_join(shards, part, folder, bar) for part, folder in zip(parts, merged, strict=True)]
            summaries = [summarize(each) for each in scores]
            if CLEAN in parts:
                summaries[0]["noise"] = compare(summaries[1], summaries[0], scores[0])
            for folder, summary in zip(merged, summaries, strict=True):
                folder.write_summary(summary)
        partial.rename(target)
    finally:
        storage.remove_tree(partial)
    return summaries[0]


def _read_json(file: Path) -> dict[str, Any]:
    content: dict[str, Any] = read_json(file)
    check_version(content, str(file))
    return content


def _read_shard(path: Path) -> _Shard:
    if not (path / SETTINGS).is_file():
        raise InputError(f"{path} is not a run's folder: it has no {SETTINGS}.")
    settings = _read_json(path / SETTINGS)
    name = _SHARD_NAME.fullmatch(str(settings.get("shard")))
    if not name or int(name[1]) >= int(name[2]) or not isinstance(settings.get("repeats"), int):
        raise InputError(f"{path} is not a shard: it was not written by `eval --shard`.")
    if not (path / SHARD).is_file():
        raise InputError(f"{path} (shard {name[0]}) has no {SHARD}. {_RESUME}")
    with contextlib.suppress(pydantic.ValidationError):
        plan = _Plan.model_validate(_read_json(path / SHARD))
        if storage.digest_of(*plan.task_ids) == settings.get("tasks"):
            return _Shard(path, int(name[1]), int(name[2]), plan)
    raise InputError(f"{path / SHARD} does not fit the run beside it. {_RESUME}")


def _check_one_run(shards: list[_Shard], parts: list[str]) -> None:
    def facts(shard: _Shard, part: str) -> dict[str, Any]:
        settings = shard.settings(part)
        settings["list of tasks"] = settings.pop("tasks")  # last, since other differences explain it
        return {"number of shards": shard.count, "use of noise": shard.plan.has_clean, **settings}

    for part in parts:
        first = facts(shards[0], part)
        for shard in shards[1:]:
            other = facts(shard, part)
            for name in first | other:
                if first.get(name) != other.get(name):
                    raise InputError(
                        f"{shards[0]} and {shard} are of different runs: the {name} is "
                        f"{json.dumps(first.get(name))} in one "
                        f"and {json.dumps(other.get(name))} in the other."
                    )


def _check_each_once(shards: list[_Shard]) -> None:
    count, given = shards[0].count, dict[int, _Shard]()
    for shard in shards:
        if (earlier := given.setdefault(shard.index, shard)) is not shard:
            raise InputError(f"Shard {shard.index}/{count} is given twice: {earlier.path} and {shard.path}.")
    if missing := [f"{index}/{count}" for index in range(count) if index not in given]:
        raise InputError(f"{len(missing)} of {count} shards are missing: {first_few(missing, 20)}.")


def _join(shards: list[_Shard], part: str, out: RunFolder, bar: progress.Bar) -> list[Score]:
    """Copy the episodes and their images. The scores are in the order that `evaluate` sums them in."""
    scores: dict[tuple[str, int], Score] = {}
    unfinished = []
    by_files: dict[str, _Shard] = {}
    for shard in shards:
        folder, repeats = shard.path / part, shard.settings(part)["repeats"]
        left = {(task_id, repeat) for task_id in shard.plan.task_ids for repeat in range(repeats)}
        for image in (folder / IMAGES).glob("*.png"):
            if IMAGE_NAME.fullmatch(f"{IMAGES}/{image.name}"):
                out.add_image(image.read_bytes())
        for trace in read_traces(folder):
            episode = trace.task_id, trace.repeat
            if episode in scores or episode not in left:
                why = "which is there already" if episode in scores else "which is not one of its own"
                raise InputError(f"{folder} holds {trace.task_id} (repeat {trace.repeat}), {why}.")
            for name in (seen.image for seen in (trace.start, *trace.steps) if seen and seen.image):
                if not (out.path / name).is_file():
                    raise InputError(f"{folder / name}, of {trace.task_id}, is missing or damaged.")
            if digest := (trace.harness or {}).get("files_digest"):
                by_files.setdefault(str(digest), shard)
            if len(by_files) > 1:
                first = next(iter(by_files.values()))
                raise InputError(f"{first} and {shard} are of different runs: the harness's files differ.")
            left.remove(episode)
            scores[episode] = Score.of(trace)
            out.add(trace)
        if left:
            total = len(shard.plan.task_ids) * repeats
            unfinished.append(f"{shard} has {total - len(left)} of {total} {part}{' ' * bool(part)}episodes")
        bar.update(advance=1)
    if unfinished:
        raise InputError(f"Unfinished: {first_few(unfinished, 20)}. The same `eval` command resumes a shard.")
    return [score for _, score in sorted(scores.items())]
