"""Find the words, numbers, dates, times and phone numbers in a text, however they are written."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from orchard_gym.envs.claw import clock
from orchard_gym.envs.claw.verifier import numerals

MONTHS = tuple(map(str.lower, clock.MONTHS))
WEEKDAYS = tuple(map(str.lower, clock.WEEKDAYS))

_LETTERS = str.maketrans(
    {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ı": "i", "’": "'"} | dict.fromkeys("−–‐‒", "-")
)
_CONTRACTION = re.compile(r"\bcan(?:'t|not)\b|\bwon't\b|n't\b")
_TOKEN = re.compile(r"(?<![\w.])-(?=\d)|\d+(?:[.,]\d+)*(?![^\W_])|[^\W_]+|%")
_MARKUP = re.compile(r"[*_`\t\r ]{2,}|[*_`\t\r]")

# What follows a bare day or hour, unlike the 2nd meeting or 12 Baker Street.
_STANDS_ALONE = (
    r"(?=\s?(?:$|[^\w\s%])|\n| (?:at|on|in|with|for|from|and|or|to|until|instead|then|if|so|but|as|is|works"
    rf"|would|sharp|this|next|today|tonight|tomorrow|of (?:this|next|the)|{'|'.join(WEEKDAYS)})\b)"
)
_MONTH = (
    r"(?!may (?:be|have|not|need|also|still|want)\b)"
    rf"(?P<month>{'|'.join(MONTHS)}|(?:{'|'.join(m[:3] for m in MONTHS)}|sept)\b\.?)"
)
_DAY = rf"(?P<day>\d\d?(?:st|nd|rd|th)?|{numerals.ORDINAL})"
_YEAR = r"(?:(?:, ?| |-)(?P<year>20\d\d)\b)?"
_NO_TIME = r"(?![:.]\d|(?:\s?(?:-|to|or)\s?[\d:.]{1,5})?\s?[ap]\.?m\b)"
_OR = r" ?(?:-|or|and|to|/) ?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        r"(?<![\d/.])(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})\b",
        r"(?<![\d/.])(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>\d\d)\b",
        rf"(?<![\w:.]){_DAY}(?: of |[ -])?{_MONTH}(?![a-z])(?! \d\d?(?:st|nd|rd|th)?\b{_NO_TIME}"
        rf"{_STANDS_ALONE}){_YEAR}",
        rf"\b{_MONTH} (?:the )?{_DAY}\b(?![:.]\d|\s?[ap]\.?m\b){_YEAR}",
        r"(?<![\d/$.])(?!24/7)(?P<day>\d\d?)/(?P<month>\d\d?)(?![\d/])",
        rf"(?:\bthe|day,?) (?P<day>\d\d?(?:st|nd|rd|th)){_STANDS_ALONE}",
    )
]
_DAY_BEFORE = re.compile(rf"(?<![\w:./-])(\d\d?)(?:st|nd|rd|th)?(?={_OR}$)")
_DAY_AFTER = re.compile(rf"{_OR}(\d\d?)(?:st|nd|rd|th)?\b{_NO_TIME}{_STANDS_ALONE}")

_HOUR = rf"(?P<hour>\d\d?|{numerals.HOUR})"
_HALF = (
    r"\s?(?:(?P<half>[ap])\.?m\b\.?|(?:in the|this) (?P<part>morning|afternoon|evening)|(?P<late>tonight))"
)
_TIMES = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?P<shift>half past|quarter past|quarter to) {_HOUR}\b(?:{_HALF})?",
        rf"\b{_HOUR}[ -](?P<minute>fifteen|thirty|forty[ -]five)\b(?:{_HALF})?",
        rf"(?<![\w:.]){_HOUR}(?:[:.](?P<minute>\d\d)(?::\d\d)?| o'clock)?{_HALF}",
        r"(?<![\d:.+])(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::\d\d)?(?!\d)",
        rf"\b{_HOUR} o'clock|\b(?:12 )?(?P<word>noon|midday|midnight)\b",
    )
]
# These may be plain numbers as well.
_BARE_HOURS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w:.]){_HOUR}(?:\.(?P<minute>\d\d))?(?=\s?(?:-|to|until|till|and|or|/)\s?"
        r"(?:[\d:.]{1,5}\s?[ap]\.?m\b|noon))",
        rf"(?<=\bat ){_HOUR}(?:\.(?P<minute>\d\d))?(?![.,:]?\d)h?{_STANDS_ALONE}",
    )
]
_WEEKDAY = re.compile(
    rf"\b(?:{'|'.join(WEEKDAYS)}|tues?|wed|thu|thurs?|fri|(?:mon|sat|sun)(?=\.?,? (?:at )?\d))\b"
)
_PHONE = re.compile(
    r"(?:\+ ?|(?<![\w:.,])00)\d(?:(?: ?\(|\) ?|[ .-])?\d){6,19}|\b\d{9,}\b"
    r"|(?:\b1[ .-])?(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b"
)
_NOT_A_NUMBER = re.compile(r"(?<!\S)[^\s@]+@\S+|\b(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{8,}\b")
_LIST_ITEM = re.compile(r"^[ #]?(\d\d?)[.)] (?=\S)", re.MULTILINE)
_YEAR_ALONE = re.compile(rf"\b(?:in|of|for|during|since|{'|'.join(MONTHS)}),? (20\d\d)\b(?![.,]\d)")


class Mention(NamedTuple):
    """Attributes:
    readings: What it may stand for: `3:30` is morning or afternoon.
    is_vague: Whether it may be no such value at all, like `one` in `one thing to note`.
    """

    start: int
    end: int
    readings: frozenset[Any]
    is_vague: bool = False


def fold(text: str) -> str:
    """Without case, accents, invisible characters and contractions."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in letters if not unicodedata.combining(c) and unicodedata.category(c) != "Cf")
        text = text.casefold().translate(_LETTERS)
    text = text.lower().replace("&", " and ")
    return _CONTRACTION.sub(lambda m: {"c": "can not", "w": "will not"}.get(m[0][0], " not"), text)


