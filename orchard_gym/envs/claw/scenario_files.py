"""Scenarios in ARE's JSON format. What that lacks goes under `orchard` keys, which ARE ignores."""

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import pydantic_core
from typing_extensions import TypedDict

from orchard_gym.core import storage
from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.task_files import Row, load_taskset
from orchard_gym.core.tasks import Task, Taskset
from orchard_gym.core.tools import explain
from orchard_gym.envs.claw.app import App, Record, adapter
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.apps.calendar import Calendar, EditableCalendar
from orchard_gym.envs.claw.apps.common import Epoch, Many, Optional, Table
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import (
    REFERENCE,
    Comparator,
    Event,
    Installed,
    Kind,
    Scenario,
    Watch,
)
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.envs.claw.verifier.facts import Facts

ARE_VERSION = "are_simulation_v1"
VERSION = 1  # of the `orchard` keys

_KINDS: dict[str, Kind] = {
    "USER": "user",
    "ENV": "world",
    "AGENT": "oracle",
    "CONDITION": "condition",
    "VALIDATION": "validation",
    "STOP": "stop",
}
_CLASS_NAMES = {"oracle": "OracleEvent", "condition": "ConditionCheckEvent", "validation": "ValidationEvent"}
_ARE_TAGS = ("search", "execution", "adaptability", "time", "ambiguity")
_TURN_GATE = re.compile(r"wrapped_condition__turn_idx_(\d+)__")
_GAIA2_SECONDS, _GAIA2_SECONDS_FOR_TIME = 1800, 420
_ALWAYS = ("AgentUserInterface", "SystemApp")

Seconds = Annotated[float, pydantic.Field(ge=0, le=1e9)]


class _Argument(TypedDict):
    name: str
    value: Any
    value_type: Optional[str]


class _Action(TypedDict):
    app: Optional[str]
    function: Optional[str]
    args: Optional[list[_Argument] | dict[str, Any]]


class _Read(TypedDict):
    name: str
    arguments: Table[Any]


@pydantic.with_config(extra="forbid")
class _EventExtras(TypedDict):
    facts: Table[Facts]
    reads: Many[_Read]
    contains: Optional[str]
    never: Annotated[bool, pydantic.Field(default=False)]
    timeout: Optional[Seconds]


class _Event(TypedDict):
    event_id: str
    event_type: Literal["USER", "ENV", "AGENT", "CONDITION", "VALIDATION", "STOP"]
    dependencies: Many[str]
    event_time: Optional[Epoch]
    event_relative_time: Optional[Seconds]
    event_time_comparator: Optional[Comparator]
    action: Optional[_Action]
    orchard: Optional[Any]


class _Hint(TypedDict):
    content: str


class _Definition(TypedDict):
    scenario_id: Annotated[str, pydantic.Field(min_length=1)]
    seed: Optional[int]
    start_time: Optional[Epoch]
    duration: Optional[Seconds]
    hints: Optional[list[_Hint]]
    tags: Optional[list[str]]


class _Metadata(TypedDict):
    definition: _Definition


class _App(TypedDict):
    name: Annotated[str, pydantic.Field(pattern=r"^[A-Za-z][A-Za-z0-9]*$")]
    class_name: Optional[str]
    app_state: Optional[Any]


class _Extras(TypedDict):
    version: int
    rules: Annotated[Literal["orchard", "gaia2"], pydantic.Field(default="orchard")]
    tags: Optional[list[str]]


class _File(TypedDict):
    version: Literal["are_simulation_v1"]
    metadata: _Metadata
    apps: list[_App]
    events: list[_Event]
    orchard: Optional[_Extras]


def load_scenarios(source: str, own_apps: Mapping[str, type[App]]) -> Taskset:
    states: dict[tuple[type[App], str], Record] = {}  # Gaia2's scenarios repeat a few universes

    def to_task(row: Row) -> Task:
        fields = row.fields
        if "metadata" not in fields and isinstance(
            fields.get("data"), str
        ):  # a row of the published data set
            try:
                fields = json.loads(fields["data"])
            except ValueError as error:
                raise ValueError(f"data: not valid JSON ({error}).") from None
        scenario, digest = _scenario(adapter(_File).validate_python(fields), CLASSES | dict(own_apps), states)
        return ScenarioTask.of(Plan(scenario), digest, row.fields.get("split"))

    return load_taskset(source, to_task)


