"""The `pypi-bugs` taskset: bugs injected into the libraries of `pypi-fixes`."""

import functools
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.problem import Bugged, Distribution, Problem, Release
from orchard_gym.envs.swe.pypi_fixes import COMMAND, split_of

_FOLDER = Path(__file__).parent / "data" / "pypi-bugs"


class _Bugs(Taskset):
    def __init__(self) -> None:
        super().__init__(name="pypi-bugs-v1")

    def ids(self, split: str = ALL) -> Sequence[str]:
        return _ids(split)

    def get(self, task_id: str) -> Task:
        if task_id not in _entries():
            raise self._unknown(task_id)
        return _task(task_id)

    def __reduce__(self) -> tuple[object, ...]:
        return load, ()


def load() -> Taskset:
    return _Bugs()


def release_in(library: dict[str, Any]) -> Release:
    own = Distribution(name=library["library"], **library["release"])
    return Release(
        before=own, after=own, **{n: library[n] for n in ("import_root", "source", "tests", "wheels")}
    )


@functools.cache
def _entries() -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """By number first, so that any first few tasks are of many libraries."""
    libraries = [json.loads(file.read_text("utf-8")) for file in sorted(_FOLDER.glob("*.json"))]
    return {
        f"{library['library']}/{number}": (library, entry)
        for number, entries in enumerate(itertools.zip_longest(*(each["tasks"] for each in libraries)), 1)
        for library, entry in zip(libraries, entries, strict=True)
        if entry
    }


@functools.cache
def _ids(split: str) -> list[str]:
    assert split in (ALL, *SPLITS)
    return [task_id for task_id in _entries() if split in (ALL, split_of(task_id.partition("/")[0]))]


@functools.lru_cache(maxsize=256)
def _task(task_id: str) -> Task:
    library, entry = _entries()[task_id]
    tests, failing = library["test_ids"], set(entry["fail_to_pass"])
    problem = Problem(
        source=Bugged(release=release_in(library), bug=entry["bug"], hidden=entry["hidden"]),
        runner="pytest",
        test_command=runners.command_for("pytest", tests, command=COMMAND),
        test_timeout=120,
        fail_to_pass=[tests[number] for number in entry["fail_to_pass"]],
        pass_to_pass=[name for number, name in enumerate(tests) if number not in failing],
    )
    name, data = library["library"], problem.model_dump(mode="json")
    return Task(
        id=task_id, prompt=entry["statement"], tags=(name, *entry["tags"]), data=data, split=split_of(name)
    )
