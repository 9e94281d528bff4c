"""Read tool calls out of a model's raw output.

The text is scanned once, left to right, so that a tag inside a JSON string or a fence stays text.
"""

import json
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.calls import Call

UNREADABLE = "unreadable"  # stands in for the name of a call that has none

_THINK = "think|thinking|reasoning"
_TOKEN = re.compile(
    rf"<(?P<think>{_THINK})>|(?P<think_end></(?:{_THINK})>)|(?P<tag><tool_call>)"
    r"|^[ \t]*(?P<fence>`{3,})[ \t]*(?P<language>[^`\s]*)[^`\n]*\n",
    re.MULTILINE,
)
_BARE_THINK_END = re.compile(r"</think>[ \t\r]*$", re.MULTILINE)
_TAG_END = re.compile(rf"</tool_call>|(?=<tool_call>)|(?=</(?:{_THINK})>)|\Z")
_BROKEN_TAG_END = re.compile(rf"</tool_call>|(?=</(?:{_THINK})>)")
_SPACE = re.compile(r"\s*")
_FUNCTION = re.compile(r"\s*<function=([^<>\n]{1,200})>")
_PARAMETER = re.compile(r"\s*<parameter=([^<>\n]{1,200})>\n?")
_PARAMETER_END = re.compile(
    r"(?P<closed>\n?</parameter>)(?=\s*(?:<parameter=|</function>))|\n<parameter=|</function>\s*</tool_call>"
)
_FUNCTION_END = re.compile(r"\s*</function>")
_STARTS_LIKE_CALL = re.compile(
    r"""\s*(?:\[\s*)?\{\s*["']?(?:name|arguments|tool_calls|function|role|content|id|type)["']?\s*:"""
)
_SHELL_LANGUAGES = {"bash", "sh", "shell"}


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


# Not strict: models often put real line breaks inside strings.
_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)


@dataclass(slots=True)
class Action:
    """What an action holds once its thinking is stripped."""

    calls: list[Call] = field(default_factory=list)
    shell_blocks: list[str | None] = field(default_factory=list)  # None: the fence never closed
    text: str = ""


def parse_action(action: str, tool_names: Container[str] = ()) -> Action:
    """Split an action into calls and text. Never raises: what is broken becomes a `Call.problem`."""
    whole = _parse_whole(action, tool_names)
    if whole is not None:
        return whole
    parsed = _Scanner(action, tool_names).scan()
    if parsed.calls:
        return parsed
    whole = _parse_whole(parsed.text, tool_names)
    if whole is not None:
        return whole
    if broken := _broken_json_call(parsed.text):
        return Action(calls=[broken])
    return parsed


