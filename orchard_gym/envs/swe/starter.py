"""The `starter` taskset: each task is one of our own projects with some damage done to it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchard_gym.core.tasks import Task, Taskset
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.problem import Files, Problem

_FOLDER = Path(__file__).parent / "data" / "starter"
_HIDDEN_TESTS = "tests/test_issue.py"
_CLASS_OR_TEST = re.compile(r"^class (\w+)\(unittest\.TestCase\)|^    def (test\w+)\(", re.MULTILINE)

# By project, since one task's repository holds the fixes for the project's other tasks.
_SPLITS = {
    "cadence": "train",
    "ledger": "train",
    "waypoint": "train",
    "lockstep": "dev",
    "gridcalc": "test",
    "stencil": "test",
}


def load() -> Taskset:
    tasks = []
    for project, split in _SPLITS.items():
        root = _FOLDER / project / "repo"
        paths = sorted(path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        correct = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in paths}
        for file in sorted((_FOLDER / project / "tasks").glob("*.toml"), key=lambda file: int(file.stem)):
            tasks.append(_task(project, file.stem, split, correct, tomllib.loads(file.read_text("utf-8"))))
    return Taskset(tasks, name="starter-v1")


def _test_ids(files: dict[str, str]) -> Iterator[str]:
    for path, text in files.items():
        if path.startswith("tests/test_"):
            owner = ""
            for new_owner, method in _CLASS_OR_TEST.findall(text):
                owner = new_owner or owner
                if method:
                    yield f"{path.removesuffix('.py').replace('/', '.')}.{owner}.{method}"


def _task(project: str, number: str, split: Any, correct: dict[str, str], entry: dict[str, Any]) -> Task:
    damaged = dict(correct)
    for edit in entry["damage"]:
        if edit.get("delete"):
            del damaged[edit["path"]]
        else:
            damaged[edit["path"]] = damaged[edit["path"]].replace(edit["old"], edit["new"])
    hidden = {_HIDDEN_TESTS: entry["hidden_tests"]}
    test_ids = list(_test_ids(damaged | hidden))
    fail_to_pass = [f"tests.test_issue.{name}" for name in entry["fail_to_pass"]]
    fix = {path: text for path, text in correct.items() if damaged.get(path) != text}
    problem = Problem(
        source=Files(repository=damaged, fix=fix, tests=hidden),
        runner="unittest",
        test_command=runners.command_for("unittest", test_ids),
        test_timeout=60,
        fail_to_pass=fail_to_pass,
        pass_to_pass=[test_id for test_id in test_ids if test_id not in fail_to_pass],
    )
    return Task(
        id=f"{project}/{number}",
        prompt=entry["statement"].strip(),
        tags=(project, *entry["tags"]),
        data=problem.model_dump(),
        near_misses=[
            [{"name": "edit_file", "arguments": edit} for edit in miss["edits"]]
            for miss in entry["near_misses"]
        ],
        split=split,
    )
