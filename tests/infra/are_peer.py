"""Runs on ARE's own interpreter: `are_peer.py JOBS.json RESULTS.json`.

A job has the `path` of a scenario, and `calls` to make on its apps; without those, it may `play` the oracle.
"""

import dataclasses
import json
import logging
import sys
import traceback
from pathlib import Path

from are.simulation.data_handler.importer import JsonScenarioImporter
from are.simulation.environment import Environment, EnvironmentConfig


def load(path):
    scenario = JsonScenarioImporter().import_from_json_to_benchmark(Path(path).read_text())[0]
    scenario.initialize()
    config = EnvironmentConfig(oracle_mode=True, queue_based_loop=True, start_time=scenario.start_time)
    return scenario, Environment(config)


def plain(value):
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.decode() if isinstance(value, bytes) else getattr(value, "value", str(value))


def frozen(value):
    return json.loads(json.dumps(value, default=plain))


def make_calls(job):
    """`{{label}}` as an argument stands for the result of that call."""
    scenario, env = load(job["path"])
    env.register_apps(scenario.apps)
    files = scenario.get_app("Files")
    for path, text in job["files"].items():  # ARE's format has no file contents
        with files.open(path, "w") as file:
            file.write(text)
    results, errors = {}, {}
    for label, tool, arguments in job["calls"]:
        app, function = tool.split("__")
        arguments = {
            name: results[value[2:-2]] if str(value).startswith("{{") else value
            for name, value in arguments.items()
        }
        try:
            result = getattr(scenario.get_app(app), function)(**arguments)
            results[label] = result.close() if function == "open" else frozen(result)
        except Exception as error:
            errors[label] = repr(error)
    states = {app.name: frozen(app.get_state()) for app in scenario.apps}
    root = Path(files.tmpdir)
    states["Files"] = {
        "files": {f"/{p.relative_to(root)}": p.read_text() if p.is_file() else None for p in root.rglob("*")}
    }
    return {"results": results, "errors": errors, "states": states}


def play_oracle(job):
    scenario, env = load(job["path"])
    found = {"apps": [app.name for app in scenario.apps], "events": [e.event_id for e in scenario.events]}
    if not job["play"]:
        return found
    scenario.duration = None  # or ARE stops after 1,000 s
    env.run(scenario)
    env.stop()
    log = env.event_log.list_view()
    errors = {event.event_id: str(event.metadata.exception) for event in log if event.failed()}
    return found | {"ran": [event.event_id for event in log], "errors": errors}


def run(job):
    try:
        return make_calls(job) if "calls" in job else play_oracle(job)
    except Exception:
        return {"crash": traceback.format_exc(limit=-2)}


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    jobs = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps({name: run(job) for name, job in jobs.items()}))