def decode_json(text: str) -> Any:
    """Like `json.loads`, but every kind of failure is a `ValueError`."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parse_whole(text: str, tool_names: Container[str]) -> Action | None:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = decode_json(text)
    except ValueError:
        return None
    if isinstance(value, dict) and (value.get("role") == "assistant" or "tool_calls" in value):
        return _parse_message(value, tool_names)
    calls = _calls_in(value, tool_names)
    return Action(calls=calls) if calls else Action(text=text.strip())


def _parse_message(message: dict[str, Any], tool_names: Container[str]) -> Action:
    if entries := message.get("tool_calls"):
        return Action(calls=[_to_call(entry) for entry in _as_list(entries)])
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return parse_action(content, tool_names) if isinstance(content, str) else Action()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _calls_in(value: Any, tool_names: Container[str]) -> list[Call]:
    """The calls in untagged JSON, or none where it is only data, such as a table for the user."""

    def is_call(entry: Any) -> bool:
        if not isinstance(entry, dict):
            return False
        name = entry.get("name")
        return (
            isinstance(entry.get("function"), dict)
            or "arguments" in entry
            or (isinstance(name, str) and (name in tool_names or "parameters" in entry))
        )

    entries = _as_list(value)
    return [_to_call(entry) for entry in entries] if any(map(is_call, entries)) else []


def _to_call(entry: Any) -> Call:
    if not isinstance(entry, dict):
        return Call(UNREADABLE, problem='A call must be an object with "name" and "arguments".')
    call_id = None
    if isinstance(entry.get("function"), dict):
        call_id = entry["id"] if isinstance(entry.get("id"), str) else None
        entry = entry["function"]
    name = entry.get("name")
    if not isinstance(name, str) or not name:
        return Call(UNREADABLE, id=call_id, problem='The call has no "name".')
    arguments = entry.get("arguments", entry.get("parameters"))
    if arguments is None and entry.keys() - {"name", "arguments", "parameters", "id", "type"}:
        return Call(name, id=call_id, problem='The arguments must be inside "arguments".')
    if isinstance(arguments, str):
        try:
            arguments = decode_json(arguments) if arguments.strip() else None
        except ValueError as error:
            return Call(name, id=call_id, problem=f"The arguments are not valid JSON: {error}.")
    if arguments is not None and not isinstance(arguments, dict):
        return Call(name, id=call_id, problem='"arguments" must be an object.')
    return Call(name, arguments or {}, id=call_id)


def _broken_json_call(text: str) -> Call | None:
    if _STARTS_LIKE_CALL.match(text):
        try:
            decode_json(text)
        except ValueError as error:
            return Call(UNREADABLE, problem=f"The call is not valid JSON: {error}.")
    return None


class _Scanner:
    """Finds thinking, `<tool_call>` tags and top-level fences."""

    def __init__(self, source: str, tool_names: Container[str]) -> None:
        self.source = source
        self.tool_names = tool_names
        self.position = 0
        self.has_thought = False
        self._forget()

    def _forget(self) -> None:
        self.tagged: list[Call] = []
        self.fenced: list[Call] = []
        self.shell_blocks: list[str | None] = []
        self.text: list[str] = []

    def scan(self) -> Action:
        while token := _TOKEN.search(self.source, self.position):
            self.text.append(self.source[self.position : token.start()])
            self.position = token.end()
            if token["think"]:
                end = self.source.find(closing := f"</{token['think']}>", self.position)
                self.position = len(self.source) if end < 0 else end + len(closing)
                self.has_thought = True
            elif token["think_end"]:
                # The chat template opened the tag, so everything up to here was thinking.
                self._forget()
                self.has_thought = True
            elif token["tag"]:
                self._read_tag()
            else:
                self._read_fence(token)
            if (token["think"] or token["think_end"]) and self._rest_is_json():
                break
        self.text.append(self.source[self.position :])
        return Action(self.tagged or self.fenced, self.shell_blocks, "".join(self.text).strip())

    def _rest_is_json(self) -> bool:
        """Whether a bare JSON call follows the thinking; tags in its strings must not be read."""
        if self.tagged or not _STARTS_LIKE_CALL.match(self.source, self.position):
            return False
        if any(map(str.strip, self.text)):
            return False
        return _broken_json_call(self.source[self.position :]) is None

    def _read_tag(self) -> None:
        start = self.position
        try:
            calls = self._read_xml() if _FUNCTION.match(self.source, start) else self._read_json()
            self._skip_space()
            end = _TAG_END.match(self.source, self.position)
            if end is None:
                raise ValueError("</tool_call> must follow it")
        except (ValueError, RecursionError) as error:
            calls = [Call(UNREADABLE, problem=f"The call in <tool_call> cannot be read: {error}.")]
            # Resuming sooner could run text that was meant as one of the broken call's arguments.
            end = _BROKEN_TAG_END.search(self.source, start)
        self.position = end.end() if end else len(self.source)
        self.tagged += calls

    def _skip_space(self) -> None:
        if space := _SPACE.match(self.source, self.position):
            self.position = space.end()

    def _read_json(self) -> list[Call]:
        self._skip_space()
        value, self.position = _DECODER.raw_decode(self.source, self.position)
        return [_to_call(entry) for entry in _as_list(value) or [None]]

    def _read_xml(self) -> list[Call]:
        calls = []
        while function := _FUNCTION.match(self.source, self.position):
            self.position = function.end()
            arguments = {}
            while parameter := _PARAMETER.match(self.source, self.position):
                end = _PARAMETER_END.search(self.source, parameter.end())
                if end is None or not end["closed"]:
                    raise ValueError(f"<parameter={parameter[1]}> is not closed")
                arguments[parameter[1].strip()] = self.source[parameter.end() : end.start()]
                self.position = end.end()
            end = _FUNCTION_END.match(self.source, self.position)
            if end is None:
                raise ValueError(f"<function={function[1]}> is not closed")
            self.position = end.end()
            calls.append(Call(function[1].strip(), arguments))
        return calls

    def _read_fence(self, opening: re.Match[str]) -> None:
        start = self.position
        closing = re.compile(rf"^[ \t]*{opening['fence']}`*[ \t\r]*$", re.MULTILINE).search(
            self.source, start
        )
        body = self.source[start : closing.start() if closing else None]
        if not self.has_thought and "<think>" not in body and (end := _BARE_THINK_END.search(body)):
            self.position = start + end.start()  # a fence left open while thinking
            return
        self.position = closing.end() if closing else len(self.source)
        self.text.append(self.source[opening.start() : self.position])
        language = opening["language"].lower()
        if language in _SHELL_LANGUAGES:
            self.shell_blocks.append(body.removesuffix("\n").removesuffix("\r") if closing else None)
        elif language == "json":
            if whole := _parse_whole(body, self.tool_names):
                self.fenced += whole.calls
            elif broken := _broken_json_call(body):
                self.fenced.append(broken)
