"""Which role may call which of the env's tools, under whatever names its wrappers show them."""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import ToolWrapper
from orchard_gym.multiagent.roles import Role
from orchard_gym.wrappers.base import NAMES


class Access:
    """Tools that wrappers add, such as `ask_user`, are the lead's.

    Args:
        withheld: Tools that nobody has.
    """

    def __init__(
        self, env: ToolEnv, cast: Mapping[str, Role], inner: Iterable[ToolWrapper], withheld: Iterable[str]
    ) -> None:
        self._env, self._cast, self._withheld = env, cast, frozenset(withheld)
        true = shown = list(env._tools())
        added: list[dict[str, Any]] = []
        self.added_prompt = ""
        for wrapper in inner:
            shown = wrapper._on_tool_names(shown)
            added, self.added_prompt = wrapper._on_tools(added), wrapper._on_system_prompt(self.added_prompt)
            true = shown if wrapper._layer < NAMES else true
        self._true = dict(zip(shown, true, strict=True))
        functions = (schema["function"] for schema in added)
        self.added_arguments = {each["name"]: list(each["parameters"]["properties"]) for each in functions}

    def shown(self, true_name: str) -> str:
        return next(shown for shown, true in self._true.items() if true == true_name)

    def true(self, name: str) -> str:
        """Of a call in the running step. One that was read from plain text has its true name already."""
        return name if self._env._calls_are_implied else self._true.get(name, name)

    def may_call(self, role: str, name: str) -> bool:
        is_known = name in self._true or self._env._calls_are_implied
        return is_known and role in self._owners(self.true(name))

    def is_offered(self, role: str, name: str) -> bool:
        return role in self.owners(name)

    def owners(self, name: str) -> list[str]:
        return self._owners(self._true.get(name, name))

    def tools_of(self, role: str) -> list[str]:
        return self._by_role[role]

    def refuse_clashes(self, own: Mapping[str, Collection[str]]) -> None:
        for role, names in own.items():
            for name in names:
                if name in self._true and self.is_offered(role, name):
                    raise InputError(f"The env has a tool {name}, which the team needs. Rename the role.")

    @functools.cached_property
    def _by_role(self) -> dict[str, list[str]]:
        tools: dict[str, list[str]] = {role: [] for role in self._cast}
        for shown, true in self._true.items():
            for role in self._owners(true):
                tools[role].append(shown)
        return tools

    def _owners(self, true: str) -> list[str]:
        if true in self._withheld:
            return []
        if true not in self._env._tools() and true in self._true.values():
            return [next(iter(self._cast))]
        named = [name for name, role in self._cast.items() if role._names(true)]
        return named or [name for name, role in self._cast.items() if role.tools is None]


def refuse_unknown_tools(env: ToolEnv, roles: Iterable[Role]) -> None:
    """A pattern may fit nothing, and so may the name of an app's tool, since tasks differ in their apps."""
    for role in roles:
        for name in role.tools or ():
            if not any(mark in name for mark in ("*", "__")) and name not in env._tools():
                raise InputError(
                    f"The role {role.name} has the tool {name!r}, but there are: {', '.join(env._tools())}."
                )
