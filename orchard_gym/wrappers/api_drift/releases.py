"""One episode's version of an env's tools: its names, its schemas and its texts."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import BadCall, Tool
from orchard_gym.wrappers.api_drift import mentions, renaming, rewording
from orchard_gym.wrappers.api_drift.mentions import Word
from orchard_gym.wrappers.api_drift.renaming import RenamedArguments, Style

Signature = tuple[str, tuple[str, ...]]

_DATA_KEYS = frozenset({"default", "const", "enum", "examples"})
_FIELD = re.compile(r"(?:^|(?<=; ))\w+(?=[.:])")
# How `Tool.check` and the env name the tool that was called.
_OWN_NAME = re.compile(
    r"(?:(?P<fields>Bad arguments for )|The arguments for |(?=\S+ (?:failed with|has no argument) ))"
    r"(?P<name>[^\s:]+)"
)


class Toolbox:
    """What does not depend on the seed."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.arguments = dict(signatures)
        self.taken = frozenset(self.arguments).union(*self.arguments.values())
        self.gists = {renaming.gist_of(name): name for name in self.arguments}
        self.by_function: dict[str, list[str]] = {}  # texts often leave the app out
        for name in self.arguments:
            self.by_function.setdefault(renaming.split_app(name)[1], []).append(name)

    def tools_called(self, word: str, near: str = "") -> Sequence[str]:
        """Those that the word may mean, in a text about the tool `near`."""
        if word in self.arguments:
            return (word,)
        sibling = f"{renaming.split_app(near)[0]}__{word}"
        return (sibling,) if sibling in self.arguments else self.by_function.get(word, ())


@functools.lru_cache(maxsize=256)
def toolbox_of(tools: tuple[Tool, ...], added: tuple[Signature, ...]) -> Toolbox:
    return Toolbox([*((tool.name, tool.argument_names) for tool in tools), *added])


@functools.lru_cache(maxsize=1024)
def new_names(toolbox: Toolbox, style: Style) -> Mapping[str, str]:
    return renaming.tool_names(toolbox.arguments, toolbox.taken, toolbox.gists, style)


@functools.lru_cache(maxsize=1024)
def new_arguments(toolbox: Toolbox, style: Style) -> Mapping[str, RenamedArguments]:
    return {
        tool: renaming.argument_names(arguments, toolbox.taken, style)
        for tool, arguments in toolbox.arguments.items()
        if arguments
    }


@dataclass
class Release:
    """It holds only what drifted, by the tools' old names, and never changes."""

    toolbox: Toolbox
    names: Mapping[str, str]
    arguments: Mapping[str, RenamedArguments]
    reworded: Collection[str]
    wording: Style
    old_names: Mapping[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.old_names = dict(zip(self.names.values(), self.names, strict=True))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    # Calls.

    def new_call(self, call: Call) -> Call:
        renamed = self._arguments_of(call.name)
        arguments = {renamed.get(name, name): value for name, value in call.arguments.items()}
        return Call(self.names.get(call.name, call.name), arguments, call.id)

    def old_call(self, call: Call, tool: str) -> Call:
        if (renamed := self.arguments.get(tool)) is None:
            return Call(tool, call.arguments, call.id)
        old = renamed.old_by_new
        try:
            return Call(tool, {old[name]: value for name, value in call.arguments.items()}, call.id)
        except KeyError as unknown:
            raise BadCall(f"{call.name} has no argument {unknown}. It takes {', '.join(old)}.") from None

    def _arguments_of(self, tool: str) -> Mapping[str, str]:
        return self.arguments[tool].new_by_old if tool in self.arguments else {}

    # Texts.

    def prose(self, text: str, tool: str = "") -> str:
        """A text that holds no data, and is about this tool, if any."""
        return self._rewritten(text, mentions.in_prose(text), tool)

    def error(self, text: str, call: Call) -> str:
        """What went wrong with a call, which is in the old names."""
        found = _OWN_NAME.match(text)
        if not found or found["name"] != call.name:
            return self._rewritten(text, mentions.in_error(text, call.arguments), call.name)
        rest, renamed = text[found.end() :], self._arguments_of(call.name)
        if found["fields"]:
            problems = self._rewritten(rest[2:], mentions.in_error(rest[2:], call.arguments), call.name)
            rest = rest[:2] + _FIELD.sub(lambda name: renamed.get(name[0], name[0]), problems)
        return text[: found.start("name")] + self.names.get(call.name, call.name) + rest

    def _rewritten(self, text: str, words: Sequence[Word], tool: str) -> str:
        if not words:
            return text
        own = self.toolbox.arguments.get(tool, ())
        lists_arguments = any(word.is_code and word.text in own for word in words)
        named = {
            word: self.toolbox.tools_called(word.text, tool) for word in words if word.as_tool or word.is_code
        }
        for word in reversed(words):
            is_argument = word.as_argument or word.is_code or (word.is_choice and lists_arguments)
            if word.text in own and (is_argument or (word.as_tool and not named[word])):
                new = self._arguments_of(tool).get(word.text, word.text)
            elif meant := named.get(word):
                if self.names.keys().isdisjoint(meant):
                    continue
                new = " or ".join(self.names.get(name, name) for name in meant)
            elif (
                word.as_argument or word.is_code
            ):  # of a tool that the text names; otherwise it may be a result's field
                owners = (self._arguments_of(name) for names in named.values() for name in names)
                new = next((each[word.text] for each in owners if word.text in each), word.text)
            else:
                continue
            text = text[: word.start] + new + text[word.start + len(word.text) :]
        return text

    # Schemas.

    def schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        function = dict(schema["function"])
        tool = function["name"]
        renamed, is_reworded = self._arguments_of(tool), tool in self.reworded
        function["name"] = self.names.get(tool, tool)
        text = self.prose(function.get("description", ""), tool)
        if is_reworded:
            text = rewording.description(text, function["name"], self.wording)
        function["description"] = text
        if "parameters" in function:
            parameters = function["parameters"] = dict(function["parameters"])
            properties = {}
            for name, parameter in parameters.get("properties", {}).items():
                if "description" in parameter:
                    text = self.prose(parameter["description"], tool)
                    text = rewording.rephrased(text, self.wording) if is_reworded else text
                    parameter = parameter | {"description": text}
                properties[renamed.get(name, name)] = parameter
            parameters["properties"] = properties
            if "required" in parameters:
                parameters["required"] = [renamed.get(name, name) for name in parameters["required"]]
            if "$defs" in parameters:
                parameters["$defs"] = self._nested(parameters["$defs"])
        return schema | {"function": function}

    def _nested(self, part: Any) -> Any:
        """The types inside an argument keep their keys, but their descriptions may name a tool."""
        if isinstance(part, list):
            return [self._nested(item) for item in part]
        if not isinstance(part, dict):
            return part
        part = {key: item if key in _DATA_KEYS else self._nested(item) for key, item in part.items()}
        if isinstance(text := part.get("description"), str):
            part["description"] = self.prose(text)
        return part
