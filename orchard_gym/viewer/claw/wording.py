"""What the free text of an acted-out call has to say: from a writer's plain words to the verifier's facts."""

import contextlib
import dataclasses
import datetime
import re
from collections.abc import Iterable
from typing import Any

from orchard_gym.envs.claw.app import App, Compare, adapter
from orchard_gym.envs.claw.verifier.facts import Fact, Facts
from orchard_gym.envs.claw.verifier.mentions import Text

_FREE = (Compare.TEXT, Compare.TEXT_IF_GIVEN, Compare.FACTS_ONLY)
_NUMBER = re.compile(r"[$€£]?(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)(%?)")
_TIME, _DATE = re.compile(r"\d?\d:\d\d"), re.compile(r"\d{4}-\d\d-\d\d")
_TOKEN = re.compile(rf"{_DATE.pattern}|{_TIME.pattern}|{_NUMBER.pattern}|[^\W\d_]{{4,}}")
_FILLERS = re.compile(
    "about|also|been|before|could|dear|does|done|from|have|hello|here|into|just|know|please|regards|should"
    "|than|thanks?|that|their|them|then|there|they|this|very|well|were|what|when|will|with|would|your",
    re.IGNORECASE,
)
_GREETING = re.compile(r"^\s*(hi|hello|hey|dear)\b[^,!.\n]{0,40}[,!\n]", re.IGNORECASE)
_MOST_VALUES, _MOST_WORDS, _SHORT_ANSWER = 4, 2, 4


def free_text_arguments(kind: type[App], names: Iterable[str]) -> list[str]:
    free = {name for rules in kind._compared.values() for name, rule in rules.items() if rule in _FREE}
    return [name for name in names if name in free or name == "content"]


def suggest(text: str, known: str, *, is_the_answer: bool) -> list[str]:
    """The values, or else the words, that the text shares with what the agent is told.

    Few, since each one more fails some fair wording.
    """
    if is_the_answer and len(text.split()) <= _SHORT_ANSWER and text.strip(" .!"):
        return [text.strip(" .!")]
    told = {match[0].casefold() for match in _TOKEN.finditer(known)}
    tokens = list(dict.fromkeys(match[0] for match in _TOKEN.finditer(_GREETING.sub("", text))))
    if is_the_answer:  # which is what the user did not know
        tokens = [token for token in tokens if token.casefold() not in told]
        return ([token for token in tokens if not token.isalpha()] or [t for t in tokens[1:] if t.istitle()])[
            :2
        ]
    shared = [token for token in tokens if token.casefold() in told and not _FILLERS.fullmatch(token)]
    values = [token for token in shared if not token.isalpha()]
    return values[:_MOST_VALUES] or sorted(shared, key=len, reverse=True)[:_MOST_WORDS]


def facts_from(written: dict[str, Any], fair_texts: Iterable[str]) -> Facts:
    """A fact in plain words is a time, a date or a number if it looks like one.

    The other values in the writer's own text and in the user's messages are no rival answers.
    """
    lists = {
        name: [_fact(each) if isinstance(each, str) else each for each in value]
        for name, value in written.items()
        if isinstance(value, list)
    }
    facts: Facts = adapter(Facts).validate_python(written | lists)
    is_new = any(isinstance(each, str) for each in written.get("must", ()))
    if not (is_new and any(fact.has_value for fact in facts.must)):
        return facts
    may = dict.fromkeys([*facts.may, *(fact for text in fair_texts for fact in _values(text))])
    return dataclasses.replace(facts, may=tuple(fact for fact in may if fact not in facts.must_not))


def _fact(words: str) -> dict[str, Any]:
    words = words.strip()
    if number := _NUMBER.fullmatch(words):
        return {"number": float(number[1].replace(",", "")), "percent": bool(number[2])}
    if _TIME.fullmatch(words):
        return {"time": words.zfill(5)}
    return {"date": words} if _DATE.fullmatch(words) else {"text": [words] if words else []}


def _values(words: str) -> list[Fact]:
    text = Text(words)
    numbers = sorted(reading for m in text.numbers if not m.is_vague for reading in m.readings)
    facts = [Fact(number=value, percent=percent) for value, percent in numbers]
    for minutes in sorted(reading for m in text.times for reading in m.readings):
        with contextlib.suppress(ValueError):
            facts.append(Fact(time=datetime.time(*divmod(minutes, 60))))
    spans = (text.folded[m.start : m.end] for m in (*text.dates, *text.weekdays))
    return facts + [Fact(text=(span,)) for span in spans]
