"""The values in a message: the fields of JSON, and the notable spans of any other text."""

import functools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

Scalar = str | int | float

MAX_VALUES = 2000  # from one message
_MAX_LENGTH = 500
_MAX_DEPTH = 16
_NUMBER = re.compile(r"(?<![\w.:/+-])-?[0-9]{1,15}(?:\.[0-9]{1,15})?(?![\w:/-]|\.[0-9])")
_SPANS = {
    "quoted": re.compile(r'"([^"\n]{1,500})"|“([^”\n]{1,500})”|`([^`\n]{1,500})`' r"|\B'([^'\n]{1,500})'\B"),
    # Addresses, paths, ids, dates and times: a word with a digit or a joining sign in it.
    "code": re.compile(
        r"(?<![\w+/@.:-])(?=[\w+/-]{0,99}(?:[0-9_/]|[@.:][\w/]))[\w+/][\w+/@.:-]{0,300}(?<![.:])"
    ),
    "name": re.compile(r"\b[A-ZÀ-Þ][^\W\d_]{0,40}(?: [A-ZÀ-Þ][^\W\d_]{0,40}){0,7}\b"),
}
_NUMBERED = re.compile(r"\A(?=.*\d).{1,500}\Z")
_SENTENCE_END = re.compile(r"(?:^|[.!?:] |\n)\Z")
_TOKEN = re.compile(r"[^\W_]+|\S")
_WORD = re.compile(r"\b[^\W\d_]{1,40}\b")


@dataclass(eq=False)
class Record:
    """A JSON object that was shown, and its place in the list that held it."""

    fields: dict[str, Any]
    place: int = 0
    among: int = 1

    @functools.cached_property
    def texts(self) -> list[tuple[str, str]]:
        """The name and the tokens of each text in it, at any depth."""
        found = islice(_fields(self.fields, "", self, 0), 200)
        return [(each.field, spaced(each.value)) for each in found if isinstance(each.value, str)]

    def __deepcopy__(self, memo: object) -> "Record":
        return self


class Shown(NamedTuple):
    """A value, with the field or the kind of text that it stood in."""

    field: str
    value: Scalar
    shape: str = ""
    record: Record | None = None


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def stem(word: str) -> str:
    """Enough of a word to match its plural and its tenses, mostly."""
    return word.removesuffix("s")[:6].removesuffix("e")


def spaced(text: str) -> str:
    """Words and signs with a space around each, so that `in` finds only whole ones."""
    return f" {' '.join(_TOKEN.findall(text.casefold()))} "


def in_request(text: str) -> list[Shown]:
    single = (Shown("user's words", word) for word in _WORD.findall(text))
    return [*islice(_spans(text, "user's values"), MAX_VALUES), *islice(single, MAX_VALUES)]


@functools.lru_cache(maxsize=256)
def in_result(text: str) -> tuple[Shown, ...]:
    try:
        # Noise may have put text after it.
        parsed, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        parsed, end = None, 0
    if not isinstance(parsed, dict | list):
        parsed, end = None, 0
    found = [*islice(_fields(parsed, "result", None, 0), MAX_VALUES)]
    return (*found, *islice(_spans(text[end:], "result"), MAX_VALUES - len(found)))


def _spans(text: str, field: str) -> Iterator[Shown]:
    for shape, pattern in _SPANS.items():
        for match in pattern.finditer(text):
            if not _NUMBER.fullmatch(span := match[match.lastindex or 0]):
                yield Shown(field, span, shape)
            if (
                shape == "name"
                and " " in span
                and _SENTENCE_END.search(text, max(match.start() - 2, 0), match.start())
            ):
                yield Shown(field, span.partition(" ")[2], shape)  # the first word may be a verb
    for digits in _NUMBER.findall(text.replace('"', " ")):
        number = float(digits) if "." in digits else int(digits)
        # A number would lose the zeros of 007 or 1.50.
        yield Shown(field, number, "number")
        if str(number) != digits:
            yield Shown(field, digits, "code")


def _fields(
    item: Any, field: str, record: Record | None, depth: int, place: int = 0, among: int = 1
) -> Iterator[Shown]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(item, dict):
        record = Record(item, place, among)
        for name, value in item.items():
            if isinstance(value, dict) and _NUMBERED.search(name) and name not in value.values():
                yield Shown("id", name, "", Record(value))  # a table whose keys are its ids
            yield from _fields(value, name, record, depth + 1)
    elif isinstance(item, list):
        for number, value in enumerate(item):
            yield from _fields(value, field, record, depth + 1, number, len(item))
    elif isinstance(item, str):
        if 0 < len(item) <= _MAX_LENGTH:
            yield Shown(field, item, "", record)
    elif type(item) is int or (type(item) is float and math.isfinite(item)):
        yield Shown(field, item, "number", record)
