"""A server's stand-in within the world. It only keeps the books, so dry runs never reach the server."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from orchard_gym.core.json_calls import decode_json
from orchard_gym.core.messages import clip
from orchard_gym.core.tools import BadCall
from orchard_gym.envs.claw.app import App, AppTool, Change, Record

_METHOD = "mcp:"  # so that no tool is taken for an attribute, or for a built-in app's tool


class Unknown(dict[str, Any]):
    """The result of a call that was not really made. Each part of it is unknown too."""

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: str) -> Self:
        return self


def holds_unknown(value: Any) -> bool:
    if isinstance(value, Unknown) or not isinstance(value, list | dict):
        return isinstance(value, Unknown)
    return any(map(holds_unknown, value.values() if isinstance(value, dict) else value))


class ServerTool(AppTool):
    """`listed` is the tool as the server lists it."""

    def __init__(self, app: str, listed: Record, *, writes: bool) -> None:
        self.listed_name = listed["name"]
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", self.listed_name)  # model APIs take no dots or slashes
        self.app, self.method, self.name = app, _METHOD + plain, f"{app}__{plain}"
        self.writes, self.by, self.notice, self.level = writes, ("agent",), None, "medium"
        self.ends_episode = self.read_only = False
        self._input: Record = listed["inputSchema"]
        self._declared: Record = self._input.get("properties") or {}
        self.argument_names = tuple(self._declared)
        parameters = self._input | {"properties": self._declared}  # optional in MCP, but not for OpenAI
        about = {"name": self.name, "description": listed.get("description", ""), "parameters": parameters}
        self.schema = {"type": "function", "function": about}

    def check(self, arguments: Record) -> Record:
        others = [name for name in arguments if name not in self._declared]
        if others and not self._takes_others():
            takes = ", ".join(self._declared) or "no arguments"
            raise BadCall(f"{self.name} has no argument {others[0]!r}. It takes {takes}.")
        try:
            json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):  # these would break the connection
            raise BadCall(f"The arguments for {self.name} are not valid JSON text.") from None
        checked = dict(arguments)
        # XML calls have no types, and models quote numbers.
        for name in {problem.path[0] for problem in self._problems(arguments) if problem.path}:
            if isinstance(text := arguments[name], str):
                with contextlib.suppress(ValueError):
                    value = decode_json({"True": "true", "False": "false", "None": "null"}.get(text, text))
                    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
                    checked[name] = value
        if problems := self._problems(checked):
            told = (
                f"{'.'.join(map(str, problem.path))}: {clip(problem.message, 300)}".removeprefix(": ")
                for problem in problems[:5]
            )
            raise BadCall(f"Bad arguments for {self.name}: {'; '.join(told)}.")
        return checked

    def compared(self, arguments: Record) -> Record:
        """Every argument, given or not, so that one that only the agent sets is a difference."""
        defaults = {
            name: about.get("default") if isinstance(about, dict) else None
            for name, about in self._declared.items()
        }
        return defaults | arguments | {"the set of other arguments": sorted(arguments.keys() - defaults)}

    def _takes_others(self) -> bool:
        """Servers ignore a misspelt argument, unless they say that they want more than they name."""
        schema = self._input
        is_composed = not schema.keys().isdisjoint({"patternProperties", "allOf", "anyOf", "oneOf", "$ref"})
        return schema.get("additionalProperties", is_composed or "properties" not in schema) is not False

    def _problems(self, arguments: Record) -> list[Any]:
        if not self._input:
            return []
        import jsonschema
        import referencing

        try:
            kind = jsonschema.validators.validator_for(self._input, jsonschema.Draft202012Validator)
            # With an empty registry, a `$ref` fetches nothing.
            problems = list(kind(self._input, registry=referencing.Registry()).iter_errors(arguments))
        except Exception:  # a schema that only its server understands
            return []
        return [problem for problem in problems if not holds_unknown(problem.instance)]


class ServerApp(App):
    """`result` is what the server has just answered to the call that is being logged."""

    _listed: ClassVar[Mapping[str, ServerTool]]
    result: Any = Unknown()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if not method.startswith(_METHOD):
            raise AttributeError(method)
        return functools.partial(self._log, self._listed[f"{self.name}__{method.removeprefix(_METHOD)}"])

    def _log(self, tool: ServerTool, /, **arguments: Any) -> Any:
        if tool.writes:
            self._world.changes = [
                Change(self.name, tool.name, None, None, self._own(tool.compared(arguments)))
            ]
        return vars(self).pop("result", Unknown())


def app_with(name: str, tools: list[ServerTool]) -> type[ServerApp]:
    listed: dict[str, ServerTool] = {}
    for tool in tools:
        if (other := listed.setdefault(tool.name, tool)) is not tool:
            raise ValueError(
                f"its tools {other.listed_name} and {tool.listed_name} would have the same name."
            )
    return type(name, (ServerApp,), {"_listed": listed})
