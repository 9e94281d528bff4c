"""Tasks, sets of them, and the verdict on an attempt."""

import difflib
import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, overload

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.json_calls import STORED_DECODER, to_call

SPLITS = ("train", "dev", "test")
ALL = "all"


def _from_json_text(value: Any) -> Any:
    """Tables and spreadsheets store lists and objects as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return STORED_DECODER.decode(value)
        except ValueError as error:
            raise ValueError(f"is text that is not valid JSON ({error})") from None
    return value


def _check_calls(actions: list[Any]) -> list[Any]:
    """A near miss that is no call would fail for that reason alone, and so prove nothing."""
    for number, action in enumerate(actions, 1):
        is_call = isinstance(action, dict) and not action.keys() & {"role", "tool_calls"}
        if is_call and (problem := to_call(action).problem):
            raise ValueError(f"step {number} is not a call. {problem.removesuffix('.')}")
    return actions


JsonText = pydantic.BeforeValidator(_from_json_text)
Actions = Annotated[list[dict[str, Any] | str], JsonText, pydantic.AfterValidator(_check_calls)]


class Task(pydantic.BaseModel):
    """One problem for an agent.

    Attributes:
        id: Unique within its taskset, by convention `family/number`.
        prompt: The agent's first observation.
        tags: Groups that an evaluation reports on.
        data: Whatever `setup` and `verify` need. The agent never sees it.
        solution: Calls (`{"name", "arguments"}`) or action strings that earn full reward.
        near_misses: Attempts, in the form of `solution`, that must fail; `audit` tries them.
        split: `train`, `dev` or `test`. A taskset without splits is used whole.
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: str = pydantic.Field(min_length=1)
    prompt: str
    tags: Annotated[tuple[str, ...], JsonText] = ()
    data: Annotated[dict[str, Any], JsonText] = {}
    solution: Actions | None = None
    near_misses: Annotated[list[Actions], JsonText] = []
    split: Literal["train", "dev", "test"] | None = None

    @property
    def digest(self) -> str:
        """A hash of all that the task holds, so that a trace can tell that it has changed."""
        content = self.model_dump(exclude_defaults=True)
        text = json.dumps(_plain(content), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """JSON-able content that is the same in every process, whatever a task's `data` holds."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    text = repr(value)
    return type(value).__qualname__ if " at 0x" in text else text


@dataclass(frozen=True)
class Verdict:
    """How an attempt went.

    Attributes:
        success: Whether the task was done.
        reward: The final reward; `float(success)` by default.
        progress: How much was done, from 0 to 1; `float(success)` by default.
        reason: Why, for people. It never reaches the agent.
    """

    success: bool
    _: KW_ONLY
    reward: float | None = None
    progress: float | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if self.success not in (True, False):
            raise ValueError(f"success must be True or False, not {self.success!r}")
        if self.reward is not None and not math.isfinite(self.reward):
            raise ValueError(f"reward must be finite, not {self.reward}")
        if self.progress is not None and not 0 <= self.progress <= 1:
            raise ValueError(f"progress must be between 0 and 1, not {self.progress}")


class Taskset(Sequence[Task]):
    """An ordered set of tasks, shared by every env and fork that uses it.

    To make tasks on demand, subclass it and override `ids` and `get`.
    """

    def __init__(self, tasks: Iterable[Task] = (), *, name: str = "custom") -> None:
        self.name = name
        self._tasks: dict[str, Task] = {}
        for task in tasks:
            if not isinstance(task, Task):
                raise InputError(f"Taskset {name}: expected og.Task objects, not {type(task).__name__}.")
            if self._tasks.setdefault(task.id, task) is not task:
                raise InputError(f"Taskset {name}: two tasks have the id {task.id!r}.")
        unsplit = [task.id for task in self._tasks.values() if task.split is None]
        if 0 < len(unsplit) < len(self._tasks):
            raise InputError(f"Taskset {name}: task {unsplit[0]!r} has no split, but others have one.")
        self._ids = {ALL: list(self._tasks)}
        for split in SPLITS:
            self._ids[split] = [task.id for task in self._tasks.values() if task.split in (split, None)]

    def ids(self, split: str = ALL) -> Sequence[str]:
        """The ids of one split, or of `all` tasks, in order."""
        return self._ids[split]

    def get(self, task_id: str) -> Task:
        """The task with this id, from any split."""
        if task_id not in self._tasks:
            raise self._unknown(task_id)
        return self._tasks[task_id]

    def _unknown(self, task_id: str) -> InputError:
        close = difflib.get_close_matches(str(task_id), self.ids()[:2000], n=3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        return InputError(f"Taskset {self.name} has no task {task_id!r}.{hint}")

    def __len__(self) -> int:
        return len(self.ids())

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | Sequence[Task]:
        return TaskView(self, self.ids())[index]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Taskset":
        return self

    def __repr__(self) -> str:
        return f"<Taskset {self.name}: {len(self)} tasks>"


class TaskView(Sequence[Task]):
    """Some of a taskset's tasks, each loaded when it is asked for."""

    def __init__(self, taskset: Taskset, ids: Sequence[str]) -> None:
        self.taskset = taskset
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> "TaskView": ...
    def __getitem__(self, index: int | slice) -> "Task | TaskView":
        if isinstance(index, slice):
            return TaskView(self.taskset, self.ids[index])
        return self.taskset.get(self.ids[index])

    def __repr__(self) -> str:
        return f"<{len(self)} tasks of {self.taskset.name}>"
