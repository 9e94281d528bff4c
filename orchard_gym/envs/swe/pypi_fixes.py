"""The `pypi-fixes` taskset: one release of a real library, graded by the next release's tests."""

import json
from pathlib import Path
from typing import Any, Literal

from orchard_gym.core.tasks import Task, Taskset
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.problem import Distribution, Problem, Release

FOLDER = Path(__file__).parent / "data" / "pypi-fixes"
COMMAND = "python -m pytest -p no:cacheprovider"

# By library, since a later release holds the fixes for the earlier ones. The others are `train`.
_DEV = {"funcy", "python-slugify", "tinydb"}
_TEST = {"cachetools", "h11", "mistune", "semver", "voluptuous"}


def load() -> Taskset:
    libraries = [json.loads(file.read_text("utf-8")) for file in sorted(FOLDER.glob("*.json"))]
    tasks = [_task(library["library"], entry) for library in libraries for entry in library["tasks"]]
    return Taskset(tasks, name="pypi-fixes-v1")


def _task(library: str, entry: dict[str, Any]) -> Task:
    test_ids = [*entry["fail_to_pass"], *entry["pass_to_pass"]]
    problem = Problem(
        source=Release(
            before=Distribution(name=library, **entry["before"]),
            after=Distribution(name=library, **entry["after"]),
            **{name: entry[name] for name in ("import_root", "source", "tests", "wheels")},
        ),
        runner="pytest",
        test_command=runners.command_for("pytest", sorted(test_ids), command=COMMAND),
        test_timeout=120,
        fail_to_pass=entry["fail_to_pass"],
        pass_to_pass=entry["pass_to_pass"],
    )
    return Task(
        id=f"{library}/{entry['number']}",
        prompt=entry["statement"].strip(),
        tags=(library, entry["difficulty"], "model-written"),
        data=problem.model_dump(),
        split=split_of(library),
    )


def split_of(library: str) -> Literal["train", "dev", "test"]:
    return "test" if library in _TEST else "dev" if library in _DEV else "train"
