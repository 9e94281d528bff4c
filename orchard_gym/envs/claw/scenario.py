"""A scenario: apps with their first state, and a graph of events."""

import functools
import heapq
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import App, AppTool, Record, tools_in
from orchard_gym.envs.claw.verifier.facts import Facts

ANSWER = "AgentUserInterface__send_message_to_user"
REQUEST = "AgentUserInterface__send_message_to_agent"
WAIT = "SystemApp__wait_for_notification"

Kind = Literal["user", "world", "oracle", "condition", "validation", "stop"]
Comparator = Literal["EQUAL", "LESS_THAN", "GREATER_THAN"]

REFERENCE = re.compile(r"\{\{(.+)\}\}")


class Watch(NamedTuple):
    """What a condition or a validation looks for in the result of its read.

    Attributes:
        contains: Text that the result must hold. Without it, any result that is not empty will do.
        never: Whether it must stay false instead.
        timeout: For how many seconds to look; by default until the end.
    """

    contains: str | None = None
    never: bool = False
    timeout: float | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """It is due `delay` seconds after the last of the events in `after`, or at the time `at`.

    Attributes:
        facts: For an oracle event: what its free text must and must not carry, by argument.
        reads: For an oracle event: the calls that find out what it needs to know.
    """

    id: str
    kind: Kind
    tool: str = ""
    arguments: Record = field(default_factory=dict)
    after: tuple[str, ...] = ()
    delay: float = 0.0
    at: float | None = None
    comparator: Comparator | None = None
    facts: Mapping[str, Facts] = field(default_factory=dict)
    reads: tuple[Call, ...] = ()
    watch: Watch = field(default_factory=Watch)

    def due(self, since: float) -> float:
        """When it is due, if the last of the events in `after` happened at `since`."""
        return since + self.delay if self.at is None else self.at

    @property
    def is_timed(self) -> bool:
        """As in Gaia2, a delay of one second sets no deadline."""
        return self.delay > 1 or self.at is not None or self.comparator is not None

    @property
    def ends_turn(self) -> bool:
        return self.tool == ANSWER


