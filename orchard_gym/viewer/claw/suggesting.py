"""A first guess at what an acted-out text must say. Each fact fails some fair wording, so they are few."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from orchard_gym.envs.claw.app import adapter
from orchard_gym.envs.claw.clock import WEEKDAYS
from orchard_gym.envs.claw.mobile import values
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Scenario
from orchard_gym.envs.claw.verifier.facts import Fact, Facts, mentions, problem_with
from orchard_gym.envs.claw.verifier.mentions import Mention, words
from orchard_gym.envs.claw.verifier.stance import Claims
from orchard_gym.envs.claw.world import World
from orchard_gym.viewer.claw import wording

Written = dict[str, Any]  # facts as a draft holds them

_WORD = re.compile(r"[^\W\d_]{3,}")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][^\W\d_]{2,}")
_FILLERS = re.compile(
    "about|also|and|are|been|before|but|can|could|dear|does|done|for|from|has|have|hello|her|here|him|his"
    "|into|just|know|not|our|please|regards|she|should|than|thanks?|that|the|their|them|then|there|they"
    "|this|very|was|well|were|what|when|will|with|would|you|your",
    re.IGNORECASE,
)
_COURTESIES = re.compile(
    r"^\s*(?i:hi|hello|hey|dear)\b[^,!.\n]{0,40}[,!\n]"
    r"|(,|\b(?i:thanks|thank you|cheers|best|regards|sincerely),?)\s+[A-Z]\w+( [A-Z]\w+)?[.!]?\s*$"
)
_WANTS_AN_ANSWER = re.compile(
    r"\b(tell|give|show) me\b|\blet me know (?!when|once|if)"
    r"|(^|[.!?,:]\s*|\band\s+)(what|which|who|whose|where|when|how)\b[^.!?]*\?",
    re.IGNORECASE,
)
_TOWN = re.compile(r"(\d+( [A-Z]\w+)+), [A-Z]\w+")  # after a street, which is enough
_STANCES = (values.DECLINES, values.CANCELLED, values.ACCEPTS)
_OPPOSITES = {"yes": "no", "no": "yes"}
_MOST_WORDS, _BARE_ANSWER, _LABEL_WORDS = 2, 3, 12  # in words
_LONGEST_NAME = 80


def told_in(world: World, actors: Collection[str] = ("user", "world")) -> str:
    entries = (entry for entry in world.log if entry.actor in actors)
    return "\n".join(str(value) for entry in entries for value in entry.arguments.values())


def _requests(scenario: Scenario, turn: int) -> str:
    own = (each for each in scenario.events if each.tool == REQUEST and scenario.turns[each.id] == turn)
    return "\n".join(str(each.arguments.get("content", "")) for each in own)


def wants_an_answer(scenario: Scenario, turn: int) -> bool:
    return bool(_WANTS_AN_ANSWER.search(_requests(scenario, turn)))


class Suggester:
    def __init__(self, world: World) -> None:
        self._scenario, self._now = world.scenario, world.scenario.start
        self._told = Claims(told_in(world))
        self._asked = Claims(told_in(world, ["user"]))
        self._fields: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for app, installed in self._scenario.apps.items():
            for field, name in _names_in(installed.state, ""):
                self._fields[app, field][name] = None

    def for_reply(self, given: str, turn: int) -> Written:
        scenario, text = self._scenario, Claims(given)
        if given.rstrip().endswith("?") and not problem_with(given, Facts(asks=True)):
            return {"must": self._longest_shared(given)[:1], "asks": True}
        has_worked = any(
            each.kind == "oracle" and each.tool != ANSWER and scenario.turns[each.id] == turn
            for each in scenario.events
        )
        is_question = not has_worked and (not turn or "?" in _requests(scenario, turn))
        if not (is_question or wants_an_answer(scenario, turn)):
            return {"must": []}
        if (first := words(given).partition(" ")[0]) in _OPPOSITES and not wants_an_answer(scenario, turn):
            return {"must": [first], "must_not": _unsaid([_OPPOSITES[first]], text)}
        if facts := self._answer(_TOWN.sub(r"\1", given), Claims(_requests(scenario, turn))):
            return facts
        new = [] if has_worked else _stated(_unsaid(_content_words(given), self._asked), given)
        return {"must": new if len(given.split()) <= _BARE_ANSWER else new[-1:]}

    def _answer(self, given: str, question: Claims) -> Written | None:
        """The values or names that the user did not know, or the one that they offered among others."""
        text, is_a_choice = Claims(given), _has(question, "or")
        names = self._names(text, self._asked)
        found = self._values(text, names)
        if not found and _has(question, "how many"):  # `one` and `none` are numbers here
            found = [Fact(number=value) for each in text.numbers[:1] for value, _ in each.readings]
        if new := [fact for fact in found if not mentions(self._asked, fact)]:
            return {"must": [*map(_plain, new)]}
        if names:
            return {"must": [*names], "must_not": _unsaid(_unsaid(self._rivals([*names]), text), self._asked)}
        if days := _unsaid([day for day in WEEKDAYS if _has(text, day)], self._asked):
            return {"must": days, "must_not": _unsaid(_unsaid([*WEEKDAYS], text), self._asked)}
        if is_a_choice and (offered := self._names(text, Claims(""))):
            first = min(offered, key=offered.__getitem__)
            return {"must": [first], "must_not": _unsaid(self._rivals([first]), text)}
        return {"must": [_plain(found[0])]} if found else None

    def for_argument(self, tool: str, name: str, given: str) -> Written | None:
        """`None` leaves it to need the very words."""
        must: list[Any]
        if name == "subject":
            is_named = _has(self._told, "subject") and _has(self._told, given)
            return {"must": [given] if is_named else []}
        if name.endswith(("location", "address")):
            return {"must": [_stored(values.place(given))]} if words(given.partition(",")[0]) else None
        is_message = name == "content" and not tool.endswith("_note")
        if is_message or len(given.split()) > _LABEL_WORDS:
            must = self._of_a_message(_COURTESIES.sub("", given))
        else:
            found = wording.values_in(text := Claims(given), self._now)
            rest = _without(text, [mention for mention, _ in found])
            must = [*(_plain(fact) for _, fact in found), *_stated(self._shared(rest), given)]
        return {"must": must} if must else None

    def _of_a_message(self, given: str) -> list[Any]:
        text = Claims(given)
        looked_up = {name: at for name, at in self._names(text, self._told).items() if " " in words(name)}
        must = [*map(_plain, self._values(text, looked_up)), *looked_up]
        dated = [*text.dates, *text.weekdays]
        names = [name for name in _NAME.findall(given) if _has(Claims(_without(text, dated)), name)]
        weekdays = [] if text.dates else [text.folded[each.start : each.end] for each in text.weekdays]
        must += _stated([*weekdays, *self._shared(" ".join(names))[:_MOST_WORDS]], given)
        stances = (fact for fact in _STANCES if mentions(self._told, fact))
        stance = next((fact for fact in stances if not problem_with(given, Facts(must=(fact,)))), None)
        return [*must, _stored(stance)] if stance else must or self._longest_shared(given)[:_MOST_WORDS]

    def _values(self, text: Claims, names: dict[str, Mention]) -> list[Fact]:
        """Those that it gives as true, and that are no part of a name."""
        found = (
            fact
            for mention, fact in wording.values_in(text, self._now)
            if not any(_holds(place, mention) for place in names.values()) and not text.is_replaced(mention)
            if not problem_with(text.folded, Facts(must=(replace(fact, only=False),)))
        )
        return list(dict.fromkeys(found))

    def _names(self, text: Claims, told: Claims) -> dict[str, Mention]:
        """The apps' own short texts that it holds whole, with where, but for those that were told."""
        known = {words(name): name for names in self._fields.values() for name in names}
        places = {name: place for name in known.values() for place in text.phrases((name,))}
        dated = [*text.dates, *text.weekdays]
        return {
            name: place
            for name, place in places.items()
            if not any(_holds(other, place) and other != place for other in (*places.values(), *dated))
            and not (_has(told, name) or text.is_denied(place))
        }

    def _rivals(self, answers: list[str]) -> list[str]:
        """What the same fields hold in other records, or a list of every candidate would pass."""
        right = set(map(words, answers))
        fields = (names for names in self._fields.values() if right & set(map(words, names)))
        return list(dict.fromkeys(name for names in fields for name in names))

    def _shared(self, given: str) -> list[str]:
        return [word for word in _content_words(given) if _has(self._told, word)]

    def _longest_shared(self, given: str) -> list[str]:
        return _stated(sorted(self._shared(_COURTESIES.sub("", given)), key=len, reverse=True), given)


