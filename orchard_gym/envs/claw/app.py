"""`App`: a small class whose marked methods are tools."""

import copy
import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import pydantic

from orchard_gym.core.errors import ToolError
from orchard_gym.core.tools import Tool

if TYPE_CHECKING:
    from orchard_gym.envs.claw.world import World

F = TypeVar("F", bound=Callable[..., Any])
Record = dict[str, Any]
Actor = Literal["agent", "user", "world"]
Level = Literal["low", "medium", "high"]

_MARK = "_orchard_app_tool"


class Compare(enum.Enum):
    """How the verifier compares one field of a change. Fields that name none are compared by type."""

    TEXT = "free text: by its facts, else its words, else a judge"
    TEXT_IF_GIVEN = "free text, which may be anything where the oracle leaves it empty"
    FACTS_ONLY = "free text, which may be anything where the oracle has no facts for it"
    NAME = "a name or a set of names, whatever their case and accents"
    NAME_IF_GIVEN = "a name, which may be anything where the oracle leaves it empty"
    IF_GIVEN = "by type, or anything where the oracle leaves it empty"


class Change(NamedTuple):
    """One effect of a write. The verifier compares these, so routes with the same effects are equal.

    Attributes:
        kind: What was changed, such as `calendar event`.
        key: Which one, if later writes can change it again.
        before: Its fields, or `None` if it is new. Likewise `after`, if it is gone.
        seen: Whether another person would have noticed, so that it cannot be taken back.
    """

    app: str
    kind: str
    key: str | None
    before: Record | None
    after: Record | None
    seen: bool = False


@dataclass(frozen=True)
class _Marks:
    writes: bool
    by: tuple[Actor, ...]
    notice: str | None = None
    level: Level = "medium"


def _marker(marks: _Marks) -> Callable[[F], F]:
    if not set(marks.by) <= {"agent", "user", "world"}:
        raise TypeError(f"A tool belongs to the agent, the user or the world, not to {marks.by}.")

    def mark(function: F) -> F:
        setattr(function, _MARK, marks)
        return function

    return mark


def read(*, by: Actor | tuple[Actor, ...] = "agent") -> Callable[[F], F]:
    """Mark a method as a tool that the verifier ignores."""
    return _marker(_Marks(False, (by,) if isinstance(by, str) else by))


def write(
    *, by: Actor | tuple[Actor, ...] = "agent", notice: str | None = None, level: Level = "medium"
) -> Callable[[F], F]:
    """Mark a method as a tool that changes the world, so that the agent may call it only when asked to.

    Args:
        by: Who may call it: the `agent`, or a scenario's `user` or `world` events.
        notice: What the agent is told when an event calls it; `{name}` is an argument, or the `result`.
        level: The lowest notification level that tells it.
    """
    return _marker(_Marks(True, (by,) if isinstance(by, str) else by, notice, level))


class AppTool(Tool):
    """A tool under its full name, `App__function`."""

    def __init__(self, app: str, method: str, function: Callable[..., Any]) -> None:
        super().__init__(function, ends_episode=False)
        marks: _Marks = getattr(function, _MARK)
        self.app, self.method, self.name = app, method, f"{app}__{method}"
        self.writes, self.by, self.notice, self.level = marks.writes, marks.by, marks.notice, marks.level

    def __deepcopy__(self, memo: object) -> Self:
        return self


@functools.cache
def tools_in(kind: "type[App]", name: str) -> dict[str, AppTool]:
    members = {method: member for base in reversed(kind.__mro__) for method, member in vars(base).items()}
    tools = (AppTool(name, method, member) for method, member in members.items() if hasattr(member, _MARK))
    return {tool.name: tool for tool in tools} | dict(kind._listed)


class App:
    """The base of every app. Keep all that tools change in `state`, and check before changing it.

    Attributes:
        state: Starts as this episode's own copy of the scenario's `app_state`.
    """

    _compared: ClassVar[Mapping[str, Mapping[str, Compare]]] = {}  # by kind of change, then by field
    _replaceable: ClassVar[frozenset[str]] = frozenset()  # kinds where an edit equals removing and adding
    _notes_changes: ClassVar[bool] = False  # or a write's one effect is its arguments
    _listed: ClassVar[Mapping[str, AppTool]] = {}  # tools that are no methods, as an MCP server's

    def __init__(self, name: str, state: Record, world: "World") -> None:
        self.name = name
        self.state = self._own(state)
        self._world = world

    @property
    def now(self) -> float:
        """The simulated time, in epoch seconds."""
        return self._world.now

    def new_id(self) -> str:
        """An id that is the same in every run. Return it, and later oracle events can refer to it."""
        return self._world.new_id()

    @staticmethod
    def _own(state: Record) -> Record:
        return copy.deepcopy(state)

    @classmethod
    def _load(cls, saved: Any) -> Record:
        if not isinstance(saved, dict):
            raise ValueError("must be an object")
        return saved

    @classmethod
    def _save(cls, state: Record) -> Record:
        return state

    def _alarms(self) -> Iterable[tuple[float, str]]:
        """Times at which the agent is told something, whatever the notification level."""
        return ()


class SharedApp(App):
    """An app whose state is never changed in place, so episodes and forks share what they have in common."""

    _notes_changes = True
    _Saved: ClassVar[Any] = dict  # the type of `app_state`

    @staticmethod
    def _own(state: Record) -> Record:
        return state

    @classmethod
    def _load(cls, saved: Any) -> Record:
        return adapter(cls._Saved).validate_python(saved)  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self.name, self.state, copy.deepcopy(self._world, memo))

    def _put(self, *path: Any, value: Any) -> None:
        self.state = replaced(self.state, path, value)

    def _drop(self, *path: str) -> None:
        self.state = replaced(self.state, path, _GONE)

    def _get(self, table: str, key: str, what: str) -> Record:
        if (record := self.state[table].get(key)) is None:
            raise ToolError(f"There is no {what} with the id {key!r}.")
        return record  # type: ignore[no-any-return]

    def _note(
        self, kind: str, key: str | None, before: Record | None, after: Record | None, *, seen: bool = False
    ) -> None:
        self._world.changes.append(Change(self.name, kind, key, before, after, seen))

    def _store(self, table: str, key: str, record: Record | None, kind: str, *, seen: bool = False) -> None:
        """Add, replace or remove a record, and note that."""
        before, after = (
            fields and {name: value for name, value in self._comparable(fields).items() if name[-3:] != "_id"}
            for fields in (self.state[table].get(key), record)
        )
        self._put(table, key, value=_GONE if record is None else record)
        self._note(kind, key, before, after, seen=seen)

    def _comparable(self, record: Record) -> Record:
        """A record in the form that the verifier compares."""
        return record


_GONE = object()


def replaced(tree: Any, path: tuple[Any, ...], value: Any) -> Any:
    """A copy of nested dicts and lists with one place changed. All else is shared."""
    tree = tree.copy()
    if len(path) > 1:
        tree[path[0]] = replaced(tree[path[0]], path[1:], value)
    elif value is _GONE:
        del tree[path[0]]
    else:
        tree[path[0]] = value
    return tree


@functools.cache
def adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)
