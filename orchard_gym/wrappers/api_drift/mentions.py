"""Find where an env's own text names a tool or an argument, and not where data or English has the word."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_QUOTED = r"""(?<!\w)'(?:[^'\\\n]|\\.)*'(?!\w)|"(?:[^"\\\n]|\\.)*"|“[^”]*”|```.*?```"""
# Not a part of a path, an address or a file's name.
_TOKEN = re.compile(rf"{_QUOTED}|(?<![\w/\\.@-])(?P<word>\w++)(?![/\\@]|[.-]\w)", re.DOTALL)
_CODE = re.compile(r"[^\W_]_|_[^\W_]|[a-z][A-Z\d]")
_VERB_BEFORE = re.compile(r"\b(?:[Cc]all(?:ing)?|[Uu]s(?:e|ing)|[Tt]ry) $")
_END_OF_NAME = re.compile(r"[.,;]|$| (?:to|with|first|instead|again|once|when|for|before|after|and|or)\b")
_KIND_AFTER = re.compile(r" (?:(?P<tool>tool|function)|argument|parameter)\b")
_ALTERNATIVE = re.compile(r" or \w+[.,]")


class Word(NamedTuple):
    """A word, and what the text around it says that it may be.

    Attributes:
        is_code: It is no English word, going by its spelling.
        is_choice: It ends a list of alternatives.
    """

    text: str
    start: int
    as_tool: bool
    as_argument: bool
    is_code: bool
    is_choice: bool


def _words(text: str) -> Iterator[Word]:
    for found in _TOKEN.finditer(text):
        if not (word := found["word"]):
            continue
        start, end = found.span()
        before, after = text[max(start - 12, 0) : start], text[end : end + 12]
        is_marked, kind = before.endswith("`") and after.startswith("`"), _KIND_AFTER.match(after)
        is_code = bool(_CODE.search(word))
        is_called = _VERB_BEFORE.search(before) and (is_code or _END_OF_NAME.match(after))
        has_brackets = after.startswith("(") and not after.startswith("(s)")
        is_set = after.startswith("=") or (not start and after.startswith((" must ", " is required")))
        as_tool = bool(is_marked or is_called or has_brackets or (kind and kind["tool"]))
        as_argument = bool(is_marked or is_set or (kind and not kind["tool"]))
        is_choice = bool(start >= 4 and _ALTERNATIVE.match(text, start - 4))
        if as_tool or as_argument or is_code or is_choice:
            yield Word(word, start, as_tool, as_argument, is_code, is_choice)


@functools.lru_cache(maxsize=2048)
def in_prose(text: str) -> Sequence[Word]:
    """Those of a description or a prompt."""
    return tuple(_words(text))


def in_error(text: str, arguments: Any) -> Sequence[Word]:
    """An error may repeat what the agent sent, and after a colon it often shows data."""
    if not (words := list(_words(text))):
        return words
    sent = [value for value in map(str.strip, _strings(arguments)) if value and value in text]
    echoes = [
        found.span()
        for value in sent
        if not value.isidentifier()
        for found in re.finditer(re.escape(value), text)
    ]
    colon = text.find(": ") % (len(text) + 1)
    return [
        word._replace(is_code=False) if word.text in sent or word.start > colon else word
        for word in words
        if not any(start <= word.start and word.start + len(word.text) <= end for start, end in echoes)
    ]


def _strings(value: Any) -> Iterator[str]:
    left = [value]
    while left:
        if isinstance(item := left.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            left += item.values() if isinstance(item, dict) else item
