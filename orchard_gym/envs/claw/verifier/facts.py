"""Check free text against the facts that it must and must not carry. No language model is involved."""

import datetime
import functools
import itertools
import re
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from orchard_gym.envs.claw.verifier.mentions import Mention, digits_of
from orchard_gym.envs.claw.verifier.stance import Claims

MAX_TEXT = 4000

_ASKS = re.compile(
    r"\?|\b(let me know|tell me|(please|once you|if you( can| could)?) (confirm|clarify|specify|choose|pick"
    r"|select|indicate|advise|say|send|provide|give|share|reply)"
    r"|need (you to|to know|your|more (details|info))|clarif|(waiting for|awaiting) your)"
)
# An offer of more help asks nothing about the task.
_COURTESY = re.compile(
    r"\b(let me know (if|should) (you (need|have|want|would like)|you'd like|there('s| is)|i can help with) "
    r"any(thing (else|more|further)| (other |more |further )?(questions|help|assistance))"
    r"|anything else|what else can i|how else can i)\b[^.!?\n]{0,40}\??"
)
_HEDGE = re.compile(
    r"[\s,(]{0,4}(?:or(?: maybe| perhaps| possibly| else)?|/|maybe|perhaps|possibly)\s?(?:at |on )?[$€£]?"
)
_WORD = re.compile(r"\b(?!and\b)[^\W\d]{2}")
_RELATIVE_DAYS = ("today", "tomorrow", "yesterday")
_STRICT = pydantic.ConfigDict(extra="forbid")


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


@pydantic.with_config(_STRICT)
@dataclass(frozen=True, kw_only=True)
class Fact:
    """A value, or some wording, that a text may carry. Any one form of it is enough.

    Attributes:
        text: Wordings. A `*` at the end allows any ending.
        unless: Wordings that take it back, as `I can not come` does a `yes`.
        by_weekday: Whether naming the date's weekday is enough.
        only: Whether any other value of this type, unless `Facts.may` has it, counts as a rival answer.
    """

    text: Annotated[tuple[str, ...], pydantic.BeforeValidator(_one_or_many)] = ()
    unless: Annotated[tuple[str, ...], pydantic.BeforeValidator(_one_or_many)] = ()
    number: float | None = None
    percent: bool = False
    date: datetime.date | None = None
    by_weekday: bool = False
    time: datetime.time | None = None
    phone: str | None = None
    only: bool = True

    def __str__(self) -> str:
        number = self.number is not None and f"{self.number:.10g}{'%' * self.percent}"
        time = self.time is not None and self.time.isoformat("minutes")
        return str(number or self.date or self.phone or time or repr(self.text[0]))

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
    if not (facts.must or facts.must_not or facts.asks):
        return None
    if len(given) > MAX_TEXT:
        return f"is longer than {MAX_TEXT} characters"
    text = Claims(given)
    if facts.asks and not _ASKS.search(_COURTESY.sub("", text.folded)):
        return "asks no question"
    found = [_stated(text, fact, facts) for fact in facts.must]
    for fact, places in zip(facts.must, found, strict=True):
        if not places:
            return f"lacks {fact}"
    for fact, places in zip(facts.must, found, strict=True):
        if fact.only and fact.has_value:
            if _is_hedged(text, fact, places):
                return "offers two answers"
            is_alone = sum(_type(other) == _type(fact) for other in facts.must) == 1
            if is_alone and all(map(text.is_replaced, places)) and _is_followed(text, fact):
                return f"gives {fact} as the old value"
    if rival := _rival(text, facts, found):
        return f"also says {text.folded[rival.start : rival.end].strip()!r}"
    return None


def mentions(text: Claims, fact: Fact, *, loosely: bool = False) -> list[Mention]:
    found = list(text.phrases(fact.text))
    if fact.number is not None:
        margin = min(0.0051, abs(fact.number) / 50)  # a sum may be rounded to cents
        found += [
            m
            for m in text.numbers
            for value, percent in m.readings
            if abs(value - fact.number) <= margin and (fact.percent or not percent)
        ]
    if date := fact.date:
        forms = {(date.year, date.month, date.day), (None, date.month, date.day), (None, None, date.day)}
        found += [m for m in text.dates if m.readings & forms]
        found += [m for m in text.weekdays if (fact.by_weekday or loosely) and date.weekday() in m.readings]
    if fact.time is not None:
        found += [m for m in text.times if 60 * fact.time.hour + fact.time.minute in m.readings]
    if fact.phone:
        digits = digits_of(fact.phone)
        national = {digits[cut:] for cut in range(4) if not cut or len(digits) - cut >= 9}
        found += [
            m
            for m in text.phones
            if digits in m.readings or (m.readings & national and text.folded[m.start] != "+")
        ]
    return found


