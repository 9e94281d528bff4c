"""Find the words, numbers, dates, times and phone numbers in a text, however they are written."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_LETTERS = str.maketrans(
    {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ı": "i", "’": "'", "−": "-", "–": "-"}
)
_CONTRACTION = re.compile(r"\bcan(?:'t|not)\b|\bwon't\b|n't\b")
_TOKEN = re.compile(r"(?<![\w.])-(?=\d)|\d+(?:[.,]\d+)*(?![^\W_])|[^\W_]+|%")

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|(?:{'|'.join(m[:3] for m in MONTHS)}|sept)\b\.?)"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>20\d\d)\b)?"
_HALF = r"\s?(?P<half>[ap])\.?m\b\.?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        r"(?<![\d/.])(?P<day>\d\d?)[/.](?P<month>\d\d?)[/.](?P<year>\d{4})\b",
        rf"(?<![\w:.]){_DAY}(?: of)? {_MONTH}(?![a-z])(?! \d\d?(?:st|nd|rd|th)?\b(?![:.]\d|\s?[ap]m)){_YEAR}",
        rf"\b{_MONTH} (?:the )?{_DAY}\b(?![:.]\d){_YEAR}",
        r"(?<![\d/])(?P<day>\d\d?)/(?P<month>\d\d?)(?![\d/])",
        r"\b(?:the|day,?) (?P<day>\d{1,2})(?:st|nd|rd|th)\b(?! floor)",
    )
]
_TIMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\d:.])(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::\d\d)?)?{_HALF}",
        r"(?<![\d:.])(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::\d\d)?(?!\d)",
        r"\b(?P<hour>\d\d?) o'clock|\b(?P<word>noon|midday|midnight)\b",
    )
]
_BARE_HOUR = re.compile(
    r"(?:(?<=\bat )(?=\d\d?(?:[.,!?]?(?:\s|$)))"
    r"|(?<![\d:.])(?=\d\d?\s?(?:-|to|until|and)\s?[\d:.]+\s?[ap]\.?m))(\d\d?)"
)
_WEEKDAY = re.compile(rf"\b({'|'.join(WEEKDAYS)})\b")
_PHONE = re.compile(r"(?:\+|\b00)\d[\d ().-]{6,}\d|\b\d{9,}\b")
_NOT_A_NUMBER = re.compile(
    r"\S+@\S+|\b(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{8,}\b|^\s*\d\d?[.)] (?=\S)", re.MULTILINE
)
_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBER = re.compile(
    r"(?P<sign>(?<![^\s(:=])-[$€£]?)?(?<![\d.])(?<![a-wyz])"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?|(?<!\w)\.\d+)"
    r"(?!\d|st\b|nd\b|rd\b|th\b)"
    r"(?P<percent>\s?(?:%|per ?cent))?"
    rf"|\b(?:(?P<tens>{'|'.join(_TENS)})(?:[- ](?P<ones>{'|'.join(_SMALL[1:10])}))?|(?P<small>{'|'.join(_SMALL)})"
    r"|(?P<vague>none|no|once|twice))\b"
)
_FILLER = (
    rf"(?:[ ,]+(?:on|at|in|to|be|been|being|the|a|for|by|from|with|scheduled|planned|{'|'.join(WEEKDAYS)}))*"
)
_LEAD_IN = r"[ ]*[$€£\"'*(]*$"
_DENIED = re.compile(rf"\b(?:not|never|no longer|instead of|rather than){_FILLER}{_LEAD_IN}")
_FORMER = re.compile(
    rf"\b(?:previously|originally|formerly|original|previous|old|earlier){_FILLER}{_LEAD_IN}"
)


class Mention(NamedTuple):
    """Attributes:
    readings: What it may stand for: `3:30` is morning or afternoon.
    is_vague: Whether it may be no such value at all, like `one` in `the one who`.
    """

    start: int
    end: int
    readings: frozenset[Any]
    is_vague: bool = False


def fold(text: str) -> str:
    """Without case, accents and contractions."""
    text = text.casefold()
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        text = text.translate(_LETTERS)
    return _CONTRACTION.sub(lambda m: {"c": "can not", "w": "will not"}.get(m[0][0], " not"), text)


@functools.lru_cache(maxsize=8192)
def words(text: str) -> str:
    """What is left to compare when case, accents and punctuation do not matter. A number keeps its own."""
    return " ".join(_TOKEN.findall(fold(text)))


class Text:
    """One text, read as far as it is asked about."""

    def __init__(self, text: str) -> None:
        self.folded = fold(text)
        self._tokens = list(_TOKEN.finditer(self.folded))
        self._joined = f" {' '.join(token[0] for token in self._tokens)} "

    def phrase(self, phrase: str) -> Iterator[Mention]:
        """Whole words; a `*` at the end also allows any ending."""
        needle = f" {words(phrase)}" + ("" if phrase.endswith("*") else " ")
        position = self._joined.find(needle) if needle.strip() else -1
        while position >= 0:
            first = self._joined.count(" ", 0, position)
            last = first + needle.strip().count(" ")
            yield Mention(self._tokens[first].start(), self._tokens[last].end(), frozenset())
            position = self._joined.find(needle, position + 1)

    def is_denied(self, mention: Mention) -> bool:
        return bool(_DENIED.search(self.folded, max(mention.start - 60, 0), mention.start))

    def is_former(self, mention: Mention) -> bool:
        return bool(_FORMER.search(self.folded, max(mention.start - 60, 0), mention.start))

    @functools.cached_property
    def phones(self) -> list[Mention]:
        found = _PHONE.finditer(self.folded)
        return [Mention(*m.span(), frozenset({digits_of(m[0].replace("(0)", ""))})) for m in found]

    @functools.cached_property
    def dates(self) -> list[Mention]:
        """Readings are (year, month, day), with `None` for what is not said."""
        found: list[Mention] = []
        for pattern in _DATES:
            for match in pattern.finditer(self.folded):
                parts = match.groupdict()
                year, day, month = (
                    parts.get("year") and int(parts["year"]),
                    int(parts["day"]),
                    parts.get("month"),
                )
                either: set[tuple[int | None, int]]
                if month and month.isdigit():
                    either = {
                        (int(month), day),
                        *([] if match.start("month") < match.start("day") else [(day, int(month))]),
                    }
                else:
                    either = {([m[:3] for m in MONTHS].index(month[:3]) + 1 if month else None, day)}
                readings = frozenset(
                    (year, m, d) for m, d in either if 1 <= d <= 31 and (m is None or 1 <= m <= 12)
                )
                if readings and not overlaps(match.span(), found):
                    found.append(Mention(*match.span(), readings))
        return found

    @functools.cached_property
    def weekdays(self) -> list[Mention]:
        return [Mention(*m.span(), frozenset({WEEKDAYS.index(m[1])})) for m in _WEEKDAY.finditer(self.folded)]

    @functools.cached_property
    def times(self) -> list[Mention]:
        """Readings are minutes since midnight."""
        found: list[Mention] = []
        for pattern in _TIMES:
            for match in pattern.finditer(self.folded):
                if not overlaps(match.span(), found) and (readings := _minutes(match.groupdict())):
                    found.append(Mention(*match.span(), readings))
        for match in _BARE_HOUR.finditer(self.folded):
            if not overlaps(match.span(), found + self.dates) and (readings := _minutes({"hour": match[1]})):
                found.append(Mention(*match.span(), readings, is_vague=True))
        return found

    @functools.cached_property
    def numbers(self) -> list[Mention]:
        """Readings are (value, whether it is a percentage). Digits in dates, times and ids are left out."""
        taken = [*self.dates, *self.phones, *(time for time in self.times if not time.is_vague)]
        taken += [Mention(*match.span(), frozenset()) for match in _NOT_A_NUMBER.finditer(self.folded)]
        return [
            Mention(
                *m.span(),
                frozenset({(_value(m), bool(m["percent"]))}),
                bool(m["vague"]) or m["small"] == "one",
            )
            for m in _NUMBER.finditer(self.folded)
            if not overlaps(m.span(), taken)
        ]


def digits_of(phone: str) -> str:
    return "".join(filter(str.isdigit, phone)).lstrip("0")


def overlaps(span: tuple[int, int], mentions: list[Mention]) -> bool:
    return any(other.start < span[1] and span[0] < other.end for other in mentions)


def _minutes(parts: dict[str, Any]) -> frozenset[int]:
    if word := parts.get("word"):
        return frozenset({0 if word == "midnight" else 720})
    hour, minute, half = int(parts["hour"]), int(parts.get("minute") or 0), parts.get("half")
    if hour > 23 or minute > 59:
        return frozenset()
    if half and hour <= 12:
        hours = {hour % 12 + 12 * (half == "p")}
    else:
        hours = {hour} if hour > 11 or parts["hour"].startswith("0") else {hour, hour + 12}
    return frozenset(60 * each + minute for each in hours)


def _value(match: re.Match[str]) -> float:
    if digits := match["digits"]:
        is_grouped = re.match(r"\d{1,3}(,\d{3})+(?!\d)", digits)
        return float(digits.replace(",", "" if is_grouped else ".")) * (-1 if match["sign"] else 1)
    if match["vague"]:
        return {"once": 1, "twice": 2}.get(match["vague"], 0)
    tens = 20 + 10 * _TENS.index(match["tens"]) if match["tens"] else 0
    return tens + _SMALL.index(match["ones"] or match["small"] or "zero")
