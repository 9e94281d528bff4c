"""Any app's state as tables, with the records that differ from an earlier state marked."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from orchard_gym.envs.claw.clock import stamp
from orchard_gym.envs.claw.scenario import Scenario
from orchard_gym.envs.claw.world import World

States = Mapping[str, dict[str, Any]]

_TIME_NAME = re.compile(r"time|date|updated")
_NOT_SHOWN = ("name_to_id",)  # the same as `id_to_name`
_MAX_CELL = 2000


def states_of(world: World) -> States:
    """As they are now. A built-in app never changes its state in place, so that costs no copy."""
    return {name: (app := world.app(name))._own(app.state) for name in world.scenario.apps}


def first_states(scenario: Scenario) -> States:
    return {name: app.state for name, app in scenario.apps.items()}


def present(states: States, earlier: States, app: str) -> dict[str, Any]:
    """Every app's count of changes, and the tables of one: by default the first that has changed."""
    changes = {
        name: 0 if state is earlier[name] else sum(map(_changes, _tables(state, earlier[name])))
        for name, state in states.items()
        if state
    }
    if app not in changes:
        app = max(changes, key=lambda name: (name != "AgentUserInterface", bool(changes[name])), default="")
    tables = list(_tables(states[app], earlier[app])) if app else []
    for row in (row for table in tables for row in table["rows"]):
        row["record"] = _readable(row["record"], "")
    return {"apps": changes, "app": app, "tables": tables}


def _changes(table: dict[str, Any]) -> int:
    return sum(row["change"] is not None for row in table["rows"])


def _tables(state: dict[str, Any], earlier: dict[str, Any]) -> Iterator[dict[str, Any]]:
    now, then = dict(_collections(state, "")), dict(_collections(earlier, ""))
    for name in now | then:
        records, old = now.get(name, {}), then.get(name, {})
        rows = [
            {
                "record": record,
                "change": "added" if key not in old else "changed" if old[key] != record else None,
            }
            | {"fields": [field for field in record if key in old and old[key].get(field) != record[field]]}
            for key, record in records.items()
        ]
        rows += [{"record": old[key], "change": "removed", "fields": []} for key in old if key not in records]
        if rows:
            yield {"name": name, "rows": sorted(rows, key=lambda row: row["change"] is None)}


def _collections(state: dict[str, Any], prefix: str) -> Iterator[tuple[str, dict[Any, dict[str, Any]]]]:
    """Each table's records by a key that outlasts changes. Lone values make a table of settings."""
    settings = {}
    for name, value in state.items():
        if name in _NOT_SHOWN:
            continue
        if name == "folders" and isinstance(value, dict) and all(isinstance(v, dict) for v in value.values()):
            for folder, content in value.items():
                yield from (each for each in _collections(content, f"{folder} ") if "settings" not in each[0])
        elif isinstance(value, dict):
            yield f"{prefix}{name}", {key: _record(key, item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            records = [item if isinstance(item, dict) else {"value": item} for item in value]
            yield f"{prefix}{name}", {_key(record, place): record for place, record in enumerate(records)}
        else:
            settings[name] = {"name": name, "value": value}
    yield f"{prefix}settings", settings


def _record(key: str, item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"key": key, "value": item}
    return item if key in item.values() else {"key": key, **item}


def _key(record: dict[str, Any], place: int) -> object:
    own = next((value for name, value in record.items() if name == "id" or str(name).endswith("_id")), None)
    return own if isinstance(own, str) else record["value"] if isinstance(record.get("value"), str) else place


def _readable(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {str(key): _readable(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(item, name) for item in value]
    if isinstance(value, int | float) and 1e8 < value < 1e11 and _TIME_NAME.search(name):
        return stamp(value)
    return f"{value[:_MAX_CELL]}…" if isinstance(value, str) and len(value) > _MAX_CELL else value