@functools.lru_cache(maxsize=8192)
def words(text: str) -> str:
    """What is left to compare when case, accents and punctuation do not matter. A number keeps its own."""
    return " ".join(_TOKEN.findall(fold(text)))


class Text:
    """One text, read as far as it is asked about."""

    def __init__(self, text: str) -> None:
        self.folded = _MARKUP.sub(" ", fold(text)).replace(" ,", ",")
        self._tokens = list(_TOKEN.finditer(self.folded))
        self._joined = f" {' '.join(token[0] for token in self._tokens)} "

    def phrases(self, phrases: tuple[str, ...]) -> Iterator[Mention]:
        """Whole words; a `*` at the end also allows any ending."""
        for needle in _needles(phrases):
            position = self._joined.find(needle)
            while position >= 0:
                first = self._joined.count(" ", 0, position)
                last = first + needle.strip().count(" ")
                yield Mention(self._tokens[first].start(), self._tokens[last].end(), frozenset())
                position = self._joined.find(needle, position + 1)

    @functools.cached_property
    def phones(self) -> list[Mention]:
        """Readings are digits. A number that follows may look like one more group of them."""
        found = []
        for match in _PHONE.finditer(self.folded):
            groups = itertools.accumulate(re.findall(r"\d+", match[0].replace("(0)", "")))
            found.append(Mention(*match.span(), frozenset(digits.lstrip("0") for digits in groups)))
        return found

    @functools.cached_property
    def dates(self) -> list[Mention]:
        """Readings are (year, month, day), with `None` for what is not said."""
        found = _Found()
        for pattern in _DATES:
            for match in pattern.finditer(self.folded):
                found.add(match.span(), _days(match))
        for start, end, readings, _ in list(found.mentions):  # the other day in "4 or 5 March"
            if not any(map(str.isalpha, self.folded[start:end])):
                continue
            if self.folded[start].isdigit():
                other = _DAY_BEFORE.search(self.folded, max(start - 10, 0), start)
            else:
                other = _DAY_AFTER.match(self.folded, end)
            if other and 1 <= int(other[1]) <= 31:
                found.add(other.span(1), frozenset((*each[:2], int(other[1])) for each in readings))
        return found.mentions

    @functools.cached_property
    def weekdays(self) -> list[Mention]:
        names = [name[:3] for name in WEEKDAYS]
        return [
            Mention(*m.span(), frozenset({names.index(m[0][:3])})) for m in _WEEKDAY.finditer(self.folded)
        ]

    @functools.cached_property
    def times(self) -> list[Mention]:
        """Readings are minutes since midnight."""
        found = _Found(self._clock_times + self.dates)
        for pattern in _BARE_HOURS:
            for match in pattern.finditer(self.folded):
                found.add(match.span(), _minutes(match.groupdict()))
        return self._clock_times + found.mentions

    @functools.cached_property
    def numbers(self) -> list[Mention]:
        """Readings are (value, whether it is a percentage). Digits in dates, times and ids are left out."""
        spans = [match.span() for match in (*_NOT_A_NUMBER.finditer(self.folded), *self._list_items())]
        found = _Found([*self.dates, *self.phones, *self._clock_times, *spans])
        years = {match.start(1) for match in _YEAR_ALONE.finditer(self.folded)}
        for span, value, is_percent, is_vague in numerals.numbers_in(self.folded):
            found.add(span, frozenset({(value, is_percent)}), is_vague=is_vague or span[0] in years)
        return found.mentions

    @functools.cached_property
    def _clock_times(self) -> list[Mention]:
        found = _Found()
        for pattern in _TIMES:
            for match in pattern.finditer(self.folded):
                found.add(match.span(), _minutes(match.groupdict()))
        return found.mentions

    def _list_items(self) -> list[re.Match[str]]:
        """A list counts from 1. `15. That is all.` is no list."""
        items: list[re.Match[str]] = []
        for match in _LIST_ITEM.finditer(self.folded):
            if int(match[1]) in (1, int(items[-1][1]) + 1 if items else 1):
                items.append(match)
        return [] if len(items) == 1 and not items[0].start() else items


