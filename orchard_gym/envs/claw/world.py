"""A running scenario: its apps, its virtual clock, and the log of all that has happened."""

import bisect
import contextlib
import copy
import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from orchard_gym.core.errors import FROM_USERS_CODE, Fault, ToolError, describe, unwrapped
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import ToolWrapper
from orchard_gym.core.tools import to_text
from orchard_gym.envs.claw.app import App, AppTool, Change, Level, Record
from orchard_gym.envs.claw.clock import stamp
from orchard_gym.envs.claw.scenario import Event, Scenario, resolved

A = TypeVar("A", bound=App)

_RANKS = {"low": 0, "medium": 1, "high": 2}


class Entry(NamedTuple):
    """One call or event in the log. `actor` is `agent`, or the kind of the event."""

    place: int
    time: float
    actor: str
    tool: str
    arguments: Record
    event_id: str = ""
    result: Any = None  # kept for writes only
    error: str = ""
    changes: tuple[Change, ...] = ()


class World:
    """Args:
        plays_oracle: Whether oracle events happen by themselves, as the others do.

    Attributes:
        done: By event id: the entry that it happened at. For an oracle event, that is the agent's.
        news: What the agent has yet to be told.
        timers: The running step's wrappers that act at a time, which they count from `began`.
        held_up: For how many seconds noise has held the agent up since it last had nothing to do.
        ending: Why the world has stopped, if it has. `failure` says why it cannot be a success.
    """

    def __init__(self, scenario: Scenario, level: Level = "medium", *, plays_oracle: bool = False) -> None:
        self.scenario = scenario
        self.now = self.began = scenario.start
        self.timers: Sequence[ToolWrapper] = ()
        self.log: list[Entry] = []
        self.done: dict[str, Entry] = {}
        self.results: dict[str, Any] = {}
        self.news: list[Message] = []
        self.changes: list[Change] = []  # of the running call
        self.minted: list[str] = []  # the ids that the agent's or the oracle's calls made
        self.is_waiting = False
        self.held_up = 0.0
        self.ending = ""
        self.failure = ""
        self._rank = _RANKS[level]
        self._plays_oracle = plays_oracle
        self._end = math.inf if scenario.duration is None or plays_oracle else self.now + scenario.duration
        self._apps: dict[str, App] = {}
        self._queue: list[tuple[float, int, str]] = []
        self._watched: dict[str, float] = {}  # conditions and validations, with their deadlines
        self._maker, self._made = "", 0  # the running event, and how many ids it has made
        self._alarms: list[tuple[float, str]] = []
        self._read_alarms()
        for event in scenario.events:
            if not event.after:
                self._schedule(event)

    def app(self, name: str) -> App:
        if name not in self._apps:
            kind, state = self.scenario.apps[name]
            self._apps[name] = kind(name, state, self)
        return self._apps[name]

    def first_app(self, kind: type[A]) -> A | None:
        names = (name for name, app in self.scenario.apps.items() if issubclass(app.kind, kind))
        return next(map(self.app, names), None)  # type: ignore[return-value]

    def new_id(self) -> str:
        """An event's ids depend on nothing but the event, so they are the same whatever the agent did."""
        self._made += 1
        source = f"{self._maker} {self._made}" if self._maker else f"{self._plays_oracle} {len(self.minted)}"
        new = hashlib.blake2b(
            f"{self.scenario.seed} {source}".encode(errors="replace"), digest_size=6
        ).hexdigest()
        if not self._maker:
            self.minted.append(new)
        return new

    def call(self, tool: AppTool, arguments: Record, actor: str = "agent", event_id: str = "") -> Any:
        """Run a tool and log it. A write that fails changes nothing."""
        app = self._apps.get(tool.app) or self.app(tool.app)
        if not tool.writes:
            try:
                result = getattr(app, tool.method)(**arguments)
            except ToolError as error:
                self.log.append(
                    Entry(len(self.log), self.now, actor, tool.name, arguments, event_id, None, str(error))
                )
                raise
            self.log.append(Entry(len(self.log), self.now, actor, tool.name, arguments, event_id))
            return result
        states = {name: other.state for name, other in self._apps.items()}
        states[tool.app] = app._own(app.state)
        self.changes = []
        given = app._own(arguments)  # a user's app may keep and change them, and its result too
        if not app._notes_changes:
            self.changes.append(Change(tool.app, tool.name, None, None, given))
        try:
            result = getattr(app, tool.method)(**arguments)
        except FROM_USERS_CODE as error:
            self._apps = {name: self._apps[name] for name in states}
            for name, state in states.items():
                self._apps[name].state = state
            self.log.append(
                Entry(len(self.log), self.now, actor, tool.name, arguments, event_id, None, str(error) or "?")
            )
            raise
        kept, changes = app._own(result), (*self.changes,)
        self.log.append(Entry(len(self.log), self.now, actor, tool.name, given, event_id, kept, "", changes))
        if type(app)._alarms is not App._alarms:
            self._read_alarms()
        return result

    def advance(self, seconds: float, *, until_news: bool = False) -> None:
        """Let time pass, and with it all that is due."""
        target, heard = min(self.now + seconds, self._end), len(self.news)
        self._look()
        while not self.ending:
            due, timer = self.next_due(), None
            for other in self.timers:
                if self.began + other._due < due:
                    due, timer = self.began + other._due, other
            if due > target or due == math.inf:
                break
            self.now = max(self.now, due)
            if timer:
                if timer._on_due():
                    target = self.now
                    break
            elif self._alarms and self._alarms[0][0] == due:
                self._notify(self._alarms.pop(0)[1])
            elif self._queue and self._queue[0][0] == due:
                self._happen(self.scenario.by_id[self._queue.pop(0)[2]])
            self._look()
            if until_news and len(self.news) > heard:
                target = self.now
        if not self.ending and target != math.inf:
            self.now = target
            self.ending = "The scenario's time ran out." if target >= self._end else ""

    def wait(self, seconds: float) -> None:
        """As a tool. What arrived earlier in the step has not been seen yet, so it ends the wait at once."""
        if not self.news:
            self.is_waiting, self.held_up = True, 0 if seconds else self.held_up
            try:
                self.advance(seconds, until_news=True)
            finally:
                self.is_waiting = False

    def next_due(self) -> float:
        due = self._queue[0][0] if self._queue else math.inf
        if self._alarms or self._watched:
            return min(due, self._alarms[0][0] if self._alarms else due, *self._watched.values())
        return due

    def next_event(self, turn: int) -> float:
        """When the next of a turn's events is due, or now if none is."""
        return next((time for time, _, name in self._queue if self.scenario.turns[name] == turn), self.now)

    def complete(self, event_id: str, entry: Entry, result: Any) -> None:
        """Note that an event has happened, and schedule those that waited for it."""
        if event_id not in self.done:
            self.done[event_id], self.results[event_id] = entry, result
            for child in self.scenario.children[event_id]:
                # The last first, or an event that waits for thousands would go through them each time.
                if child.after[-1] in self.done and all(parent in self.done for parent in child.after):
                    self._schedule(child)

    def notice_of(self, entry: Entry) -> str:
        """What the agent is told of an event, if anything."""
        tool = self.scenario.tools[entry.tool]
        if entry.error or entry.actor == "oracle" or not tool.notice or not self.announces(tool):
            return ""
        return f"{tool.app}: {tool.notice.format_map(entry.arguments | {'result': entry.result})}"

    def announces(self, tool: AppTool) -> bool:
        return bool(tool.notice) and _RANKS[tool.level] <= self._rank

    @contextlib.contextmanager
    def unscripted(self, name: str) -> Iterator[None]:
        """For an event that the scenario does not hold. Its ids come from its name, and shift no others."""
        self._maker, self._made = name, 0
        try:
            yield
        finally:
            self._maker = ""

    def happen_unscripted(self, tool: str, arguments: Record) -> Any:
        """One call of such an event, told as the scenario's own are."""
        result = self.call(self.scenario.tools[tool], arguments, "world", self._maker)
        if notice := self.notice_of(self.log[-1]):
            self._notify(notice)
        return result

    def settle(self) -> None:
        """Decide the validations that are still open, so that ending early dodges none."""
        for event in self.scenario.events:
            if event.kind == "validation" and event.id not in self.done and not self.failure:
                is_open = event.id in self._watched or not event.watch.never
                self._validate(event, holds=not is_open or self._holds(event) != event.watch.never)

    def _schedule(self, event: Event) -> None:
        if event.kind != "oracle" or self._plays_oracle:
            since = max((self.done[parent].time for parent in event.after), default=self.scenario.start)
            due = event.due(since)
            bisect.insort(self._queue, (max(due, self.now), self.scenario.places[event.id], event.id))

    def _happen(self, event: Event) -> None:
        if event.kind in ("condition", "validation"):
            self._watched[event.id] = self.now + (
                math.inf if event.watch.timeout is None else event.watch.timeout
            )
            return None
        if event.kind == "stop":
            self.ending = "The scenario stopped."
            return self._mark(event)
        tool = self.scenario.tools[event.tool]
        self._maker, self._made = "" if event.kind == "oracle" else event.id, 0
        try:
            arguments = tool.check(resolved(event.arguments, self.results))
            result = self.call(tool, arguments, event.kind, event.id)
        except FROM_USERS_CODE as raised:
            if isinstance(error := unwrapped(raised), Fault):
                raise error from error.__cause__
            # The agent may have removed what the event is about. That is its doing, and the world goes on.
            return self._mark(event, str(error) if isinstance(error, ToolError) else describe(error))
        finally:
            self._maker = ""
        if notice := self.notice_of(self.log[-1]):
            self._notify(notice)
        return self.complete(
            event.id, self.log[-1], self.log[-1].result if tool.writes else copy.deepcopy(result)
        )

    def _mark(self, event: Event, error: str = "") -> None:
        if not self.log or self.log[-1].event_id != event.id:
            self.log.append(
                Entry(len(self.log), self.now, event.kind, event.tool, event.arguments, event.id, None, error)
            )
        self.complete(event.id, self.log[-1], None)

    def _look(self) -> None:
        for event_id, deadline in list(self._watched.items()) if self._watched else ():
            event = self.scenario.by_id[event_id]
            if (is_true := self._holds(event)) or self.now >= deadline:
                del self._watched[event_id]
                if event.kind == "validation":
                    self._validate(event, holds=is_true != event.watch.never)
                elif is_true != event.watch.never:
                    self._mark(event)

    def _validate(self, event: Event, *, holds: bool) -> None:
        self._mark(event)
        if not holds:
            self.ending = self.failure = f"The validation {event.id} failed."

    def _holds(self, event: Event) -> bool:
        if not event.tool:
            return True
        tool = self.scenario.tools[event.tool]
        try:
            # On a copy, since a read may mark an email as read or use up a quota. It needs no history.
            app = self._copy({}, log=[], done={}, results={}, news=[], _queue=[]).app(tool.app)
            result = getattr(app, tool.method)(**tool.check(resolved(event.arguments, self.results)))
        except FROM_USERS_CODE as raised:
            if isinstance(error := unwrapped(raised), Fault):
                raise error from error.__cause__
            if self._plays_oracle and not isinstance(error, ToolError):
                raise ValueError(f"event {event.id}: {describe(error)}") from error
            return False
        if event.watch.contains is not None:
            return event.watch.contains.lower() in to_text(result).lower()
        return bool(result.get("total", result) if isinstance(result, dict) else result)

    def _notify(self, text: str) -> None:
        self.news.append({"role": "notification", "content": f"[{stamp(self.now)}] {text}"})

    def _read_alarms(self) -> None:
        names = [name for name, app in self.scenario.apps.items() if app.kind._alarms is not App._alarms]
        alarms = ((time, f"{name}: {text}") for name in names for time, text in self.app(name)._alarms())
        self._alarms = sorted(alarm for alarm in alarms if alarm[0] > self.now)

    def _copy(self, memo: dict[int, Any], **instead: Any) -> "World":
        twin = memo[id(self)] = object.__new__(World)
        # What the lists and tables hold is never changed in place.
        fields = vars(self) | instead
        vars(twin).update({k: v.copy() if isinstance(v, list | dict) else v for k, v in fields.items()})
        twin.news = [dict(message) for message in twin.news]
        twin._apps = {name: copy.deepcopy(app, memo) for name, app in self._apps.items()}
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "World":
        return self._copy(memo)