class Installed(NamedTuple):
    kind: type[App]
    state: Record


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario:
    """Never changed, so every episode and fork shares it. Making one checks it, with a `ValueError`.

    Attributes:
        rules: `gaia2` wants the oracle's very calls; `orchard` wants their effects.
        events: Put in an order where each comes after those that it depends on.
        turns: By event id: how many messages to the user come before it.
    """

    id: str
    apps: Mapping[str, Installed]
    events: Sequence[Event]
    start: float
    duration: float | None = None
    seed: int = 0
    hints: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    rules: Literal["orchard", "gaia2"] = "orchard"
    turns: dict[str, int] = field(init=False, default_factory=dict)
    places: dict[str, int] = field(init=False, default_factory=dict)
    by_id: dict[str, Event] = field(init=False, default_factory=dict)
    children: dict[str, list[Event]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for event in self.events:
            if self.by_id.setdefault(event.id, event) is not event:
                raise ValueError(f"event {event.id}: two events have this id.")
            self.children[event.id] = []
        for event in self.events:
            try:
                self._check(event)
            except ValueError as error:
                raise ValueError(f"event {event.id}: {error}") from None
            for parent in event.after:
                self.children[parent].append(event)
        object.__setattr__(self, "events", self._in_order())
        for place, event in enumerate(self.events):
            self.places[event.id] = place
            parents = (self.turns[parent] + self.by_id[parent].ends_turn for parent in event.after)
            self.turns[event.id] = max(parents, default=0)
        closers: dict[int, Event] = {}
        for event in self.events:
            if event.ends_turn and (other := closers.setdefault(self.turns[event.id], event)) is not event:
                raise ValueError(f"event {event.id}: its turn already ends with the message {other.id}.")

    @functools.cached_property
    def _toolbox(self) -> tuple[dict[str, AppTool], dict[str, AppTool]]:
        return _toolbox(tuple((name, app.kind) for name, app in self.apps.items()))  # type: ignore[arg-type]

    @property
    def tools(self) -> dict[str, AppTool]:
        return self._toolbox[0]

    @property
    def agent_tools(self) -> dict[str, AppTool]:
        return self._toolbox[1]

    @functools.cached_property
    def last_turn(self) -> int:
        return max(self.turns.values(), default=0)

    def _check(self, event: Event) -> None:
        for other in (*event.after, *references(event.arguments)):
            if other not in self.by_id and (
                other in event.after or other.rpartition(".")[0] not in self.by_id
            ):
                raise ValueError(f"there is no event {other!r}.")
        if event.kind == "stop" or (event.kind == "condition" and not event.tool):
            return
        app, _, function = event.tool.partition("__")
        if app not in self.apps:
            raise ValueError(f"there is no app {app!r}. The apps are {', '.join(self.apps)}.")
        if (tool := self.tools.get(event.tool)) is None:
            raise ValueError(f"{app} has no function {function!r}.")
        if event.kind in ("condition", "validation") and (tool.writes or event.tool == WAIT):
            raise ValueError(f"a {event.kind} must call a read, not {event.tool}.")
        if (event.kind == "oracle" and "agent" not in tool.by) or (
            event.ends_turn and event.kind != "oracle"
        ):
            raise ValueError(f"{event.tool} belongs to the {' or the '.join(tool.by)}.")
        updates = event.arguments.get("updates")
        names = {*tool.argument_names, *(updates if isinstance(updates, dict) else ())}
        if unknown := [name for name in event.facts if name not in names]:
            raise ValueError(f"it has facts for {unknown[0]!r}, which is no argument of {event.tool}.")

    def _in_order(self) -> tuple[Event, ...]:
        places = {event.id: place for place, event in enumerate(self.events)}
        waiting = {event.id: len(event.after) for event in self.events}
        ready = [places[name] for name, count in waiting.items() if not count]
        ordered = []
        while ready:
            ordered.append(event := self.events[heapq.heappop(ready)])
            for child in self.children[event.id]:
                waiting[child.id] -= 1
                if not waiting[child.id]:
                    heapq.heappush(ready, places[child.id])
        if stuck := [name for name, count in waiting.items() if count]:
            path, parent = dict[str, int](), stuck[0]
            while parent not in path:
                path[parent] = len(path)
                parent = next(each for each in self.by_id[parent].after if waiting[each])
            names = list(path)[path[parent] :]
            cycle = " → ".join([*names[:20], *["…"] * (len(names) > 20), parent])
            raise ValueError(f"event {parent}: its dependencies form a cycle: {cycle}.")
        return tuple(ordered)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@functools.lru_cache(maxsize=256)
def _toolbox(apps: tuple[tuple[str, type[App]], ...]) -> tuple[dict[str, AppTool], dict[str, AppTool]]:
    tables = [tools_in(kind, app) for app, kind in apps]  # type: ignore[arg-type]
    tools = {name: tool for table in tables for name, tool in table.items()}
    return tools, {name: tool for name, tool in tools.items() if "agent" in tool.by}


def references(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        return [
            name
            for item in (value.values() if isinstance(value, dict) else value)
            for name in references(item)
        ]
    return [match[1]] if isinstance(value, str) and (match := REFERENCE.fullmatch(value)) else []


def resolved(value: Any, results: Mapping[str, Any]) -> Any:
    """The value with `{{id}}` replaced by that event's result, and `{{id.key}}` by a part of it."""
    if isinstance(value, dict):
        return {name: resolved(item, results) for name, item in value.items()}
    if isinstance(value, list):
        return [resolved(item, results) for item in value]
    if not isinstance(value, str) or not value.startswith("{{") or not (match := REFERENCE.fullmatch(value)):
        return value
    if match[1] in results:
        return results[match[1]]
    name, _, key = match[1].rpartition(".")
    if isinstance(result := results.get(name), dict) and key in result:
        return result[key]
    raise ToolError(f"{value} refers to a result that does not exist by then.")
