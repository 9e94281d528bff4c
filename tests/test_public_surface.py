"""What users may rely on, against `public_surface.txt`. A line that is there can never be taken out.

To add to it on purpose, run `python -m tests.test_public_surface`, which needs the `trl` extra.
"""

import ast
import enum
import functools
import importlib
import inspect
import json
import os
import pkgutil
import re
import textwrap
from pathlib import Path

import gymnasium as gym
import pydantic
import pytest
import typer
from starlette.routing import WebSocketRoute

import orchard_gym
from orchard_gym.cli import app
from orchard_gym.core.loading import load_object, name_of
from orchard_gym.sandboxes.service.app import make_app
from orchard_gym.sandboxes.service.held_fleet import HeldFleet

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
PACKAGE = os.path.dirname(orchard_gym.__file__)
MODULES = [
    "orchard_gym",
    "orchard_gym.wrappers",
    "orchard_gym.multiagent",
    "orchard_gym.training",
    "orchard_gym.sandboxes",
    "orchard_gym.traces.branches",
    "orchard_gym.envs.claw",
]
TRL = "orchard_gym.training.trl"
# Users get these from us and never make one, so only their members count.
RETURNED = [
    "core.tasks:TaskView",
    "multiagent.seat:Seat",
    "multiagent.view:View",
    "multiagent.zoo:TurnTaking",
    "rollouts.async_env:AsyncEnv",
    "rollouts.collecting:Collector",
    "rollouts.vector.env:VectorEnv",
    "traces.format:ModelRequest",
    "traces.format:Node",
    "traces.format:Seen",
    "traces.format:Step",
]
# Gymnasium's and PettingZoo's names, though their base classes do not declare them.
CONVENTIONS = {"autoreset_mode", "render_mode"}


def is_ours(value):
    return value.__module__.partition(".")[0] == "orchard_gym"


def shown(value):
    """The same on every Python, and in every release of a library."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    text = repr(value)
    return "..." if text.startswith("<") else text


class Default(str):
    __repr__ = str.__str__


def signature(function, *, is_method=False):
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Default(shown(each.default)),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters[is_method:]))


def own_names(kind):
    """Those of the class's body, and those that its methods set on `self`."""
    methods = [each for each in vars(kind).values() if inspect.isfunction(each)]
    written = [each for each in methods if each.__code__.co_filename.startswith(PACKAGE)]
    set_on_self = {
        node.attr
        for method in written
        for node in ast.walk(ast.parse("if True:\n" + textwrap.indent(inspect.getsource(method), " ")))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node.value) == "self"
    }
    return {*vars(kind), *inspect.get_annotations(kind), *set_on_self}


def members(kind, title):
    names = {name for base in kind.__mro__ if is_ours(base) for name in own_names(base)} - CONVENTIONS
    for base in (base for base in kind.__mro__ if not is_ours(base)):
        names -= {*vars(base), *inspect.get_annotations(base)}
    for name in sorted(name for name in names if not name.startswith("_")):
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, classmethod | staticmethod):
            yield f"{title}.{name}{signature(getattr(kind, name))}"
        else:
            yield f"{title}.{name}{signature(member, is_method=True) if inspect.isfunction(member) else ''}"


def constructor(kind):
    if issubclass(kind, pydantic.BaseModel):
        fields = [
            name if field.is_required() else f"{name}={shown(field.get_default(call_default_factory=True))}"
            for name, field in kind.model_fields.items()
        ]
        return f"(*, {', '.join(fields)})"
    owner = next(base for base in kind.__mro__ if "__init__" in vars(base))
    is_protocol = vars(kind).get("_is_protocol")
    return signature(kind.__init__, is_method=True) if is_ours(owner) and not is_protocol else ""


def described(value, title):
    if not inspect.isclass(value):
        return [title + (signature(value) if callable(value) else "")]
    known = (base for base in value.__mro__[1:] if not is_ours(base) or base.__name__ in orchard_gym.__all__)
    caught_as = f", caught as {next(known).__name__}" if issubclass(value, Exception) else ""
    return [f"{title}{constructor(value)}{caught_as}", *members(value, title)]


def module_lines(name):
    module = importlib.import_module(name)
    return [line for each in sorted(module.__all__) for line in described(getattr(module, each), each)]


def returned_lines():
    kinds = [load_object(f"orchard_gym.{name}") for name in RETURNED]
    return [line for kind in kinds for line in members(kind, kind.__name__)]


