"""A scenario's events, each with what the verifier made of the agent's try at it."""

import re
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.envs.claw.app import adapter
from orchard_gym.envs.claw.plan import Turn
from orchard_gym.envs.claw.scenario import Event
from orchard_gym.envs.claw.verifier.compare import Opinion
from orchard_gym.envs.claw.verifier.effects import Effect
from orchard_gym.envs.claw.verifier.facts import Facts
from orchard_gym.envs.claw.verifier.matching import Matching
from orchard_gym.envs.claw.verifier.referee import CLOSING, Referee
from orchard_gym.envs.claw.world import Entry

_TIMING = re.compile(
    r"(?:follows \S+ \(event .*\), which )?was \d+ s (late|early)|came before \S+ \(event .*\)"
)
_UNREAD = "is worded unlike the oracle's, and no judge model gave a verdict on that."


@dataclass
class KeepingReferee(Referee):
    """Attributes:
    judged: By turn: the pairing, the problems and the closing message.
    unread: By turn: the events whose wording passed only because the judge was put off.
    """

    judged: dict[int, tuple[Matching, list[str], Entry | None]] = field(default_factory=dict)
    unread: dict[int, set[str]] = field(default_factory=dict)
    had_a_judge: bool = True
    _asking: Opinion | None = None

    def _opinions(self) -> Opinion:
        self._asking = super()._opinions()
        return self._asking

    def _check(
        self, turn: Turn, writes: list[Entry], given: list[Effect], closing: Entry | None, opinion: Opinion
    ) -> tuple[Matching, list[str]]:
        unread = self.unread[self.turn] = set()

        def noting(event: Event, name: str, wanted: str, written: str) -> bool:
            agrees = opinion(event, name, wanted, written)
            if agrees and not (self.had_a_judge and opinion is self._asking):
                unread.add(event.id)
            return agrees

        matching, problems = super()._check(turn, writes, given, closing, noting)
        self.judged[self.turn] = matching, problems, closing
        return matching, problems


def describe(event: Event) -> dict[str, Any]:
    facts = adapter(dict[str, Facts]).dump_python(dict(event.facts), mode="json", exclude_defaults=True)
    names = ("id", "kind", "tool", "arguments", "after", "delay", "at", "comparator")
    return {name: getattr(event, name) for name in names} | {"facts": facts}


def nodes(referee: KeepingReferee) -> list[dict[str, Any]]:
    """`status` is `matched`, `missed`, `extra`, `late`, `early` or `wrong` for what the verifier judged."""
    scenario, world = referee.plan.scenario, referee.world
    shown = {}
    for event in sorted(scenario.events, key=lambda each: bool(each.after) or each.kind != "user"):
        entry = None if event.kind == "oracle" else world.done.get(event.id)
        is_unjudged = event.kind == "oracle" and scenario.turns[event.id] in referee.judged
        status = "unjudged" if is_unjudged else "happened" if entry else "unreached"
        shown[event.id] = describe(event) | _finding(status, entry, entry.error if entry else "")
    extras = []
    for number, (matching, problems, closing) in referee.judged.items():
        turn = referee.plan.turns[number]
        for wanted in turn.effects:
            given = matching.matched.get(wanted.first.event_id)
            for event_id in (wanted.first.event_id, wanted.last.event_id):
                shown[event_id] |= _finding("matched", given[-1].last if given else None)
        for wanted_effect, given_effect, detail in matching.mismatches:
            entry = given_effect.last if given_effect else None
            if wanted_effect is None:
                assert entry is not None
                extras.append(entry)
            else:
                for event_id in (wanted_effect.first.event_id, wanted_effect.last.event_id):
                    shown[event_id] |= _finding(_status(detail) if entry else "missed", entry, detail)
        if turn.closing:
            detail = next((each[len(CLOSING) + 1 :] for each in problems if each.startswith(CLOSING)), "")
            status = _status(detail) if detail else "matched" if closing else "unjudged"
            is_missing = f"missing {CLOSING}" in problems
            shown[turn.closing.id] |= _finding("missed" if is_missing else status, closing, detail)
        for event_id in referee.unread[number]:
            if shown[event_id]["status"] == "matched":
                shown[event_id] |= {"status": "unjudged", "detail": _UNREAD}
    return [*shown.values(), *map(_extra, {entry.place: entry for entry in extras}.values())]


def _status(detail: str) -> str:
    timing = _TIMING.fullmatch(detail)
    return (timing[1] or "early") if timing else "wrong"


def _finding(status: str, entry: Entry | None, detail: str = "") -> dict[str, Any]:
    return {"status": status, "detail": detail, "entry": entry.place if entry else None}


def _extra(entry: Entry) -> dict[str, Any]:
    event = Event(id=f"extra {entry.place}", kind="oracle", tool=entry.tool, arguments=entry.arguments)
    return describe(event) | _finding("extra", entry)
