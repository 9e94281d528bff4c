"""ARE adds keys of its own, so unknown ones are ignored; but a slip would drop a check."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from orchard_gym.core.task_files import Row, refuse_misspelt
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.scenario_files.layout import Action, Definition, File, FileApp, FileEvent, Metadata

_ARGS = "args?|arguments?|params?|parameters?|kwargs"
_DEFINITION = {
    "start_time": "start(ing|s)?|time",
    "duration": "duration|max|limit|time(out)?",
}
_FILE = {
    **{f"metadata.definition.{field}": words for field, words in _DEFINITION.items()},
    "orchard.rules": "rules",
    "orchard": "orchard|gym",
}
_EVENT = {
    "event_time": "abs(olute)?|at|time(stamp)?",
    "event_relative_time": "rel|relat.*|delay|offset|wait|time",
    "event_time_comparator": "compar.*|cmp|operator|time",
    "dependencies": "dep(s|end.*)?|after|parents?|predecessors?|prerequisites?|requires",
    "action.args": _ARGS,
    "orchard.facts": "facts?|must|not",
    **{f"orchard.{field}": field for field in ("timing", "reads", "contains", "never", "timeout")},
    "orchard": "orchard|gym",
}


def _parts(file: Record) -> Iterator[tuple[str, Record, Any, Mapping[str, str]]]:
    at_the_top = {f"$.{field}": words for field, words in _FILE.items()}
    in_action = {"args": _ARGS} | {f"$.events[].{field}": words for field, words in _EVENT.items()}
    yield "", file, File, _FILE
    yield "metadata: ", file["metadata"], Metadata, at_the_top
    yield "metadata.definition: ", file["metadata"]["definition"], Definition, _DEFINITION | at_the_top
    for app in file["apps"]:
        yield f"app {app['name']}: ", app, FileApp, {"app_state": "app|init(ial)?|state"}
    for event in file["events"]:
        yield f"event {event['event_id']}: ", event, FileEvent, _EVENT
        yield f"event {event['event_id']}: action: ", event.get("action") or {}, Action, in_action


def refuse_stray_keys(row: Row) -> None:
    """For a row that has the layout of a `File`."""
    for place, part, kind, wordings in _parts(row.fields):
        try:
            refuse_misspelt(dataclasses.replace(row, fields=part), kind.__annotations__, wordings)
        except ValueError as error:
            raise ValueError(f"{place}{error}") from None
