"""Read `Action: name(argument='value')` out of a model's text, without evaluating it."""

import re

from orchard_gym.core.calls import Call
from orchard_gym.core.json_calls import UNREADABLE, unique_keys

_THINK = "think|thinking|reasoning"
_TOKEN = re.compile(
    rf"<(?P<think>{_THINK})>|(?P<think_end></(?:{_THINK})>)"
    r"|(?P<thought>\b(?:Thought|Reflection|Action_Summary)[:：])"
    r"|(?P<line>^[ \t]*+)?(?:\*\*)?\bAction[:：](?:\*\*)?"
    r"""|(?P<other><tool_call>|\{\s*+")""",
    re.MULTILINE,
)
_OPENING = re.compile(r"\s*+(?:```\w*+\n\s*+|`)?(?=\w++\()")
_NAME = re.compile(r"[\s;]*+(\w++)\(")
# Models forget to escape apostrophes, so a quote ends the text only where an argument can end.
_ARGUMENT = re.compile(
    r"\s*+(?P<name>\w++)\s*+=\s*+(?:"
    r"""(?P<quote>['"])(?P<text>(?:\\.|(?!(?P=quote)\s*+(?:,?\s*+\)|,\s*+\w++\s*+=))[^\\])*+)(?P=quote)"""
    r"|(?P<bare>\([^()]*+\)|\[[^\[\]]*+\]|-?[\d.]++))\s*+(?:,|(?=\)))",
    re.DOTALL,
)
_OPEN_QUOTE = re.compile(r"""\s*+\w++\s*+=\s*+['"]""")
_CLOSING = re.compile(r"\s*+\)")
_END = re.compile(r"(?:[\s`;.。]|\[EOS\]|<\|im_end\|>|<\|endoftext\|>)*+\Z")
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[nrt'"\\])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def read_action_lines(text: str) -> tuple[list[Call], str]:
    """The calls that end a text. Where there are none, the part of the text that may hold a tool call.

    A call with more text after it is only mentioned, and is not run.
    """
    position = start = 0
    is_thought = is_line = has_acted = False
    may_call = True
    failed: list[Call] = []
    while True:
        if may_call and (opening := _OPENING.match(text, position)):
            calls, position = _read_calls(text, opening.end())
            if calls[-1].problem:
                failed = calls[-1:]
            elif not _END.match(text, position):
                failed = [Call(calls[-1].name, problem="Nothing may follow the action.")]
                has_acted |= is_line
            elif has_acted:
                return [Call(calls[-1].name, problem="Write one Action: line, and then stop.")], ""
            else:
                return calls, ""
        token = _TOKEN.search(text, position)
        if token is None or (token["other"] and not is_thought):
            return failed, "" if is_thought else text[start:]
        position, may_call = token.end(), not (token["thought"] or token["other"])
        if token["think"]:
            end = text.find(closing := f"</{token['think']}>", position)
            position = len(text) if end < 0 else end + len(closing)
            may_call = not is_thought
        elif token["think_end"]:  # the chat template opened the tag, so all of this was thinking
            start, failed = position, []
            is_thought = is_line = has_acted = False
        elif token["thought"]:
            is_thought = True
        elif may_call and (is_line := token["line"] is not None):
            start, is_thought = position, False


def _read_calls(text: str, position: int) -> tuple[list[Call], int]:
    """Calls that follow each other, up to the first broken one, and how far they reach."""
    calls = []
    while name := _NAME.match(text, position):
        position, arguments = name.end(), []
        while argument := _ARGUMENT.match(text, position):
            position = argument.end()
            arguments.append((argument["name"], argument["bare"] or _ESCAPE.sub(_unescape, argument["text"])))
        if not (closing := _CLOSING.match(text, position)):
            problem = f"The arguments of {name[1][:100]} must be name='value', and end with a bracket."
            # All that follows an open quote is its text.
            return [Call(name[1], problem=problem)], len(text) if _OPEN_QUOTE.match(
                text, position
            ) else position
        position = closing.end()
        try:
            calls.append(Call(name[1], unique_keys(arguments)))
        except ValueError as error:
            return [Call(UNREADABLE, problem=f"The action cannot be read: {error}.")], position
    return calls, position


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
