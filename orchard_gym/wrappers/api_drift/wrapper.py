"""`ApiDrift`."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from orchard_gym.core import seam
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import ToolError
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import AnyEnv, Proceed
from orchard_gym.wrappers.api_drift import mentions, releases
from orchard_gym.wrappers.api_drift.releases import Release, Toolbox
from orchard_gym.wrappers.api_drift.renaming import VERSIONS, Style
from orchard_gym.wrappers.base import NAMES
from orchard_gym.wrappers.noise import Noise

_BACKTICKED = re.compile(r"`(\w+)(?:\([^`\n]*\))?`")
_ERROR = Result.error("").content


class ApiDrift(Noise):
    """Tools' names, descriptions and arguments' names change for each episode. See docs/wrappers.md.

    Args:
        rate: The chance for each tool, which then drifts in every kind.
        kinds: Some of `names`, `descriptions` and `arguments`; by default all.
        level: 1 changes conventions, 2 also uses synonyms, and 3 also abbreviates.
    """

    _source = "drift"
    _all_kinds = ("names", "descriptions", "arguments")
    _layer = NAMES
    _takes_steps = False

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.5, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
        self._release: Release | None = None
        # A result is data, but for what its env declares: by tool, a pattern that finds an argument's
        # name in a notice, and the tool that has the argument.
        self._notices: Mapping[str, tuple[re.Pattern[str], str]] = getattr(
            self._base, "_arguments_in_results", {}
        )

    def _suited_kinds(self) -> Collection[str]:
        env = self._base
        if type(env)._schemas is not ToolEnv._schemas:  # which is slow to ask, and offers the env's own
            offered = [schema.get("function", {}).get("name") for schema in env._schemas()]
            if offered != list(env._tools()):
                raise self._unsuited("its tools are offered in a model's own action format, which is fixed.")
        return self._all_kinds

    def _prepare(self, length: int) -> int:
        self._release = None
        return 0

    # The draw.

    def _on_opening(self, messages: list[Message]) -> None:
        if not self._dials:
            return
        toolbox, version = self._toolbox(), self._dials[0].rng.randrange(VERSIONS)
        drawn: dict[str, list[str]] = {}
        styles: dict[str, Style] = {}
        for rate, kinds, level, rng in self._dials:
            random = rng.random
            tools = [tool for tool in toolbox.arguments if random() < rate]
            for kind in kinds:
                drawn[kind] = [*drawn.get(kind, ()), *tools]
                styles[kind] = max(Style(version, level), styles.get(kind, Style(version, 1)))
        names, arguments = {}, {}
        if "names" in drawn:
            new, kept = releases.new_names(toolbox, styles["names"]), self._named(toolbox, messages)
            names = {tool: new[tool] for tool in drawn["names"] if tool not in kept}
        if "arguments" in drawn:
            renamed = releases.new_arguments(toolbox, styles["arguments"])
            arguments = {tool: renamed[tool] for tool in drawn["arguments"] if tool in renamed}
        reworded = dict.fromkeys(drawn.get("descriptions", ()), "Its description was reworded.")
        if names or arguments or reworded:
            wording = styles.get("descriptions", Style(version, 1))
            self._release = Release(toolbox, names, arguments, reworded, wording)
        self._list("names", {tool: f"It is now {name}." for tool, name in names.items()})
        self._list("descriptions", reworded)
        self._list("arguments", {tool: each.summary for tool, each in arguments.items()})

    def _list(self, kind: str, details: Mapping[str, str]) -> None:
        source = self._source
        self._injected.extend(
            [
                {"source": source, "kind": kind, "detail": detail, "tool": tool}
                for tool, detail in details.items()
            ]
        )

    def _toolbox(self) -> Toolbox:
        added: list[dict[str, Any]] = []
        for wrapper in seam.active_hooks(self._base).wrappers:
            if wrapper is self:
                break
            added = wrapper._on_tools(added)
        functions = [schema["function"] for schema in added]
        return releases.toolbox_of(
            tuple(self._base._tools().values()),
            tuple(
                (each["name"], tuple(each.get("parameters", {}).get("properties", ()))) for each in functions
            ),
        )

    def _named(self, toolbox: Toolbox, messages: list[Message]) -> set[str]:
        """The tools that the task names. Its words are data, so their names have to stay."""
        words: list[str] = []
        for text in (message["content"] for message in messages if message["role"] == "user"):
            words += _BACKTICKED.findall(text)
            for mark in self._base._talk.not_spoken:
                if hints := text.partition(mark)[2]:
                    words += [word.text for word in mentions.in_prose(hints) if word.is_code]
        return {tool for word in words for tool in toolbox.tools_called(word)}

    # What the agent is offered.

    def _on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return list(map(self._release.schema, schemas)) if self._release else schemas

    def _on_tool_names(self, names: list[str]) -> list[str]:
        return [self._release.names.get(name, name) for name in names] if self._release else names

    def _on_system_prompt(self, prompt: str) -> str:
        return self._release.prose(prompt) if self._release else prompt

    def _on_oracle_action(self, action: Call) -> Call:
        return self._release.new_call(action) if self._release else action

    # Its calls.

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if (release := self._release) is None:
            return proceed(call)
        if not self._base._calls_are_implied:
            if tool := release.old_names.get(call.name):
                call = release.old_call(call, tool)
            elif call.name in release.names or call.name not in release.toolbox.arguments:
                raise self._base._no_such_tool(call.name)
            elif call.name in release.arguments:
                call = release.old_call(call, call.name)
        try:
            result = proceed(call)
        except ToolError as error:  # from another wrapper's tool
            error.args = (release.error(str(error), call),)
            raise
        if result.is_error:
            head = _ERROR if result.content.startswith(_ERROR) else ""
            return Result(head + release.error(result.content.removeprefix(head), call), is_error=True)
        if call.name in self._notices:
            pattern, owner = self._notices[call.name]
            if renamed := release.arguments.get(owner):
                return Result(pattern.sub(lambda found: _renamed(found, renamed.new_by_old), result.content))
        return result

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        """Plain text names no tool, so the env has named the answer to it."""
        if not self._base._calls_are_implied or self._release is None:
            return messages
        names = self._release.names
        return [
            each | {"name": names[each["name"]]} if each.get("name") in names else each for each in messages
        ]


def _renamed(notice: re.Match[str], names: Mapping[str, str]) -> str:
    return f"{notice['before']}{names[notice['argument']]}"
