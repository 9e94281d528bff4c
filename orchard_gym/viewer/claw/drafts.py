"""A scenario in the making, as the page holds it, and the scenario that it stands for."""

import dataclasses
import functools
import re
import zlib
from pathlib import Path
from typing import Any, Literal

import pydantic

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.tools import explain
from orchard_gym.envs.claw.mobile.family import installed
from orchard_gym.envs.claw.mobile.taskset import universe
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Comparator, Event, Scenario
from orchard_gym.envs.claw.scenario_files import load_scenarios
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.viewer.claw import graph, wording
from orchard_gym.viewer.shelf import SCENARIOS, NotFound, Shelf

ALWAYS = ("AgentUserInterface", "SystemApp")


class Read(pydantic.BaseModel):
    name: str
    arguments: dict[str, Any] = {}


class DraftEvent(pydantic.BaseModel):
    """`facts` are as in a scenario file, but a fact may be in plain words."""

    id: str = ""
    kind: Literal["user", "world", "oracle"]
    tool: str
    arguments: dict[str, Any] = {}
    after: list[str] = []
    delay: float = pydantic.Field(0, ge=0, le=1e9)
    at: float | None = None
    comparator: Comparator | None = None
    facts: dict[str, dict[str, Any]] = {}
    reads: list[Read] = []


class Draft(pydantic.BaseModel):
    """`universe` is a built-in one's number, or the name of a saved scenario whose apps it takes."""

    id: str = ""
    universe: int | str
    left_out: list[str] = []  # apps
    tags: list[str] = []
    events: list[DraftEvent] = []


def file_name(scenario_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}(/[\w.-]{1,40})?", scenario_id, re.ASCII):
        raise InputError("Give the scenario an id of letters, digits and dashes, such as lunch/1.")
    return f"{scenario_id.replace('/', '-')}.json"


def saved(shelf: Shelf, name: str) -> Scenario:
    file = shelf.inside(SCENARIOS, name)
    if file.suffix != ".json" or not file.is_file():
        raise NotFound(f"There is no scenario {name}.")
    return _load(file, file.stat().st_mtime_ns)


@functools.lru_cache(maxsize=4)
def _load(file: Path, modified: int) -> Scenario:
    tasks = load_scenarios(str(file), {})
    if len(tasks) != 1 or not isinstance(task := tasks[0], ScenarioTask):
        raise InputError(f"{file.name} holds {len(tasks)} scenarios, and the editor takes one.")
    return task._plan.scenario


def draft_of(scenario: Scenario, name: str) -> Draft:
    if other := [event for event in scenario.events if event.kind not in ("user", "world", "oracle")]:
        raise InputError(f"{name} has a {other[0].kind} event, which the editor would lose. Edit its file.")
    events = [
        DraftEvent(
            **graph.describe(event), reads=[Read(name=c.name, arguments=c.arguments) for c in event.reads]
        )
        for event in scenario.events
    ]
    return Draft(id=scenario.id, universe=name, tags=list(scenario.tags), events=events)


def base_of(shelf: Shelf, draft: Draft) -> Scenario:
    """All its apps, before any event."""
    if isinstance(draft.universe, str):
        return dataclasses.replace(saved(shelf, draft.universe), events=[])
    made, _ = universe(draft.universe)
    seed = zlib.crc32(str(draft.universe).encode()) >> 1
    return Scenario(id="", apps=installed(made.states), events=[], start=made.now, seed=seed)


def scenario_of(shelf: Shelf, draft: Draft) -> Scenario:
    base = base_of(shelf, draft)
    apps = {name: app for name, app in base.apps.items() if name in ALWAYS or name not in draft.left_out}
    requests = [str(event.arguments.get("content", "")) for event in draft.events if event.tool == REQUEST]
    events = [_event(event, requests, base.start) for event in draft.events]
    try:
        scenario = dataclasses.replace(base, id=draft.id, apps=apps, events=events, tags=tuple(draft.tags))
        return dataclasses.replace(scenario, events=[_after_its_turn(event, scenario) for event in events])
    except ValueError as error:
        raise InputError(str(error)[:1].upper() + str(error)[1:]) from None


def _event(event: DraftEvent, requests: list[str], now: float) -> Event:
    texts = wording.with_updates(event.arguments)
    try:
        facts = {
            name: wording.facts_from(written, [*requests, str(texts.get(name, ""))], now)
            for name, written in event.facts.items()
        }
    except pydantic.ValidationError as error:
        raise InputError(f"Event {event.id}: {explain(error)}.") from None
    plain = event.model_dump(exclude={"after", "facts", "reads"})
    reads = tuple(Call(read.name, read.arguments) for read in event.reads)
    return Event(**plain, after=tuple(dict.fromkeys(event.after)), facts=facts, reads=reads)


def _after_its_turn(event: Event, scenario: Scenario) -> Event:
    """The message that ends a turn follows all the turn's actions, also those that were added later."""
    if event.tool != ANSWER:
        return event
    turn = scenario.turns[event.id]
    own = [each.id for each in scenario.events if each.kind == "oracle" and scenario.turns[each.id] == turn]
    last = [
        name
        for name in own
        if name != event.id and not any(child.id in own for child in scenario.children[name])
    ]
    return dataclasses.replace(event, after=tuple(dict.fromkeys([*event.after, *last])))
