"""Check free text against the facts that it must and must not carry. No language model is involved."""

import datetime
import itertools
import re
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from orchard_gym.envs.claw.verifier.mentions import Mention, Text, digits_of

MAX_TEXT = 4000

_ASKS = re.compile(
    r"\?|\b(let me know|tell me|please (confirm|clarify|specify|choose|pick|advise|say|send|provide)"
    r"|need (you to|to know|your)|clarif|waiting for your)"
)
_HEDGE = re.compile(r"[\s,(]*(or|/|maybe|perhaps|possibly|or (maybe|perhaps|possibly))\s*[$€£]?")
_STRICT = pydantic.ConfigDict(extra="forbid")


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


@pydantic.with_config(_STRICT)
@dataclass(frozen=True, kw_only=True)
class Fact:
    """A value, or some wording, that a text may carry. Any one form of it is enough.

    Attributes:
        text: Wordings. A `*` at the end allows any ending.
        by_weekday: Whether naming the date's weekday is enough.
        only: Whether any other value of this type, unless `Facts.may` has it, counts as a rival answer.
    """

    text: Annotated[tuple[str, ...], pydantic.BeforeValidator(_one_or_many)] = ()
    number: float | None = None
    percent: bool = False
    date: datetime.date | None = None
    by_weekday: bool = False
    time: datetime.time | None = None
    phone: str | None = None
    only: bool = True

    def __str__(self) -> str:
        number = self.number is not None and f"{self.number:.10g}{'%' * self.percent}"
        return str(
            number or self.date or self.phone or (f"{self.time:%H:%M}" if self.time else repr(self.text[0]))
        )

    @property
    def has_value(self) -> bool:
        return any(value is not None for value in (self.number, self.date, self.time, self.phone))

    def __post_init__(self) -> None:
        if not self.text and not self.has_value:
            raise ValueError("a fact needs text, a number, a date, a time or a phone")


def _from_text(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


_Facts = tuple[Annotated[Fact, pydantic.BeforeValidator(_from_text)], ...]


@pydantic.with_config(_STRICT)
@dataclass(frozen=True, kw_only=True)
class Facts:
    """Attributes:
    may: What is no rival to a fact in `must`, such as a meeting's end beside its start.
    asks: Whether the text must be a question.
    """

    must: _Facts = ()
    must_not: _Facts = ()
    may: _Facts = ()
    asks: bool = False


def problem_with(given: str, facts: Facts) -> str | None:
    """What is wrong with a text, or `None`."""
    if len(given) > MAX_TEXT:
        return f"is longer than {MAX_TEXT} characters"
    text = Text(given)
    if facts.asks and not _ASKS.search(text.folded):
        return "asks no question"
    found = [[m for m in mentions(text, fact) if not text.is_denied(m)] for fact in facts.must]
    for fact, places in zip(facts.must, found, strict=True):
        if not places:
            return f"lacks {fact}"
    allowed = [m for fact in (*facts.must, *facts.may) for m in mentions(text, fact, loosely=True)]
    rivals = [m for fact in facts.must_not for m in mentions(text, fact) if not m.is_vague]
    rivals += [m for fact in facts.must if fact.only for m in _same_type(text, fact) if not m.is_vague]
    # "Originally 14:00" is no rival, unless the answer too is given only as a former one.
    is_firm = all(any(not text.is_former(m) for m in places) for places in found)
    for rival in rivals:
        is_allowed = any(other.start <= rival.start and rival.end <= other.end for other in allowed)
        if not is_allowed and not text.is_denied(rival) and not (is_firm and text.is_former(rival)):
            return f"also says {text.folded[rival.start : rival.end].strip()!r}"
    return _hedge(text, facts, found)


def mentions(text: Text, fact: Fact, *, loosely: bool = False) -> list[Mention]:
    found = [mention for phrase in fact.text for mention in text.phrase(phrase)]
    if fact.number is not None:
        found += [
            m
            for m in text.numbers
            for value, percent in m.readings
            if abs(value - fact.number) < 0.0051 and (fact.percent or not percent)
            if not m.is_vague or all(other.is_vague for other in text.numbers) or loosely
        ]
    if date := fact.date:
        forms = {(date.year, date.month, date.day), (None, date.month, date.day), (None, None, date.day)}
        found += [m for m in text.dates if m.readings & forms]
        found += [m for m in text.weekdays if (fact.by_weekday or loosely) and date.weekday() in m.readings]
    if fact.time is not None:
        found += [m for m in text.times if 60 * fact.time.hour + fact.time.minute in m.readings]
    if fact.phone:
        found += [m for m in text.phones if digits_of(fact.phone) in m.readings]
    return found


def _same_type(text: Text, fact: Fact) -> list[Mention]:
    found = [*(text.dates + text.weekdays if fact.date else ()), *(text.phones if fact.phone else ())]
    found += text.times if fact.time is not None else []
    if (number := fact.number) is not None:
        # A number of another size, like the 3 in "$1,250 over 3 orders", answers something else.
        found += [
            m
            for m in text.numbers
            for value, _ in m.readings
            if abs(value - number) <= 10 or abs(number) / 4 <= abs(value) <= 4 * abs(number)
        ]
    return found


def _hedge(text: Text, facts: Facts, found: list[list[Mention]]) -> str | None:
    """ "15 or 2,000" offers two answers, even if the other is far off or is one that the user named."""
    for fact, places in zip(facts.must, found, strict=True):
        others = text.numbers if fact.number is not None else _same_type(text, fact)
        for own, other in itertools.product(places, others if fact.only else ()):
            between = text.folded[min(own.end, other.end) : max(own.start, other.start)]
            if other not in places and _HEDGE.fullmatch(between):
                return "offers two answers"
    return None
