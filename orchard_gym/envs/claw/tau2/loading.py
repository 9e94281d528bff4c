"""Find and read a user's copy of the retail domain: all of it, or an error that names the place."""

import dataclasses
import functools
import os
import re
from pathlib import Path
from typing import Any

import pydantic

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError
from orchard_gym.core.task_files import Row, load_taskset, refuse_misspelt
from orchard_gym.core.tasks import Task, Taskset
from orchard_gym.core.text_files import read_json, read_text
from orchard_gym.core.tools import explain
from orchard_gym.envs.claw.app import Record, adapter
from orchard_gym.envs.claw.scenario_files.reading import content_digest
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.envs.claw.tau2.case import Case
from orchard_gym.envs.claw.tau2.layout import Criteria, Customer, Database, FileTask, Instructions, Splits
from orchard_gym.envs.claw.verifier.mentions import words

_TASKS, _DATABASE, _POLICY, _SPLITS = "tasks.json", "db.json", "policy.md", "split_tasks.json"
_IN_A_CHECKOUT = ("data", "tau2", "domains", "retail")
_CRITERIA = {
    "actions": "actions?|expected|golden",
    "communicate_info": "communicat.*|info",
    "nl_assertions": "nl|assertions?",
}


def tasks_file(source: str) -> Path | None:
    """The file with the tasks, if `source` is τ²-bench's data and not scenario files."""
    path = Path(source).expanduser().absolute()
    if not os.path.isdir(path):
        if path.name in (_TASKS, _DATABASE, _POLICY, _SPLITS) and _is_domain(path.parent):
            return path.with_name(_TASKS)
        return path if _has_customers(path) else None
    # Scenario files at the top are what was meant, whatever lies further down.
    below = [path.joinpath(*_IN_A_CHECKOUT[cut:]) for cut in range(len(_IN_A_CHECKOUT))]
    folders = [path, *(below[:1] if any(path.glob("*.json*")) else below)]
    return next((folder / _TASKS for folder in folders if _is_domain(folder)), None)


def _is_domain(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (_DATABASE, _POLICY)) or _has_customers(
        folder / _TASKS
    )


def _has_customers(file: Path) -> bool:
    if not os.path.isfile(file):  # a pipe can be read only once
        return False
    try:
        with file.open("rb") as stream:
            head = stream.read(65_536).replace(b"\0", b"")  # also in UTF-16
    except OSError:
        return False
    return bool(re.search(rb'"user_scenario"\s*:', head)) and b'"app_state"' not in head


def load_retail(file: Path, name: str) -> Taskset:
    """Envs on the same files share their tasks and their database."""
    files = [file, *map(file.with_name, (_DATABASE, _POLICY, _SPLITS))]
    try:
        states = [each.stat() for each in files if each.exists()]
        return _load(file, name, tuple((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in states))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror or error}.") from None


@functools.lru_cache(maxsize=4)
def _load(file: Path, taskset_name: str, version: object) -> Taskset:
    # Read after the first task, which says best that the data is another domain's.
    @functools.cache
    def shop() -> tuple[Record, str, str, dict[str, str]]:
        database, policy = _database(_needed(file.with_name(_DATABASE))), _policy(file.with_name(_POLICY))
        return database, policy, content_digest([database, policy]), _splits(file.with_name(_SPLITS))

    def to_task(row: Row) -> Task:
        name = f"task {row.fields['id']}: " if "id" in row.fields else ""
        try:
            task = _task(row)
            database, policy, digest, splits = shop()
            if splits and task["id"] not in splits:
                raise ValueError(f"id: {_SPLITS} has it in neither train nor test.")
            case = Case(task, database, policy)
            return ScenarioTask.of(
                case, storage.digest_of(digest, content_digest(task)), splits.get(task["id"])
            )
        except InputError as error:
            raise _ElsewhereError(str(error)) from None
        except pydantic.ValidationError as error:
            raise ValueError(f"{name}{explain(error)}.") from None
        except ValueError as error:
            raise ValueError(f"{name}{error}") from None

    try:
        return Taskset(load_taskset(str(_needed(file)), to_task), name=taskset_name)
    except _ElsewhereError as error:
        raise InputError(str(error)) from None


