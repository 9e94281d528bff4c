"""Read tool calls out of a model's raw output.

The text is scanned once, left to right, so that a tag inside a JSON string or a fence stays text.
Where a piece could be thinking or a broken call's argument, it is not run.
"""

import functools
import json
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core import json_calls
from orchard_gym.core.calls import Call
from orchard_gym.core.json_calls import CALL_START, DECODER, UNREADABLE

_THINK = "think|thinking|reasoning"
_TOKEN = re.compile(
    rf"""(?P<quote>[`'"])</?(?:{_THINK}|tool_call)>(?P=quote)(?!``)"""
    rf"|<(?P<think>{_THINK})>|(?P<think_end></(?:{_THINK})>)|(?P<tag><tool_call>)|(?P<json>{CALL_START})"
    r"|(?:^|(?<=</think>)|(?<=</thinking>)|(?<=</reasoning>))"
    r"[ \t]*+(?P<fence>`{3,}+)[ \t]*+(?P<language>[^`<\s]*+)[^`<\n]*+\n",
    re.MULTILINE,
)
_THINK_TAG = re.compile(rf"<(?P<closing>/?)(?:{_THINK})>")
_LINE_EDGE_THINK_END = re.compile(rf"^</(?:{_THINK})>|</(?:{_THINK})>[ \t\r]*+$", re.MULTILINE)
_TAG_END = re.compile(rf"\s*+(?:</tool_call>|(?=<tool_call>)|(?=</(?:{_THINK})>)|\Z)")
_SPACE = re.compile(r"\s*")
_FUNCTION = re.compile(r"\s*+<function=([^<>\n]{1,200})>")
_PARAMETER = re.compile(r"\s*+<parameter=([^<>\n]{1,200})>\n?")
_PARAMETER_END = re.compile(
    r"(?P<closed>\n?</parameter>)(?=\s*+(?:<parameter=|</function>))|<parameter=|</function>\s*+</tool_call>"
)
_FUNCTION_END = re.compile(r"\s*+</function>")
_IN_FENCE = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+)[ \t\r]*+(?P<language>[^`<\n]*+)$"
    r"""|(?<!<)<<-?[ \t]*+['"\\]?(?P<heredoc>\w++)""",
    re.MULTILINE,
)
_WORD_LINE = re.compile(r"^\t*+(\w++)\r?$", re.MULTILINE)
_SHELL_LANGUAGES = {"bash", "sh", "shell"}
_MAX_FAILURES = 32  # each costs a pass over the text


@dataclass(slots=True)
class Action:
    """What an action holds once its thinking is stripped."""

    calls: list[Call] = field(default_factory=list)
    shell_blocks: list[str | None] = field(default_factory=list)  # None: the fence never closed
    text: str = ""


def parse_action(action: str, tool_names: Container[str] = ()) -> Action:
    """Split an action into calls and text. Never raises: what is broken becomes a `Call.problem`."""
    value = whole_json(action)
    if type(value) is dict and len(value) == 2:  # the usual case, as `og.call` writes it
        name, arguments = value.get("name"), value.get("arguments")
        if type(name) is str and name and type(arguments) is dict:
            return Action([Call(name, arguments)])
    if calls := json_calls.calls_in(value, tool_names, native=True):
        return Action(calls=calls)
    if isinstance(value, dict) and (value.get("role") == "assistant" or "tool_calls" in value):
        action = _content_of(value)
        value = whole_json(action)
    parsed = _Scanner(action, tool_names).scan() if value is None else Action(text=action.strip())
    if not parsed.calls and (calls := json_calls.calls_in_text(parsed.text, tool_names)):
        return Action(calls=calls)
    return parsed


def whole_json(text: str) -> Any:
    try:
        return json_calls.decode_json(text) if text.lstrip().startswith(("{", "[")) else None
    except ValueError:
        return None


def _content_of(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and part.get("type", "text") == "text"]
        return "".join(part["text"] for part in parts if isinstance(part.get("text"), str))
    return content if isinstance(content, str) else ""


class _Scanner:
    """Finds thinking, `<tool_call>` tags and top-level fences."""

    def __init__(self, source: str, tool_names: Container[str]) -> None:
        self.source = source
        self.tool_names = tool_names
        self.position = 0
        self.has_thought = False
        self.has_open_brackets = False
        self.failures = 0
        self._forget()

    def _forget(self) -> None:
        self.tagged: list[Call] = []
        self.fenced: list[Call] = []
        self.shell_blocks: list[str | None] = []
        self.text: list[str] = []

    def _keep(self, start: int, end: int) -> None:
        if (text := self.source[start:end]) and (self.text or not text.isspace()):
            self.text.append(text)

    def scan(self) -> Action:
        while token := _TOKEN.search(self.source, self.position):
            self._keep(self.position, token.start())
            self.position = token.end()
            if token["quote"]:
                # The tag is only mentioned, or else it ends thinking between two quotations.
                has_calls = self.tagged or self.fenced or self.shell_blocks
                if has_calls and not self.has_thought and self._unopened_think_end(*token.span()):
                    self._forget()
                self._keep(*token.span())
            elif token["think"]:
                end = self.source.find(closing := f"</{token['think']}>", self.position)
                self.position = len(self.source) if end < 0 else end + len(closing)
                self.has_thought = True
            elif token["think_end"]:
                # The chat template opened the tag, so everything up to here was thinking.
                self._forget()
                self.has_thought = True
            elif token["tag"]:
                self._read_tag()
            elif token["json"]:
                self._pass_json(token.start())
            else:
                self._read_fence(token)
        self._keep(self.position, len(self.source))
        return Action(self.tagged or self.fenced, self.shell_blocks, "".join(self.text).strip())

    def _pass_json(self, start: int) -> None:
        """Keep untagged JSON whole, so that tags in its strings are not read."""
        is_leading = not (self.text or self.tagged)
        try:
            if is_leading or self.failures < _MAX_FAILURES:
                self.position = DECODER.raw_decode(self.source, start)[1]
        except ValueError as error:
            self.failures += 1
            end = self._end_of_refused(start, error)
            if is_leading:
                self.position = end or len(self.source)
                self._skip_broken(start, self._read_up_to(error), len(self.source))
                self.tagged.append(json_calls.not_json(error))
                return
            if end:
                self._skip_broken(start, end, end)
        self._keep(start, self.position)

    def _end_of_refused(self, start: int, error: ValueError) -> int | None:
        """A repeated key, a NaN or deep nesting stops the decoder at a place that it does not name."""
        if isinstance(error, json.JSONDecodeError) or self.has_open_brackets:
            return None
        end = json_calls.end_of_value(self.source, start)
        self.has_open_brackets = end is None  # one pass to the end of the text is enough
        return end

    def _read_tag(self) -> None:
        start = self.position
        try:
            calls = self._read_xml() if _FUNCTION.match(self.source, start) else self._read_json()
            if not (closing := _TAG_END.match(self.source, self.position)):
                raise ValueError("</tool_call> must follow it")
            self.position = closing.end()
        except ValueError as error:
            calls = [Call(UNREADABLE, problem=f"The call in <tool_call> cannot be read: {error}.")]
            self.failures += 1
            read = self._read_up_to(error)
            end = self.source.find("</tool_call>", read)
            # Past a tag inside the broken call, nothing tells its arguments from further calls.
            is_lost = end < 0 or "<tool_call>" in self.source[start:end] or self.failures > _MAX_FAILURES
            self._skip_broken(start, read, len(self.source) if is_lost else end + len("</tool_call>"))
        self.tagged += calls

    def _read_up_to(self, error: Exception) -> int:
        """How far the text surely belongs to the call that broke."""
        if isinstance(error, json.JSONDecodeError):
            return len(self.source) if error.msg.startswith("Unterminated string") else error.pos
        return self.position

    def _skip_broken(self, start: int, read: int, end: int) -> None:
        """Move to `end`, or to where the thinking that held the broken call stops."""
        self.position = end
        if think_end := self._unopened_think_end(start, end):
            self._forget()
            if think_end.start() >= read and not self.has_thought:
                self.position = think_end.start()

    def _unopened_think_end(self, start: int, end: int) -> re.Match[str] | None:
        depth = 0
        for tag in _THINK_TAG.finditer(self.source, start, end):
            depth += -1 if tag["closing"] else 1
            if depth < 0:
                return tag
        return None

    def _read_json(self) -> list[Call]:
        if space := _SPACE.match(self.source, self.position):
            self.position = space.end()
        try:
            value, self.position = DECODER.raw_decode(self.source, self.position)
        except ValueError as error:
            self.position = self._end_of_refused(self.position, error) or len(self.source)
            raise
        if isinstance(value, str):
            raise ValueError("it is not an object")
        return [json_calls.to_call(entry) for entry in json_calls.as_list(value) or [None]]

    def _read_xml(self) -> list[Call]:
        calls = []
        while function := _FUNCTION.match(self.source, self.position):
            self.position = function.end()
            arguments = []
            while parameter := _PARAMETER.match(self.source, self.position):
                end = _PARAMETER_END.search(self.source, parameter.end())
                if end is None or not end["closed"]:
                    self.position = end.start() if end else len(self.source)
                    raise ValueError(f"<parameter={parameter[1]}> is not closed")
                arguments.append((parameter[1].strip(), self.source[parameter.end() : end.start()]))
                self.position = end.end()
            end = _FUNCTION_END.match(self.source, self.position)
            if end is None:
                raise ValueError(f"<function={function[1]}> is not closed")
            self.position = end.end()
            calls.append(Call(function[1].strip(), json_calls.unique_keys(arguments)))
        return calls

    def _read_fence(self, opening: re.Match[str]) -> None:
        start = self.position
        language = opening["language"].lower()
        closing = self._find_closing(opening["fence"], is_shell=language in _SHELL_LANGUAGES)
        end = closing.start() if closing else len(self.source)
        body = self.source[start:end]
        if not self.has_thought and self._unopened_think_end(start, end) and whole_json(body) is None:
            if think_end := _LINE_EDGE_THINK_END.search(self.source, start, end):
                self.position = think_end.start()  # a fence left open while thinking
                return
            self._forget()  # it may end in the middle of a line
        self.position = closing.end() if closing else end
        self._keep(opening.start(), self.position)
        if language in _SHELL_LANGUAGES:
            self.shell_blocks.append(body.removesuffix("\n").removesuffix("\r") if closing else None)
        elif language == "json":
            self.fenced += json_calls.calls_in_text(body, self.tool_names)

    def _find_closing(self, fence: str, *, is_shell: bool) -> re.Match[str] | None:
        """The fence's last line, past the fences that it holds, as when a command writes Markdown."""
        depth, position = 1, self.position
        while found := _IN_FENCE.search(self.source, position):
            position = found.end()
            if word := found["heredoc"]:
                if is_shell and self._last_word_lines.get(word, 0) > position:
                    lines = _WORD_LINE.finditer(self.source, position)
                    position = next(line.end() for line in lines if line[1] == word)
            elif len(found["fence"]) >= len(fence):
                depth += 1 if found["language"] else -1
                if depth == 0:
                    return found
        return None

    @functools.cached_property
    def _last_word_lines(self) -> dict[str, int]:
        """Where each word that could end a here-document last stands alone on a line."""
        return {line[1]: line.start() for line in _WORD_LINE.finditer(self.source)}
