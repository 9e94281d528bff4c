"""A call, built one choice at a time: the tool, then for each argument a field and a value.

Every choice moves forward, so a call takes a bounded number of them.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from orchard_gym.core.calls import call
from orchard_gym.wrappers.numeric.parameters import Parameter, Signature, names_an_id
from orchard_gym.wrappers.numeric.sight import Sight
from orchard_gym.wrappers.numeric.values import Shown

# No tool has this name, so the env answers with an error and counts a step. Empty text could end a turn.
IDLE = call("(no choice)")
_LISTED = "listed commands"
_UNNAMED = ("user's values", "user's words", "result", _LISTED)


class Choice(NamedTuple):
    """One line of a menu.

    Attributes:
        kind: `tool`, `action`, `parameter`, `field`, `value`, `element`, `skip`, `run` or `more`.
        label: For people, and for features.
        subject: The `Signature`, action, `Parameter`, field name, `Shown` or element.
    """

    kind: str
    label: str
    subject: Any = None


@dataclass(frozen=True)
class Draft:
    """A call so far.

    Attributes:
        asked: The parameters to fill now, the current one first.
        optional: Those that may still be added.
        arguments: Each with the choice that gave it.
        skipped: How many choices were on earlier pages of this menu.
    """

    tool: str | None = None
    asked: tuple[Parameter, ...] = ()
    optional: tuple[Parameter, ...] = ()
    arguments: tuple[tuple[Parameter, Choice], ...] = ()
    field: str | None = None
    skipped: int = 0


def mark_of(choice: Choice) -> object:
    """What a value or element is known by when it comes again. An element's id does not last."""
    return choice.label if choice.kind == "element" else str(choice.subject.value)


class Menus:
    """The menus of one episode.

    Attributes:
        choices: The menu that is open. It is never empty.
    """

    def __init__(self, tools: Sequence[Signature], commands: Sequence[str], size: int, sight: Sight) -> None:
        self._tools, self._size, self._sight = tools, size, sight
        self._actions = [each for each in commands if _is_call(each)]
        self._commands = {each: Shown(_LISTED, each) for each in commands if not _is_call(each)}
        self._has_shell = any(each.is_command for tool in tools for each in tool.asked + tool.optional)
        self.begin()

    def begin(self) -> None:
        """Drop the draft, and offer the tools."""
        self.draft = Draft()
        self.choices = self._page()

    def choose(self, index: int) -> str | None:
        """The action, if this choice completes one. Menus of one choice are passed over."""
        while True:
            choice = self.choices[index]
            if choice.kind == "action":
                return str(choice.subject)
            if choice.kind == "run":
                return self._written()
            self.draft = self._after(choice)
            self.choices, index = self._page(), 0
            if len(self.choices) > 1:
                return None

    def _after(self, choice: Choice) -> Draft:
        draft = replace(self.draft, skipped=0)
        match choice.kind:
            case "more":
                return replace(draft, skipped=self.draft.skipped + self._size - 1)
            case "tool":
                return Draft(choice.subject.name, choice.subject.asked, choice.subject.optional)
            case "parameter":
                later = draft.optional[draft.optional.index(choice.subject) + 1 :]
                return replace(draft, asked=(choice.subject,), optional=later)
            case "field":
                return replace(draft, field=choice.subject)
            case "skip":
                return replace(draft, asked=draft.asked[1:])
        arguments = (*draft.arguments, (draft.asked[0], choice))
        return replace(draft, asked=draft.asked[1:], arguments=arguments, field=None)

    def _written(self) -> str:
        assert self.draft.tool is not None
        arguments = {}
        for parameter, choice in self.draft.arguments:
            value = choice.subject["id"] if choice.kind == "element" else choice.subject.value
            arguments[parameter.name] = [value] if parameter.is_list else value
            self._sight.used[self.draft.tool, mark_of(choice)] += 1
        return call(self.draft.tool, **arguments)

    def _page(self) -> list[Choice]:
        rest = self._menu()[self.draft.skipped :]
        return rest if len(rest) <= self._size else [*rest[: self._size - 1], Choice("more", "more choices")]

    def _menu(self) -> list[Choice]:
        draft = self.draft
        if draft.tool is None:
            tools = [Choice("tool", tool.name, tool) for tool in self._tools if self._can_call(tool)]
            actions = [Choice("action", each, each) for each in self._actions]
            return tools + actions or [Choice("action", "nothing", IDLE)]
        if not draft.asked:
            fillable = filter(self._can_fill, draft.optional)
            return [Choice("run", "run"), *(Choice("parameter", each.name, each) for each in fillable)]
        parameter = draft.asked[0]
        if parameter.is_element:
            elements = [
                Choice("element", f"{each['role']} {_quoted(each['name'])}", each)
                for each in self._sight.elements
            ]
            return elements if parameter.required else [*elements, Choice("skip", "leave out")]
        if parameter.fixed:
            return [Choice("value", _quoted(each), Shown("schema", each)) for each in parameter.fixed]
        if draft.field is None:
            return [Choice("field", f"from {field}", field) for field in self._fields(parameter)]
        fitting = _fitting(parameter, self._sources(parameter)[draft.field].values())
        distinct = {each.value: each for each in fitting}  # 3 and "3" may have become one
        return [Choice("value", _quoted(value), each) for value, each in distinct.items()]

    def _can_call(self, tool: Signature) -> bool:
        return all(self._can_fill(each) for each in tool.asked if each.required)

    def _can_fill(self, parameter: Parameter) -> bool:
        if parameter.is_element:
            return bool(self._sight.elements)
        return bool(parameter.fixed) or next(self._fields(parameter), None) is not None

    def _fields(self, parameter: Parameter) -> Iterator[str]:
        sources = self._sources(parameter) if parameter.kinds else {}
        takes_only_ids = parameter.is_id and any(map(names_an_id, sources))
        for field, group in sources.items():
            if takes_only_ids and field not in _UNNAMED and not names_an_id(field):
                continue
            if any(_fitting(parameter, group.values())):
                yield field

    def _sources(self, parameter: Parameter) -> Mapping[str, Mapping[Any, Shown]]:
        shown: Mapping[str, Mapping[Any, Shown]] = self._sight.shown
        if parameter.is_command and self._commands:
            return {_LISTED: self._commands}
        if self._commands and not self._has_shell:
            return {_LISTED: self._commands, **shown}
        return shown


def _fitting(parameter: Parameter, group: Iterable[Shown]) -> Iterator[Shown]:
    for each in group:
        if (value := parameter.fit(each.value)) is not None:
            yield each if value is each.value else each._replace(value=value)


def _is_call(command: str) -> bool:
    try:
        parsed = json.loads(command)
    except (ValueError, RecursionError):
        return False
    return isinstance(parsed, dict) and "name" in parsed


_quoted = json.JSONEncoder(ensure_ascii=False).encode