class _Found:
    """Mentions that overlap neither each other nor what was taken before."""

    def __init__(self, taken: Iterable[Mention | tuple[int, int]] = ()) -> None:
        self.mentions: list[Mention] = []
        self._taken = {place for span in taken for place in range(span[0], span[1])}

    def add(self, span: tuple[int, int], readings: frozenset[Any], *, is_vague: bool = False) -> None:
        if readings and self._taken.isdisjoint(range(*span)):
            self._taken.update(range(*span))
            self.mentions.append(Mention(*span, readings, is_vague))


def digits_of(phone: str) -> str:
    return "".join(filter(str.isdigit, phone)).lstrip("0")


@functools.lru_cache(maxsize=4096)
def _needles(phrases: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f" {words(each)}" + ("" if each.endswith("*") else " ") for each in phrases if words(each))


def _days(match: re.Match[str]) -> frozenset[Any]:
    parts = match.groupdict()
    year, day, month = parts.get("year"), numerals.whole(parts["day"]), parts.get("month")
    either: set[tuple[int | None, int]]
    if month and month.isdigit():
        either = {(int(month), day)}
        either |= {(day, int(month))} if match.start("day") < match.start("month") else set()
    else:
        either = {([name[:3] for name in MONTHS].index(month[:3]) + 1 if month else None, day)}
    in_full = year and int(year) + 2000 * (len(year) == 2)
    return frozenset((in_full, m, d) for m, d in either if 1 <= d <= 31 and (m is None or 1 <= m <= 12))


def _minutes(parts: dict[str, Any]) -> frozenset[int]:
    if word := parts.get("word"):
        return frozenset({0 if word == "midnight" else 720})
    hour, minute = numerals.whole(parts["hour"]), numerals.whole(parts.get("minute") or "0")
    if hour > 23 or minute > 59:
        return frozenset()
    minute += {"half past": 30, "quarter past": 15, "quarter to": -15}.get(parts.get("shift") or "", 0)
    if (half := parts.get("half") or parts.get("part") or parts.get("late")) and hour <= 12:
        hours = {hour % 12 + 12 * (half not in ("a", "morning"))}
    else:
        hours = {hour} if hour > 11 or parts["hour"].startswith("0") else {hour, hour + 12}
    return frozenset((60 * each + minute) % 1440 for each in hours)