def content_digest(value: Any) -> str:
    try:
        return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()
    except pydantic_core.PydanticSerializationError as error:
        raise ValueError(f"It holds text that is not valid Unicode: {error}") from None


def _scenario(
    file: Record, classes: Mapping[str, type[App]], states: dict[tuple[type[App], str], Record]
) -> tuple[Scenario, str]:
    extras, definition = file["orchard"] or {"rules": "gaia2", "tags": None}, file["metadata"]["definition"]
    if extras.get("version", VERSION) > VERSION:
        raise ValueError(
            f"orchard.version is {extras['version']}, but this release reads {VERSION}. Upgrade it."
        )
    apps, digests = {}, []
    absent = [name for name in _ALWAYS if all(app["name"] != name for app in file["apps"])]
    for entry in [{"name": name, "class_name": name, "app_state": None} for name in absent] + file["apps"]:
        name, class_name, saved = (
            entry["name"],
            entry["class_name"] or entry["name"],
            entry["app_state"] or {},
        )
        if name in apps:
            raise ValueError(f"app {name}: two apps have this name.")
        if (kind := classes.get(class_name)) is None:
            raise ValueError(f"app {name}: there is no app class {class_name!r}. Pass your own in `apps`.")
        kind = EditableCalendar if kind is Calendar and extras["rules"] == "orchard" else kind
        digests.append((name, class_name, digest := content_digest(saved)))
        try:
            if (kind, digest) not in states:
                states[kind, digest] = kind._load(saved)
        except ValueError as error:
            problem = explain(error) if isinstance(error, pydantic.ValidationError) else error
            raise ValueError(f"app {name}: app_state: {problem}.") from None
        apps[name] = Installed(kind, states[kind, digest])
    tags = tuple(extras["tags"] or [tag.lower() for tag in definition["tags"] or ()])
    duration = definition["duration"]
    if duration is None and extras["rules"] == "gaia2":
        duration = _GAIA2_SECONDS_FOR_TIME if "time" in tags else _GAIA2_SECONDS
    scenario = Scenario(
        id=definition["scenario_id"],
        apps=apps,
        events=_behind_gates(list(map(_event, file["events"]))),
        start=definition["start_time"] or 0.0,
        duration=duration,
        seed=definition["seed"] or 0,
        hints=tuple(hint["content"] for hint in definition["hints"] or ()),
        tags=tags,
        rules=extras["rules"],
    )
    return scenario, storage.digest_of(digests, content_digest([file["events"], definition, extras]))


def _event(entry: Record) -> Event:
    action = entry["action"] or {"app": None, "function": None, "args": None}
    try:
        extras = adapter(_EventExtras).validate_python(entry["orchard"]) if entry["orchard"] else None
        arguments = action["args"] or {}
        if isinstance(arguments, list):
            arguments = {argument["name"]: _value(argument) for argument in arguments}
    except ValueError as error:
        problem = f"orchard: {explain(error)}" if isinstance(error, pydantic.ValidationError) else error
        raise ValueError(f"event {entry['event_id']}: {problem}.") from None
    is_gate = _TURN_GATE.match(action["function"] or "")
    event = Event(
        id=entry["event_id"],
        kind=_KINDS[entry["event_type"]],
        tool=f"{action['app']}__{action['function']}" if action["function"] and not is_gate else "",
        arguments={"turn": int(is_gate[1])}
        if is_gate
        else {k: v for k, v in arguments.items() if v is not None},
        after=tuple(dict.fromkeys(entry["dependencies"])),
        delay=entry["event_relative_time"] or 0.0,
        at=entry["event_time"] if entry["event_relative_time"] is None else None,
        comparator=entry["event_time_comparator"],
    )
    if extras is None:
        return event
    reads = tuple(Call(read["name"], read["arguments"]) for read in extras["reads"])
    watch = Watch(extras["contains"], extras["never"], extras["timeout"])
    return dataclasses.replace(event, facts=extras["facts"], reads=reads, watch=watch)


