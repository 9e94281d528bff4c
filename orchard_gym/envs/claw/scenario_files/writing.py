"""Save a task's scenario."""

import json
import os
from pathlib import Path

from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import Task
from orchard_gym.envs.claw.app import Record, adapter
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.apps.calendar import EditableCalendar
from orchard_gym.envs.claw.mounts.app import ServerApp
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import Event, Watch
from orchard_gym.envs.claw.scenario_files.are_graph import fitted_for_are
from orchard_gym.envs.claw.scenario_files.layout import ARE_VERSION, KINDS, VERSION
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.envs.claw.verifier.facts import Facts

_CLASS_NAMES = {"oracle": "OracleEvent", "condition": "ConditionCheckEvent", "validation": "ValidationEvent"}
_ARE_TAGS = ("search", "execution", "adaptability", "time", "ambiguity")


def save_scenario(task: Task, path: str | os.PathLike[str]) -> None:
    """Save a task of `Orchard/Claw-v0` as ARE scenario JSON, which `taskset=PATH` loads."""
    if not isinstance(task, ScenarioTask):
        raise InputError(f"Task {task.id} is no Claw task. Take one from og.get_tasks.")
    if type(task._plan) is not Plan:
        raise InputError(f"Task {task.id} is scored by its database, which a scenario file cannot say.")
    Path(path).write_text(json.dumps(_file(task._plan), indent=1) + "\n")


def _file(plan: Plan) -> Record:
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
    fitted = fitted_for_are(plan)
    return {
        "version": ARE_VERSION,
        "orchard": {"version": VERSION, "rules": scenario.rules, "tags": list(scenario.tags)},
        "metadata": {"definition": definition},
        "apps": [
            {"name": name, "class_name": names.get(kind, kind.__name__), "app_state": kind._save(state)}
            for name, (kind, state) in scenario.apps.items()
            if not issubclass(kind, ServerApp)
        ],
        "events": [_event(event, fitted[event.id]) for event in scenario.events],
    }


def _timing(event: Event) -> Record:
    return {
        "dependencies": list(event.after),
        "event_time": event.at,
        "event_relative_time": event.delay if event.at is None else None,
        **({"event_time_comparator": event.comparator} if event.kind == "oracle" else {}),
    }


def _event(event: Event, for_are: Event) -> Record:
    app, _, function = event.tool.partition("__")
    arguments = [
        {
            "name": name,
            "value": value if isinstance(value, str) else json.dumps(value),
            "value_type": "list" if isinstance(value, tuple) else type(value).__name__,
        }
        for name, value in for_are.arguments.items()
        if value is not None and value != ""
    ]
    extras = {
        "timing": _timing(event) if _timing(for_are) != _timing(event) else None,
        "arguments": {
            name: value
            for name, value in event.arguments.items()
            if value in (None, "") or value != for_are.arguments[name]
        },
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
        "event_type": next(name for name, kind in KINDS.items() if kind == event.kind),
        "event_id": event.id,
        **_timing(for_are),
        "action": {"action_id": event.id, "app": app, "function": function, "args": arguments}
        if app
        else None,
        **({"orchard": extras} if extras else {}),
    }