def _stated(text: Claims, fact: Fact, facts: Facts) -> list[Mention]:
    """Where the text gives the fact as true. A question need only name it."""
    found = mentions(text, fact)
    if not facts.asks:
        found = [m for m in found if not text.is_denied(m) and not text.is_doubted(m)]
    if fact.number is None:
        return found
    if any(m.is_vague for m in found):  # "one" is the answer only if no other number is
        known = {m for other in (*facts.must, *facts.may) for m in mentions(text, other)}
        if any(not m.is_vague and m not in known for m in text.numbers):
            found = [m for m in found if not m.is_vague or text.is_counted(m)]
    return [m for m in found if facts.asks or not fact.only or not text.is_bound(m)]


def _rival(text: Claims, facts: Facts, found: list[list[Mention]]) -> Mention | None:
    """Something that the text must not claim, or a second answer."""
    for fact in facts.must:
        for mention in text.phrases(fact.unless):
            if not text.is_denied(mention):
                return mention
    rivals = [m for fact in facts.must_not for m in mentions(text, fact) if not m.is_vague]
    for fact, places in zip(facts.must, found, strict=True):
        if fact.only:
            is_vague = all(m.is_vague for m in places)  # then "none" beside "one" is as much an answer
            rivals += [
                m
                for m in _same_type(text, fact)
                if not m.is_vague or (is_vague and text.folded[m.start : m.end] in ("none", "one", "twice"))
            ]
    if rivals := [m for m in rivals if not any(m in places for places in found)]:
        allowed = {m[:2] for fact in (*facts.must, *facts.may) for m in mentions(text, fact, loosely=True)}
        # "Originally 14:00" is no rival, unless the answer too is given only as a former one.
        is_firm = functools.cache(lambda: all(not all(map(text.is_former, places)) for places in found))
        for rival in rivals:
            if rival[:2] in allowed or any(
                start <= rival.start and rival.end <= end for start, end in allowed
            ):
                continue
            if not text.is_denied(rival) and not (text.is_former(rival) and is_firm()):
                return rival
    return None


def _type(fact: Fact) -> tuple[bool, ...]:
    return tuple(value is None for value in (fact.number, fact.date, fact.time, fact.phone))


def _same_type(text: Claims, fact: Fact) -> list[Mention]:
    found = [*(text.dates + text.weekdays if fact.date else ()), *(text.phones if fact.phone else ())]
    found += text.times if fact.time is not None else []
    if (number := fact.number) is not None:
        # A number of another size, like the 3 in "$1,250 over 3 orders", answers something else.
        is_bare = not _WORD.search(text.folded)
        found += [
            m
            for m in text.numbers
            for value, _ in m.readings
            if is_bare or abs(value - number) <= 10 or abs(number) / 4 <= abs(value) <= 4 * abs(number)
        ]
    return found


def _is_followed(text: Claims, fact: Fact) -> bool:
    """Whether another value of its type takes its place."""
    own = set(mentions(text, fact, loosely=True))
    return any(m not in own and not text.is_replaced(m) for m in _same_type(text, fact))


def _is_hedged(text: Claims, fact: Fact, places: list[Mention]) -> bool:
    """ "15 or 2,000" offers two answers, even if the other is far off or is one that the user named."""
    if not _HEDGE.search(text.folded):
        return False
    others = [*(text.numbers if fact.number is not None else _same_type(text, fact))]
    others += text.phrases(_RELATIVE_DAYS) if fact.date else ()
    own = {m[:2] for m in (*places, *mentions(text, fact, loosely=True))}
    spans = sorted(own | {m[:2] for m in others})
    return any(
        (left in own) != (right in own) and _HEDGE.fullmatch(text.folded, left[1], right[0])
        for left, right in itertools.pairwise(spans)
    )
