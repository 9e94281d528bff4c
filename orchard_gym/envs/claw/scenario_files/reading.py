"""Load scenario files: all of a file, or an error that names the place."""

import dataclasses
import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Any

import pydantic
import pydantic_core

from orchard_gym.core import storage
from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.core.json_calls import STORED_DECODER, unique_keys
from orchard_gym.core.task_files import Row, load_taskset
from orchard_gym.core.tasks import Task, Taskset
from orchard_gym.core.tools import explain
from orchard_gym.envs.claw.app import App, AppTool, Record, adapter
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.apps.calendar import Calendar, EditableCalendar
from orchard_gym.envs.claw.mounts.scenarios import check_references, stand_ins
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import REFERENCE, Event, Installed, Scenario, Watch, references
from orchard_gym.envs.claw.scenario_files.layout import KINDS, VERSION, EventExtras, File
from orchard_gym.envs.claw.scenario_files.stray_keys import refuse_stray_keys
from orchard_gym.envs.claw.task import ScenarioTask

MAX_EVENTS = 10_000
MAX_WATCHES = 200  # conditions and validations: each that is open is looked at after every event

_TURN_GATE = re.compile(r"wrapped_condition__turn_idx_(\d+)__")
_GAIA2_SECONDS, _GAIA2_SECONDS_FOR_TIME = 1800, 420
_ALWAYS = ("AgentUserInterface", "SystemApp")


def load_scenarios(source: str, own_apps: Mapping[str, type[App]], servers: Collection[str] = ()) -> Taskset:
    states: dict[tuple[type[App], str], Record] = {}  # Gaia2's scenarios repeat a few universes

    def to_task(row: Row) -> Task:
        scenario, digest = _scenario(_file(row), CLASSES | dict(own_apps), states, servers)
        _check_calls(scenario)
        if servers:
            check_references(scenario)
        return ScenarioTask.of(Plan(scenario), digest, row.fields.get("split"))

    return load_taskset(source, to_task)


def content_digest(value: Any) -> str:
    try:
        return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()
    except pydantic_core.PydanticSerializationError as error:
        raise ValueError(f"It holds text that is not valid Unicode: {error}") from None


def _file(row: Row) -> Record:
    fields = row.fields
    if "metadata" not in fields and "data" in fields:  # a row of the published data set
        try:
            data = fields["data"]
            fields = STORED_DECODER.decode(data.removeprefix("\ufeff")) if isinstance(data, str) else data
        except ValueError as error:
            raise ValueError(f"data: not valid JSON ({error}).") from None
        if not isinstance(fields, dict):
            raise ValueError("data: must be a scenario, as a JSON object.")
    # First, since a newer file may differ in any way.
    version = extras.get("version") if isinstance(extras := fields.get("orchard"), dict) else None
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"orchard.version is {version}, but this release reads {VERSION}. Upgrade orchard-gym."
        )
    if isinstance(events := fields.get("events"), list) and len(events) > MAX_EVENTS:
        raise ValueError(f"events: there are {len(events):,}, and the limit is {MAX_EVENTS:,}.")
    file: Record = adapter(File).validate_python(fields)
    refuse_stray_keys(dataclasses.replace(row, fields=fields))
    return file


def _scenario(
    file: Record,
    classes: Mapping[str, type[App]],
    states: dict[tuple[type[App], str], Record],
    servers: Collection[str],
) -> tuple[Scenario, str]:
    extras, definition = file["orchard"] or {"rules": "gaia2", "tags": None}, file["metadata"]["definition"]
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
    events = _without_gates(list(map(_event, file["events"])))
    if (watches := sum(e.kind in ("condition", "validation") for e in events)) > MAX_WATCHES:
        raise ValueError(
            f"events: {watches:,} are conditions or validations, and the limit is {MAX_WATCHES}."
        )
    scenario = Scenario(
        id=definition["scenario_id"],
        apps=apps | stand_ins([name for name in servers if name not in apps], events),
        events=events,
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
        extras = adapter(EventExtras).validate_python(entry["orchard"]) if entry["orchard"] else None
        arguments = action["args"] or {}
        if isinstance(arguments, list):
            arguments = unique_keys([(argument["name"], _value(argument)) for argument in arguments])
    except ValueError as error:
        problem = f"orchard: {explain(error)}" if isinstance(error, pydantic.ValidationError) else error
        raise ValueError(f"event {entry['event_id']}: {problem}.") from None
    entry = entry | (extras["timing"] or {}) if extras else entry
    is_gate = _TURN_GATE.match(action["function"] or "")
    event = Event(
        id=entry["event_id"],
        kind=KINDS[entry["event_type"]],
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
    arguments = event.arguments | extras["arguments"]
    return dataclasses.replace(event, arguments=arguments, facts=extras["facts"], reads=reads, watch=watch)


def _value(argument: Record) -> Any:
    """ARE writes every value as text, with its type beside it. Empty text is no value."""
    name, value, kind = argument["name"], argument["value"], argument["value_type"] or "str"
    if value == "":
        return None
    base = re.sub(r"^(typing\.)?Optional\[", "", kind).lower()
    if not isinstance(value, str) or base.startswith("str") or REFERENCE.fullmatch(value):
        return value
    try:
        return STORED_DECODER.decode(value.lower() if base.startswith("bool") else value)
    except ValueError as error:
        raise ValueError(f"the argument {name} is no {kind}: {value[:60]!r} ({error})") from None


def _turns_behind(gates: dict[str, int], events: list[Event]) -> dict[str, int]:
    """By event id: the latest gate's turn that it waits for, however indirectly."""
    children: dict[str, list[str]] = {}
    for event in events:
        for parent in event.after:
            children.setdefault(parent, []).append(event.id)
    turns: dict[str, int] = {}
    for gate in sorted(gates, key=gates.__getitem__, reverse=True):
        reached = [gate]
        while reached:
            if (name := reached.pop()) not in turns:
                turns[name] = gates[gate]
                reached += children.get(name, ())
    return turns


def _without_gates(events: list[Event]) -> list[Event]:
    """ARE may save a turn as waiting on a gate. Here it waits on the message that ends the turn before."""
    gates = {e.id: e.arguments["turn"] for e in events if not e.tool and type(e.arguments.get("turn")) is int}
    if not gates:
        return events
    events = [event for event in events if event.id not in gates]
    turns = _turns_behind(gates, events)
    closers = {turns.get(event.id, 0) + 1: event.id for event in events if event.ends_turn}
    for gate, turn in gates.items():
        if turn not in closers:
            raise ValueError(f"event {gate}: no message to the user ends the turn before this gate.")
    instead = {gate: closers[turn] for gate, turn in gates.items()}
    return [
        dataclasses.replace(e, after=tuple(dict.fromkeys(instead.get(parent, parent) for parent in e.after)))
        for e in events
    ]


def _check_calls(scenario: Scenario) -> None:
    """The oracle's play misses some: reads, conditions, and events that only another play sets off."""
    for event in scenario.events:
        try:
            if event.tool and event.kind != "stop":
                _check_arguments(scenario.tools[event.tool], event.arguments)
            for call in event.reads:
                if (tool := scenario.agent_tools.get(call.name)) is None:
                    raise ToolError(f"orchard.reads: the agent has no tool {call.name!r}.")
                _check_arguments(tool, call.arguments)
        except ToolError as error:
            raise ValueError(f"event {event.id}: {error}") from None


def _check_arguments(tool: AppTool, arguments: Record) -> None:
    # A reference has no type until it is resolved.
    if not references(arguments) or arguments.keys() - tool.argument_names:
        tool.check(arguments)