def env_lines():
    specs = [spec for _, spec in sorted(gym.registry.items()) if spec.namespace == "Orchard"]
    lines = [f"{spec.id} is {spec.entry_point}" for spec in specs]
    for entry_point in dict.fromkeys(spec.entry_point for spec in specs):
        lines += described(load_object(entry_point), entry_point.partition(":")[2])
    return lines


def stored_path_lines():
    """Traces and specs name these classes, and their arguments."""
    wrappers = importlib.import_module("orchard_gym.wrappers")
    teams = importlib.import_module("orchard_gym.multiagent.teams")
    table = load_object("orchard_gym.multiagent.table:Table")
    built_in = {
        kind
        for module in pkgutil.iter_modules(teams.__path__, f"{teams.__name__}.")
        for kind in vars(importlib.import_module(module.name)).values()
        if inspect.isclass(kind) and issubclass(kind, table)
    }
    return [
        *(name_of(getattr(wrappers, name)) for name in sorted(wrappers.__all__)),
        *sorted(name_of(kind) + constructor(kind) for kind in built_in),
    ]


def command_lines(command, title):
    yield title
    for each in command.params:
        names = "/".join([*each.opts, *each.secondary_opts])
        names = each.name.upper() if each.param_type_name == "argument" else names
        has_default = not each.required and each.default not in (None, (), []) and each.default is not False
        yield f"{title} {names}" + " (required)" * each.required + f" = {shown(each.default)}" * has_default
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from command_lines(inner, f"{title} {name}")


def fields_of(schema):
    required = schema.get("required", ())
    for name, field in schema["properties"].items():
        yield name + (" (required)" if name in required else "") + default_of(field)


def default_of(field):
    return f" = {json.dumps(field['default'])}" if field.get("default") not in (None, [], {}) else ""


def service_lines():
    """Clients in any language rely on the routes, and on the names in requests and responses."""
    service = make_app(HeldFleet("local", None, 1), ["key"], idle_seconds=1)._app
    api = service.openapi()

    def fields_in(message):
        names = re.findall(r"#/components/schemas/(\w+)", json.dumps(message))
        return [field for name in names for field in fields_of(api["components"]["schemas"][name])]

    lines = [f"WEBSOCKET {route.path}" for route in service.routes if isinstance(route, WebSocketRoute)]
    for path, operations in sorted(api["paths"].items()):
        for method, operation in sorted(operations.items()):
            lines.append(title := f"{method.upper()} {path}")
            for each in (each for each in operation.get("parameters", ()) if each["in"] != "path"):
                required = " (required)" * each.get("required", False)
                lines.append(f"{title} {each['in']} {each['name']}{required}{default_of(each['schema'])}")
            lines += [f"{title} body {field}" for field in fields_in(operation.get("requestBody"))]
            if given := [field.split()[0] for field in fields_in(operation["responses"]["200"])]:
                lines.append(f"{title} gives {', '.join(given)}")
    return lines


SECTIONS = {
    **{name: functools.partial(module_lines, name) for name in (*MODULES, TRL)},
    "returned objects": returned_lines,
    "envs": env_lines,
    "stored class paths": stored_path_lines,
    "command line": lambda: list(command_lines(typer.main.get_command(app), "orchard-gym")),
    "sandbox service": service_lines,
}


def each_of(names):
    return [pytest.param(name, marks=[pytest.mark.torch] * (name == TRL)) for name in names]


@pytest.mark.parametrize("section", each_of(SECTIONS))
def test_the_surface_is_the_snapshots(section):
    blocks = [block.splitlines() for block in SNAPSHOT.read_text().split("\n\n")]
    pinned = {title.strip("[]"): lines for title, *lines in blocks}
    assert list(pinned) == list(SECTIONS)
    lines = SECTIONS[section]()
    assert [line for line in pinned[section] if line not in lines] == [], "Changed or gone. Users rely on it."
    assert [line for line in lines if line not in pinned[section]] == [], f"New, and for good. {__doc__}"


@pytest.mark.parametrize("name", each_of([name for name in (*MODULES, TRL) if not name.endswith("branches")]))
def test_a_package_offers_only_what_it_lists(name):
    package = importlib.import_module(name)
    offered = {each for each, value in vars(package).items() if not inspect.ismodule(value)}
    assert {each for each in offered if not each.startswith("_")} <= set(package.__all__)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join("\n".join([f"[{name}]", *lines(), ""]) for name, lines in SECTIONS.items()))
