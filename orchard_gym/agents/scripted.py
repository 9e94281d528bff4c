"""Agents that need no model: the ceiling, the floor, and chance."""

import random
from collections.abc import Iterable
from typing import Any

from orchard_gym.agents.protocol import FINISH
from orchard_gym.core.calls import call
from orchard_gym.core.functions import base_of, get_tools, oracle_action
from orchard_gym.core.seam import AnyEnv, Info, Observation


class Oracle:
    """Plays the task's reference solution."""

    def start(self, env: AnyEnv) -> None:
        self._env = env

    def __call__(self, obs: Observation, info: Info) -> str:
        return oracle_action(self._env)


class Script:
    """Plays fixed actions, then has the work scored. With none it is the `noop` agent."""

    def __init__(self, actions: Iterable[str] = ()) -> None:
        self._actions = actions

    def start(self, env: AnyEnv) -> None:
        self._left = iter(self._actions)

    def __call__(self, obs: Observation, info: Info) -> str:
        return next(self._left, FINISH)


class Random:
    """Calls a random tool with random arguments of the right types."""

    def start(self, env: AnyEnv) -> None:
        self._tools = [tool["function"] for tool in get_tools(env)]
        self._random = random.Random(base_of(env).np_random_seed)

    def __call__(self, obs: Observation, info: Info) -> str:
        tool = self._random.choice(self._tools)
        return call(tool["name"], **self._value(tool["parameters"], tool["parameters"].get("$defs", {})))

    def _value(self, schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
        draw = self._random
        if "$ref" in schema:
            return self._value(definitions[schema["$ref"].rpartition("/")[2]], definitions)
        if "anyOf" in schema:
            return self._value(
                draw.choice([each for each in schema["anyOf"] if each.get("type") != "null"]), definitions
            )
        if "enum" in schema or "const" in schema:
            return draw.choice(schema.get("enum") or [schema["const"]])
        match schema.get("type"):
            case "object":
                return {
                    name: self._value(each, definitions)
                    for name, each in schema.get("properties", {}).items()
                    if name in schema.get("required", ()) or draw.random() < 0.5
                }
            case "array":
                items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 0)
                return [self._value(item, definitions) for item in items]
            case "integer" | "number":
                lowest = int(schema.get("minimum", min(schema.get("maximum", 0), 0)))
                lowest = int(schema["exclusiveMinimum"]) + 1 if "exclusiveMinimum" in schema else lowest
                return draw.randint(lowest, int(schema.get("maximum", lowest + 100)))
            case "boolean":
                return draw.random() < 0.5
            case "null":
                return None
        return "".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=8))
