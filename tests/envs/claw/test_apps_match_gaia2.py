"""Our tools against the inventory of ARE's, and against real oracle actions."""

import ast
import inspect
import json

import pytest

from orchard_gym.envs.claw.app import tools_in
from orchard_gym.envs.claw.apps import CLASSES
from tests.helpers import read_rows

OWNERS = {"agent": "agent", "env": "world", "user": "user"}


@pytest.fixture
def inventory(outside_data):
    return json.loads((outside_data / "gaia2" / "tool-inventory.json").read_text())


@pytest.fixture
def tools(inventory):
    tables = [tools_in(CLASSES[app["class_name"]], name) for name, app in inventory.items()]
    return {name: tool for table in tables for name, tool in table.items()}


def test_names_arguments_defaults_flags_and_owners(inventory, tools):
    theirs = {}
    for name, app in inventory.items():
        for section, owner in OWNERS.items():
            for tool in app[section]:
                arguments = [
                    (each["name"], ast.literal_eval(each["default"]) if each.get("default") else ...)
                    for each in tool["args"]
                    if each["name"] != "kwargs"
                ]
                entry = {"arguments": arguments, "writes": bool(tool["write"]), "by": set()}
                theirs.setdefault(f"{name}__{tool['name']}", entry)["by"].add(owner)
    ours = {
        name: {
            "arguments": [
                (each.name, ... if each.default is each.empty else each.default)
                for each in list(inspect.signature(tool.function).parameters.values())[1:]
            ],
            "writes": tool.writes,
            "by": set(tool.by),
        }
        for name, tool in tools.items()
    }
    del ours["AgentUserInterface__report_progress"]
    assert sum("agent" in tool["by"] for tool in theirs.values()) == 105
    assert ours == theirs


def test_every_real_oracle_action_fits_our_schemas(outside_data, tools):
    rows = read_rows(outside_data / "gaia2" / "tasks-and-oracle-actions.jsonl")
    actions = [action for row in rows for action in row["data"]["oracle"]]
    assert len(actions) > 1000
    for action in actions:
        tool = tools[f"{action['app']}__{action['function']}"]
        given = {name: value for name, value in action["args"].items() if value != ""}  # ARE's null
        checked = tool.check(given)
        assert tool.writes and "agent" in tool.by
        assert all(
            checked[name] == text
            or checked[name] == json.loads(text.replace("True", "true").replace("False", "false"))
            for name, text in given.items()
        )