def _names_in(value: Any, field: str) -> Iterator[tuple[str, str]]:
    """Each short text of an app with its field's name. An address counts up to its first comma."""
    if isinstance(value, dict):
        if "first_name" in value and "last_name" in value:
            yield "full name", f"{value['first_name']} {value['last_name']}"
        for name, item in value.items():
            yield from _names_in(item, field if field == "id_to_name" else str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names_in(item, field)
    elif isinstance(value, str) and len(value) <= _LONGEST_NAME and field not in ("content", "description"):
        name = value.partition(",")[0] if field.endswith(("location", "address")) else value
        if _WORD.search(name) and not field.endswith("id") and not _FILLERS.fullmatch(name):
            yield field, name


def _content_words(given: str) -> list[str]:
    return list(
        {each.casefold(): each for each in _WORD.findall(given) if not _FILLERS.fullmatch(each)}.values()
    )


def _has(text: Claims, phrase: str) -> bool:
    return any(text.phrases((phrase,)))


def _unsaid(phrases: list[str], text: Claims) -> list[str]:
    return [phrase for phrase in phrases if not _has(text, phrase)]


def _stated(phrases: list[str], given: str) -> list[str]:
    """Without those that the text denies, which it would fail by itself."""
    return [each for each in phrases if not problem_with(given, Facts(must=(Fact(text=(each,)),)))]


def _holds(outer: Mention, inner: Mention) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _without(text: Claims, places: list[Mention]) -> str:
    hidden = {at for place in places for at in range(place.start, place.end)}
    return "".join(" " if at in hidden else letter for at, letter in enumerate(text.folded))


def _plain(fact: Fact) -> str:
    return (
        str(fact) if fact.number is None else f"{fact.number:f}".rstrip("0").rstrip(".") + "%" * fact.percent
    )


def _stored(fact: Fact) -> Any:
    return adapter(Fact).dump_python(fact, mode="json", exclude_defaults=True)