class _ElsewhereError(Exception):
    """A mistake in another file, which must not be blamed on the task that is being read."""


def _needed(file: Path) -> Path:
    if not file.is_file():
        raise InputError(
            f"{file} is missing. τ²-bench's retail domain is {_TASKS}, {_DATABASE} and {_POLICY}."
        )
    return file


def _task(row: Row) -> FileTask:
    customer = row.fields.get("user_scenario")
    told = customer.get("instructions") if isinstance(customer, dict) else None
    if isinstance(told, dict) and (domain := told.get("domain")) not in (None, "retail"):
        raise ValueError(
            f"user_scenario.instructions.domain: it is {domain!r}, and only 'retail' can be played."
        )
    task: FileTask = adapter(FileTask).validate_python(row.fields)
    # Unknown fields are ignored, but a slip would drop a check.
    for place, part, kind, wordings in (
        ("", row.fields, FileTask, {f"evaluation_criteria.{k}": v for k, v in _CRITERIA.items()}),
        ("user_scenario: ", customer, Customer, None),
        ("user_scenario.instructions: ", told, Instructions, None),
        ("evaluation_criteria: ", row.fields["evaluation_criteria"], Criteria, _CRITERIA),
    ):
        try:
            fields = part if isinstance(part, dict) else {}
            refuse_misspelt(dataclasses.replace(row, fields=fields), kind.__annotations__, wordings)
        except ValueError as error:
            raise ValueError(f"{place}{error}") from None
    criteria = task["evaluation_criteria"]
    if any((task["initial_state"] or {}).values()):
        raise ValueError(f"initial_state: it must be null, since every task starts from {_DATABASE}.")
    if not words(task["user_scenario"]["instructions"]["reason_for_call"]):
        raise ValueError("user_scenario.instructions.reason_for_call: it is empty.")
    if criteria["reward_basis"] is not None and "DB" not in criteria["reward_basis"]:
        raise ValueError("evaluation_criteria.reward_basis: it must include DB.")
    if not all(map(words, criteria["communicate_info"] or ())):
        raise ValueError("evaluation_criteria.communicate_info: a value has no letter or digit.")
    return task


def _object(file: Path, kind: Any, what: str) -> Record:
    value = read_json(file)
    if isinstance(value, list) and len(value) == 1:  # as `jq --slurp` leaves it
        [value] = value
    if not isinstance(value, dict):
        raise InputError(f"{file} must hold one JSON object.")
    try:
        return adapter(kind).validate_python(value)  # type: ignore[no-any-return]
    except pydantic.ValidationError as error:
        raise InputError(f"{file} is no {what}: {explain(error)}.") from None


def _database(file: Path) -> Record:
    database = _object(file, Database, "retail database")
    for key, order in database["orders"].items():
        if order["user_id"] not in database["users"]:
            raise InputError(f"{file}: orders.{key}.user_id: there is no user {order['user_id']!r}.")
    return database


def _policy(file: Path) -> str:
    if not (policy := read_text(_needed(file)).lstrip("\ufeff").strip()):
        raise InputError(f"{file} is empty.")
    return "\n".join(policy.splitlines())


def _splits(file: Path) -> dict[str, str]:
    """By task id. Ids that no task has are fine, so that a user can cut the tasks down."""
    splits: dict[str, str] = {}
    for split, ids in _object(file, Splits, "list of splits").items() if file.exists() else ():
        for task_id in ids:
            if splits.setdefault(task_id, split) != split:
                raise InputError(f"{file}: task {task_id} is in both train and test.")
    return splits
