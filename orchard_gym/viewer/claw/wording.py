"""What the free text of an acted-out call has to say: from a writer's plain words to the verifier's facts."""

import contextlib
import dataclasses
import datetime
import re
from collections.abc import Iterable, Iterator
from typing import Any

from orchard_gym.envs.claw.app import Compare, adapter
from orchard_gym.envs.claw.clock import moment
from orchard_gym.envs.claw.mobile.values import on
from orchard_gym.envs.claw.scenario import Scenario
from orchard_gym.envs.claw.verifier.facts import Fact, Facts
from orchard_gym.envs.claw.verifier.mentions import Mention, Text

_FREE = (Compare.TEXT, Compare.TEXT_IF_GIVEN, Compare.FACTS_ONLY)
_LIKE_A_TIME, _LIKE_A_DATE = re.compile(r"\d?\d:\d\d"), re.compile(r"\d{4}-\d\d-\d\d")
_MORNING = 7 * 60  # a bare 3:30 is in the afternoon


def free_texts(scenario: Scenario, tool: str, arguments: dict[str, Any]) -> dict[str, str]:
    """By the name that their facts go under, which for an edit is the field's."""
    kind = scenario.apps[scenario.tools[tool].app].kind
    free = {name for rules in kind._compared.values() for name, rule in rules.items() if rule in _FREE}
    fields = with_updates(arguments).items()
    return {name: str(value or "") for name, value in fields if name in free or name == "content"}


def with_updates(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | (updates if isinstance(updates := arguments.get("updates"), dict) else {})


def facts_from(written: dict[str, Any], fair_texts: Iterable[str], now: float) -> Facts:
    """A fact in plain words is a value if it is nothing but one.

    The other values in the writer's own text and in the user's messages are no rival answers.
    """
    lists = {
        name: [_fact(each, now) if isinstance(each, str) else each for each in value]
        for name, value in written.items()
        if isinstance(value, list)
    }
    facts: Facts = adapter(Facts).validate_python(written | lists)
    is_new = any(isinstance(each, str) for each in written.get("must", ()))
    if not (is_new and any(fact.has_value for fact in facts.must)):
        return facts
    may = dict.fromkeys([*facts.may, *(fact for text in fair_texts for fact in _harmless(Text(text), now))])
    judged = (*facts.must, *facts.must_not)
    return dataclasses.replace(facts, may=tuple(fact for fact in may if fact not in judged))


def values_in(text: Text, now: float) -> list[tuple[Mention, Fact]]:
    """The phone numbers, dates, times and numbers that a text surely gives, in its order."""
    found = [(each, Fact(phone=text.folded[each.start : each.end])) for each in text.phones]
    found += [(each, on(day, now)) for each in text.dates if (day := _day(each, now))]
    for each in text.times:
        minutes = min(each.readings, key=lambda reading: (reading < _MORNING, reading))
        found.append((each, Fact(time=datetime.time(*divmod(minutes, 60)))))
    for each in text.numbers:
        if not each.is_vague and not any(time.start <= each.start < time.end for time in text.times):
            found += [(each, Fact(number=value, percent=percent)) for value, percent in each.readings]
    return sorted(found, key=lambda pair: pair[0].start)


def _day(mention: Mention, now: float) -> datetime.date | None:
    """Without a year it is the nearest such day. `3/4` and `the 5th` are no certain one."""
    (year, month, day), *others = mention.readings
    today, days = moment(now).date(), []
    for each in [year] if year else range(today.year - 1, today.year + 2):
        with contextlib.suppress(ValueError, TypeError):
            days.append(datetime.date(each, month, day))
    return None if others else min(days, key=lambda each: abs(each - today), default=None)


def _fact(words: str, now: float) -> Fact | dict[str, Any]:
    text = Text(words := words.strip())
    for mention, fact in values_in(text, now):
        if not (text.folded[: mention.start] + text.folded[mention.end :]).strip("$€£%. "):
            return fact
    if _LIKE_A_TIME.fullmatch(words):  # so that 25:99 is refused
        return {"time": words}
    return {"date": words} if _LIKE_A_DATE.fullmatch(words) else {"text": [words] if words else []}


def _harmless(text: Text, now: float) -> Iterator[Fact]:
    yield from (fact for _, fact in values_in(text, now))
    yield from (Fact(text=(text.folded[each.start : each.end],)) for each in (*text.dates, *text.weekdays))
