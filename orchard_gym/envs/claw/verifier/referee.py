"""Judge an episode turn by turn."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.errors import Fault, first_few
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.claw.plan import Plan, Turn
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Event
from orchard_gym.envs.claw.verifier.compare import (
    Opinion,
    agree,
    bound,
    closing_problem,
    differences,
    translated,
    with_links,
)
from orchard_gym.envs.claw.verifier.effects import Effect, is_write, net_effects
from orchard_gym.envs.claw.verifier.matching import Matching
from orchard_gym.envs.claw.world import Entry, World

# What the user asked, what the text is for, the oracle's text and the agent's: whether they say the same.
Judge = Callable[[str, str, str, str], bool]

CLOSING = "the message to the user"


@dataclass
class Referee:
    """Attributes:
    since: Where in the log the turn began.
    earned: How many of the oracle's actions earlier turns had.
    guesses: Like `ids`, from the writes that were noticed before their turn was matched as a whole.
    """

    plan: Plan
    world: World
    judge: Judge | None
    turn: int = 0
    since: int = 0
    earned: int = 0
    ids: dict[str, Any] = field(default_factory=dict)
    guesses: dict[str, Any] = field(default_factory=dict)

    def notice(self, entry: Entry) -> None:
        """Start the events that wait for a write like this one."""
        plan, scenario, world = self.plan, self.plan.scenario, self.world
        writes = self._writes()
        # It may be the last of several calls that amount to one of the oracle's.
        given = net_effects(writes, scenario, None) + net_effects(writes, scenario, frozenset())
        ids = with_links(plan, self.ids | self.guesses, world.results)
        taken = None  # the oracle's write that this one stands for, if the world does not wait for it
        for event_id, wanted in plan.turns[self.turn].singly.items():
            is_trigger = event_id in plan.triggers
            if event_id in world.results or (
                taken and (not is_trigger or taken in scenario.by_id[event_id].after)
            ):
                continue
            if (found := self._completed_by(entry, wanted, given, ids)) is not None:
                self.guesses, taken = self.guesses | found, event_id
                world.results[event_id] = result = self._result(event_id, entry, found)
                if is_trigger:
                    return world.complete(event_id, entry, result)
        return None

    def _completed_by(
        self, entry: Entry, wanted: list[Effect], given: list[Effect], ids: dict[str, Any]
    ) -> dict[str, Any] | None:
        """The ids, if with this write the agent has all of the wanted effects."""
        is_new = False
        for ours in wanted:
            fits = [
                theirs
                for theirs in given
                if ours.change[:2] == theirs.change[:2]
                and differences(self.plan.scenario, ours, theirs, ids, agree) == []
            ]
            if not fits:
                return None
            latest = max(fits, key=lambda effect: effect.last.place)
            ids, is_new = bound(self.plan, ids, ours, latest), is_new or latest.last is entry
        return ids if is_new else None

    def end_turn(self, closing: Entry | None) -> Verdict | None:
        """The verdict, or `None` if the episode goes on. Without a closing message it never does."""
        turn, scenario, world = self.plan.turns[self.turn], self.plan.scenario, self.world
        writes = self._writes()
        given = net_effects(writes, scenario, turn.apart)
        doubts: list[Event] = []

        def put_off(event: Event, *_: str) -> bool:
            doubts.append(event)
            return True

        matching, problems = self._check(turn, writes, given, closing, put_off)
        is_over = closing is None or self.turn == scenario.last_turn
        if is_over and not problems:
            later = [event for event in self.plan.steps if scenario.turns[event.id] > self.turn]
            problems = [f"missing {later[0].tool} in a later turn"] if later else []
            if not later:
                world.settle()
        # The judge is asked only where all else is right, and no pairing can do without it.
        if doubts and not problems and not world.failure:
            matching, problems = self._check(turn, writes, given, closing, lambda *_: False)
            if problems:
                matching, problems = self._check(turn, writes, given, closing, self._opinions())
        if problems or world.failure:
            total = sum(len(each.effects) + bool(each.closing) for each in self.plan.turns)
            done = (self.earned + matching.right) / (max(total, 1) + max(len(given) - len(turn.effects), 0))
            said = (
                f"Turn {self.turn + 1}: {first_few(problems, between='; ', then='; ')}." if problems else ""
            )
            return Verdict(False, progress=min(done, 0.99), reason=f"{world.ending} {said}".strip())
        if closing is None or is_over:
            return Verdict(True, reason="Every action matches the oracle's.")
        self._begin_next_turn(matching, closing)
        return None

    def _writes(self) -> list[Entry]:
        return [
            entry
            for entry in self.world.log[self.since :]
            if entry.actor == "agent" and not entry.error and entry.tool != ANSWER
            if is_write(entry, self.plan.scenario)
        ]

    def _result(self, event_id: str, entry: Entry, ids: dict[str, Any]) -> Any:
        """What an oracle event's result is in the agent's play, where `entry` stands for it."""
        scenario = self.plan.scenario
        if not scenario.apps[scenario.tools[entry.tool].app].kind._notes_changes:
            return entry.result
        return translated(self.plan.results[event_id], ids)

    def _check(
        self, turn: Turn, writes: list[Entry], given: list[Effect], closing: Entry | None, opinion: Opinion
    ) -> tuple[Matching, list[str]]:
        scenario, world = self.plan.scenario, self.world
        settled = {name: world.results[name] for name in self.plan.links if name in world.done}
        ids = with_links(self.plan, self.ids, settled)
        matching = Matching(self.plan, world, turn.effects, given, ids, opinion)
        matching.solve()
        problems = list(matching.problems)
        if scenario.rules == "gaia2" and not problems:
            counts = Counter(entry.tool for entry in writes)
            counts.subtract(entry.tool for entry in turn.writes)
            problems = [f"{'extra' if n > 0 else 'missing'} {tool}" for tool, n in counts.items() if n]
        message = closing or Entry(len(world.log), world.now, "agent", ANSWER, {"content": ""})
        text = closing_problem(
            scenario, turn.closing, message.arguments["content"], opinion, worked=bool(given)
        )
        if turn.closing and closing is None and (text or scenario.rules == "gaia2"):
            problems.append(f"missing {CLOSING}")
        elif problem := text or (
            turn.closing and not problems and matching.timing_problem(turn.closing, message, message)
        ):
            problems.append(f"{CLOSING} {problem}")
        return matching, problems

    def _opinions(self) -> Opinion:
        requests = "\n".join(entry.arguments["content"] for entry in self.world.log if entry.tool == REQUEST)
        known: dict[tuple[str, str, str], bool] = {}

        def opinion(event: Event, name: str, wanted: str, given: str) -> bool:
            if self.judge is None:
                raise Fault(
                    f"The {name} of {event.tool} is worded unlike the oracle's, and has no facts to check. "
                    'Give the env a judge: judge={"model": ..., "base_url": ...}.',
                    code="judge_missing",
                )
            if (key := (f"the {name} of {event.tool}", wanted, given)) not in known:
                known[key] = self.judge(requests, *key)
            return known[key]

        return opinion

    def _begin_next_turn(self, matching: Matching, closing: Entry) -> None:
        scenario = self.plan.scenario
        self.ids, self.guesses = matching.ids, {}
        for event in self.plan.steps:
            if scenario.turns[event.id] == self.turn:
                effects = matching.matched.get(event.id)
                entry = max((e.last for e in effects), key=lambda e: e.place) if effects else closing
                self.world.complete(event.id, entry, self._result(event.id, entry, self.ids))
        self.earned += matching.right + 1
        self.turn, self.since = self.turn + 1, closing.place + 1