def _value(argument: Record) -> Any:
    """ARE writes every value as text, with its type beside it. Empty text is no value."""
    name, value, kind = argument["name"], argument["value"], argument["value_type"] or "str"
    if value == "":
        return None
    base = re.sub(r"^(typing\.)?Optional\[", "", kind).lower()
    if not isinstance(value, str) or base.startswith("str") or REFERENCE.fullmatch(value):
        return value
    try:
        return json.loads(value.lower() if base.startswith("bool") else value)
    except ValueError:
        raise ValueError(f"the argument {name} is no {kind}: {value[:60]!r}") from None


def _behind_gates(events: list[Event]) -> list[Event]:
    """ARE may save a turn as waiting on a gate. Here it waits on the message that ends the turn before."""
    gates = {
        e.id: e.arguments["turn"]
        for e in events
        if e.kind == "condition" and "turn" in e.arguments and not e.tool
    }
    turns = dict(gates)
    for _ in events if gates else ():
        turns |= {
            e.id: max((turns.get(p, 0) for p in e.after), default=0) for e in events if e.id not in gates
        }
    closers = {turns.get(event.id, 0) + 1: event.id for event in events if event.ends_turn}
    return [
        dataclasses.replace(e, after=(closers[gates[e.id]],), arguments={})
        if gates.get(e.id) in closers
        else e
        for e in events
    ]


def save_scenario(task: Task, path: str | os.PathLike[str]) -> None:
    """Save a task of `Orchard/Claw-v0` as ARE scenario JSON, which `taskset=PATH` loads."""
    if not isinstance(task, ScenarioTask):
        raise InputError(f"Task {task.id} is no Claw task. Take one from og.get_tasks.")
    Path(path).write_text(json.dumps(to_json(task._plan), indent=1) + "\n")


def to_json(plan: Plan) -> Record:
    scenario = plan.scenario
    hints = [
        {"hint_type": "TASK_HINT", "content": hint, "associated_event_id": plan.request.event_id}
        for hint in scenario.hints
    ]
    definition = {
        "scenario_id": scenario.id,
        "seed": scenario.seed,
        "start_time": scenario.start,
        "hints": hints,
    }
    definition |= {
        "duration": scenario.duration,
        "tags": [tag.title() for tag in scenario.tags if tag in _ARE_TAGS],
    }
    names = {kind: name for name, kind in reversed(CLASSES.items())}
    names |= {EditableCalendar: "Calendar"} if scenario.rules == "orchard" else {}  # the one that ARE loads
    return {
        "version": ARE_VERSION,
        "orchard": {"version": VERSION, "rules": scenario.rules, "tags": list(scenario.tags)},
        "metadata": {"definition": definition},
        "apps": [
            {"name": name, "class_name": names.get(kind, kind.__name__), "app_state": kind._save(state)}
            for name, (kind, state) in scenario.apps.items()
        ],
        "events": list(map(event_to_json, scenario.events)),
    }


def event_to_json(event: Event) -> Record:
    app, _, function = event.tool.rpartition("__")
    arguments = [
        {
            "name": name,
            "value": value if isinstance(value, str) else json.dumps(value),
            "value_type": type(value).__name__,
        }
        for name, value in event.arguments.items()
        if value is not None and value != ""
    ]
    extras = {
        "facts": {
            name: adapter(Facts).dump_python(f, mode="json", exclude_defaults=True)
            for name, f in event.facts.items()
        },
        "reads": [{"name": call.name, "arguments": call.arguments} for call in event.reads],
    }
    extras = {name: value for name, value in extras.items() if value}
    extras |= event.watch._asdict() if event.watch != Watch() else {}
    return {
        "class_name": _CLASS_NAMES.get(event.kind, "StopEvent" if event.kind == "stop" else "Event"),
        "event_type": next(name for name, kind in _KINDS.items() if kind == event.kind),
        "event_id": event.id,
        "dependencies": list(event.after),
        "event_time": event.at,
        "event_relative_time": event.delay if event.at is None else None,
        **({"event_time_comparator": event.comparator} if event.kind == "oracle" else {}),
        "action": {"action_id": event.id, "app": app, "function": function, "args": arguments}
        if app
        else None,
        **({"orchard": extras} if extras else {}),
    }
