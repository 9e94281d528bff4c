"""Pair a turn's effects with the oracle's: one to one, in order, and on time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import Event, references
from orchard_gym.envs.claw.verifier.compare import Anything, Opinion, bound, differences, show
from orchard_gym.envs.claw.verifier.effects import Effect
from orchard_gym.envs.claw.world import Entry, World

EARLY, LATE = 10, 25  # seconds of tolerance, as in Gaia2
_MAX_TRIES = 20_000  # dead ends in the search for a pairing, after which the turn fails


class Mismatch(NamedTuple):
    """An effect of the oracle's, of the agent's, or a pair of them, and what is wrong there."""

    wanted: Effect | None
    given: Effect | None
    detail: str = ""


@dataclass
class Matching:
    """Attributes:
    ids: The oracle's ids, with the agent's that stand for them.
    matched: By oracle event id: the agent's effects that stand for it.
    problems: After a failed `solve`: what is missing, extra, wrong, early or late.
    mismatches: The same, with the effects that it is about.
    """

    plan: Plan
    world: World
    wanted: Sequence[Effect]
    given: Sequence[Effect]
    ids: dict[str, Any]
    opinion: Opinion
    matched: dict[str, list[Effect]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    right: int = 0  # how many of the oracle's effects the agent has

    def solve(self) -> bool:
        by_kind: dict[tuple[str, str], list[int]] = defaultdict(list)
        for place, effect in enumerate(self.given):
            by_kind[effect.change[:2]].append(place)
        options = [by_kind[effect.change[:2]] for effect in self.wanted]
        is_even = len(self.given) == len(self.wanted)
        # Most turns that are right are so at the first tries.
        if not (is_even and self._search(options, 10 + 4 * len(options))):
            options = self._narrow(options)
            pairs = _most_pairs(options)
            is_possible = is_even and len(pairs) == len(options)
            if not (is_possible and self._search(options, _MAX_TRIES, self._twins(options))):
                self._explain(pairs)
                return False
        self.right = len(self.wanted)
        return True

    def timing_problem(self, event: Event, first: Entry, last: Entry) -> str | None:
        scenario = self.plan.scenario
        since = scenario.start
        for parent in event.after:
            if (anchor := self.anchor(parent)) is None or anchor[0] >= first.place:
                return f"came before {_name(scenario.by_id[parent])}"
            since = max(since, anchor[1])
            if scenario.by_id[parent].is_timed and (problem := self._hidden_timing(scenario.by_id[parent])):
                return problem
        if event.is_timed:
            due = event.due(since)
            if first.time < due - EARLY and event.comparator != "LESS_THAN":
                return f"was {due - first.time:.0f} s early"
            if last.time > due + LATE and event.comparator != "GREATER_THAN":
                return f"was {last.time - due:.0f} s late"
        elif first.time < since - EARLY:
            return f"was {since - first.time:.0f} s early"
        return None

    def _hidden_timing(self, event: Event) -> str | None:
        """A timed write that left no effect of its own is judged by the agent's calls of the same tool."""
        if event.kind != "oracle" or self.matched.get(event.id) or event.id in self.world.done:
            return None
        calls = (e for e in self.world.log if e.tool == event.tool and e.actor == "agent" and e.changes)
        problems = [self.timing_problem(event, call, call) for call in calls]
        return f"follows {_name(event)}, which {problems[-1]}" if problems and all(problems) else None

    def anchor(self, event_id: str) -> tuple[float, float] | None:
        """Where in the log an event began, and when it was over; `None` if it has not happened."""
        if effects := self.matched.get(event_id):
            # A write may have several effects, and may be the parent of none of its own.
            return max(e.first.place for e in effects) - 0.5, max(e.last.time for e in effects)
        if entry := self.world.done.get(event_id):
            return entry.place, entry.time
        event = self.plan.scenario.by_id[event_id]
        if event.kind != "oracle":
            return None
        # It left no effect of its own, like filling a cart that is then checked out. Its wait still holds.
        anchors = [(-1.0, self.plan.scenario.start), *map(self.anchor, event.after)]
        if None in anchors:
            return None
        place, time = max(a[0] for a in anchors if a), max(a[1] for a in anchors if a)
        if event.is_timed and event.comparator != "LESS_THAN":
            time = time + event.delay if event.at is None else event.at
        return place, time

    def _search(self, options: list[list[int]], tries: int, twins: dict[int, int] | None = None) -> bool:
        """Backtrack, since an early choice can leave a later action with no partner."""
        chosen: list[tuple[int, int, dict[str, Any]]] = []  # option's position, agent's effect, ids before
        used: set[int] = set()
        start = 0
        while (number := len(chosen)) < len(self.wanted):
            wanted = self.wanted[number]
            if twins and number in twins:
                start = max(start, chosen[twins[number]][0] + 1)
            for position in range(start, len(options[number])):
                if (place := options[number][position]) not in used and self._fits(wanted, self.given[place]):
                    chosen.append((position, place, self.ids))
                    used.add(place)
                    self._pair(wanted, self.given[place])
                    start = 0
                    break
            else:
                tries -= 1
                if not chosen:
                    return False
                while chosen:
                    start, place, self.ids = chosen.pop()
                    used.remove(place)
                    self.matched[self.wanted[len(chosen)].first.event_id].pop()
                    if tries > 0:
                        break
                if tries <= 0:
                    return False
                start += 1
        return True

    def _twins(self, options: list[list[int]]) -> dict[int, int]:
        """For each effect, an earlier one that could swap with it, so that only one order need be tried."""
        scenario = self.plan.scenario
        named = {name for event in scenario.events for name in references(event.arguments)}
        named |= {name.rpartition(".")[0] for name in named}
        twins: dict[int, int] = {}
        latest: dict[object, int] = {}
        for number, wanted in enumerate(self.wanted):
            event = scenario.by_id[wanted.first.event_id]
            if len(wanted.first.changes) == 1 and event.id not in named and not references(event.arguments):
                children = tuple(child.id for child in scenario.children[event.id])
                role = tuple(options[number]), event.after, event.delay, event.at, event.comparator, children
                if role in latest:
                    twins[number] = latest[role]
                latest[role] = number
        return twins

    def _fits(self, wanted: Effect, given: Effect) -> bool:
        if self._timing(wanted, given):
            return False
        return differences(self.plan.scenario, wanted, given, self.ids, self.opinion) == []

    def _timing(self, wanted: Effect, given: Effect) -> str | None:
        scenario = self.plan.scenario
        event = scenario.by_id[wanted.first.event_id]
        last = given.last if wanted.first is wanted.last else given.first  # later edits have no deadline
        return self.timing_problem(event, given.first, last)

    def _pair(self, wanted: Effect, given: Effect) -> None:
        self.matched[wanted.first.event_id].append(given)
        self.ids = bound(self.plan, self.ids, wanted, given)

    def _loose_ids(self) -> dict[str, Any]:
        keys = Counter(effect.change.key for effect in self.wanted)
        again = [key for key, count in keys.items() if key and count > 2]  # edited, then changed once more
        return dict.fromkeys(self.plan.minted, Anything()) | self.ids | dict.fromkeys(again, Anything())

    def _narrow(self, options: list[list[int]]) -> list[list[int]]:
        ids, scenario = self._loose_ids(), self.plan.scenario
        return [
            [
                place
                for place in places
                if differences(scenario, wanted, self.given[place], ids, self.opinion) == []
            ]
            for wanted, places in zip(self.wanted, options, strict=True)
        ]

    def _explain(self, pairs: dict[int, int]) -> None:
        scenario, loose = self.plan.scenario, self._loose_ids()
        paired = set(pairs.values())
        spare = [effect for place, effect in enumerate(self.given) if place not in paired]
        for number, wanted in enumerate(self.wanted):
            if number in pairs:
                given = self.given[pairs[number]]
                unknown = dict.fromkeys(self.plan.minted, Anything())
                wrong = differences(scenario, wanted, given, unknown | self.ids, self.opinion)
                late = self._timing(wanted, given)
                self._pair(wanted, given)
                if late or wrong != []:
                    detail = late or "refers to the wrong earlier result"
                    self.mismatches.append(Mismatch(wanted, given, detail))
                    self.problems.append(f"{_call(given.last)} {detail}")
                self.right += not late and wrong == []
                continue
            near = [
                (wrong, effect)
                for effect in spare
                if effect.change[:2] == wanted.change[:2]
                and (wrong := differences(scenario, wanted, effect, loose, self.opinion, in_full=True))
            ]
            if near:
                wrong, effect = min(near, key=lambda entry: len(entry[0]))
                spare.remove(effect)
                self.mismatches.append(Mismatch(wanted, effect, "; ".join(wrong)))
                self.problems.append(f"wrong {effect.last.tool}: {'; '.join(wrong)}")
            else:
                self.mismatches.append(Mismatch(wanted, None))
                self.problems.append(f"missing {_call(wanted.last)}")
        self.mismatches += [Mismatch(None, effect) for effect in spare]
        self.problems += [f"extra {_call(effect.last)}" for effect in spare]
        self.problems = list(dict.fromkeys(self.problems)) or ["an action refers to the wrong earlier result"]


def _most_pairs(options: list[list[int]]) -> dict[int, int]:
    """A largest one-to-one pairing, by augmenting paths. It keeps to the order of both lists where it can."""
    owner: dict[int, int] = {}

    def claim(number: int, seen: set[int]) -> bool:
        for place in sorted(options[number], key=owner.__contains__):
            if place not in seen:
                seen.add(place)
                if place not in owner or claim(owner[place], seen):
                    owner[place] = number
                    return True
        return False

    for number in range(len(options)):
        claim(number, set())
    return {number: place for place, number in owner.items()}


def _call(entry: Entry) -> str:
    arguments = ", ".join(f"{name}={show(value)}" for name, value in entry.arguments.items() if value)
    return f"{entry.tool}({arguments})"


def _name(event: Event) -> str:
    return f"{event.tool or event.kind} (event {event.id})"
