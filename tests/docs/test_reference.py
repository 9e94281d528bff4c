"""docs/reference.md and the env pages, against the source."""

import ast
import dataclasses
import inspect
import re

import gymnasium as gym
import pytest
import typer

import orchard_gym as og
from orchard_gym.cli import app
from orchard_gym.sandboxes.kubernetes.settings import Settings
from tests.helpers import ROOT

PUBLIC_MODULES = [
    "orchard_gym",
    "orchard_gym.wrappers",
    "orchard_gym.multiagent",
    "orchard_gym.training",
    "orchard_gym.training.trl",
    "orchard_gym_verifiers",
    "orchard_gym.envs.claw",
    "orchard_gym.sandboxes",
    "orchard_gym.traces.branches",
]
# The package sets these for its own processes.
INTERNAL_VARIABLES = {"ORCHARD_AGENT", "ORCHARD_ORDER", "ORCHARD_PYTEST_ADDOPTS", "ORCHARD_PYTHONPATH"}
GYMNASIUMS_HEADINGS = [
    "Description",
    "Action Space",
    "Observation Space",
    "Rewards",
    "Starting State",
    "Episode End",
    "Information",
    "Arguments",
    "Version History",
]


def sections_of(page):
    parts = re.split(r"(?m)^## (.*)$", (ROOT / "docs" / page).read_text())
    return {title.strip("`"): text for title, text in zip(parts[1::2], parts[2::2], strict=True)}


def listed(title, page="reference.md"):
    """The names in the first column of a section's tables."""
    cells = re.findall(r"(?m)^\| (`[^|]*) \|", sections_of(page)[title])
    return sorted(re.findall(r"`([^`]+)`", " ".join(cells)))


def public_names(module):
    """Read and not imported, since some modules need an extra."""
    path = ROOT / module.replace(".", "/")
    body = ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()).body
    for node in body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    return [node.name for node in body if not getattr(node, "name", "_").startswith("_")]


def commands_of(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands_of(command))
        else:
            yield name


def test_the_modules_are_the_public_ones():
    assert [title for title in sections_of("reference.md") if title.startswith("orchard")] == PUBLIC_MODULES


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_a_modules_names_are_listed(module):
    assert listed(module) == sorted(public_names(module))


def test_the_env_ids_are_listed():
    ours = [name for name, spec in gym.registry.items() if str(spec.entry_point).startswith("orchard_gym.")]
    assert listed("Env ids") == sorted(ours)


def test_the_commands_are_listed():
    assert listed("Commands") == sorted(commands_of(typer.main.get_command(app)))


def test_the_variables_are_listed():
    source = "".join(file.read_text() for file in (ROOT / "orchard_gym").rglob("*.py"))
    used = set(re.findall(r"\bORCHARD_\w*[A-Z]\b", source))
    used |= {f"ORCHARD_K8S_{field.name.upper()}" for field in dataclasses.fields(Settings)}
    assert listed("Environment variables") == sorted(used - INTERNAL_VARIABLES)


def arguments_of(kind):
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def test_the_shared_arguments_are_listed():
    assert listed("Arguments", "core.md") == sorted(arguments_of(og.ToolEnv))


@pytest.mark.parametrize("name", ["SWE", "GUI", "Claw"])
def test_an_envs_page_has_gymnasiums_headings_and_its_own_arguments(name):
    page = f"{name.lower()}.md"
    assert list(sections_of(page)) == GYMNASIUMS_HEADINGS
    kind = gym.envs.registration.load_env_creator(gym.spec(f"Orchard/{name}-v0").entry_point)
    assert listed("Arguments", page) == sorted(arguments_of(kind) | {"taskset", "max_steps"})
