"""Play a scenario's oracle once. That proves the scenario sound, and gives the effects to expect."""

import math
from dataclasses import dataclass, field
from typing import Self

from orchard_gym.envs.claw.scenario import REQUEST, Event, Scenario
from orchard_gym.envs.claw.verifier.effects import Effect, kinds_to_keep_apart, net_effects
from orchard_gym.envs.claw.world import Entry, World


@dataclass
class Turn:
    """What the oracle does in one turn.

    Attributes:
        writes: All but the closing message.
        apart: Kinds of change that are not folded together in this turn; `None` for all.
    """

    writes: list[Entry] = field(default_factory=list)
    closing: Event | None = None
    effects: list[Effect] = field(default_factory=list)
    apart: frozenset[str] | None = None


class Plan:
    """Raises a `ValueError` that names the event, if one fails or can never happen.

    Attributes:
        steps: The oracle's events, in the order to play them.
        triggers: The oracle's writes that other events wait for in the middle of a turn.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        world = World(scenario, plays_oracle=True)
        world.advance(math.inf)
        world.settle()
        for entry in world.log:
            if entry.error:
                raise ValueError(f"event {entry.event_id}: {entry.error}")
        if world.failure:
            raise ValueError(f"The oracle's own play fails: {world.failure}")
        oracle = [event for event in scenario.events if event.kind == "oracle"]
        if not oracle:
            raise ValueError("It has no oracle event, so no episode could be scored.")
        if never := [event.id for event in oracle if event.id not in world.done]:
            raise ValueError(f"event {never[0]}: it is never reached when the oracle plays.")
        requests = [
            entry for entry in world.log if entry.tool == REQUEST and not scenario.turns[entry.event_id]
        ]
        if not requests:
            raise ValueError("It has no message from the user to start with.")

        self.request = requests[0]
        self.results = world.results
        self.minted = frozenset(world.minted)
        self.turns = [Turn() for _ in range(scenario.last_turn + 1)]
        self.steps = sorted(oracle, key=lambda e: (scenario.turns[e.id], e.ends_turn, world.done[e.id].place))
        for event in self.steps:
            turn = self.turns[scenario.turns[event.id]]
            if event.ends_turn:
                turn.closing = event
            elif scenario.tools[event.tool].writes:
                turn.writes.append(world.done[event.id])
        for turn in self.turns:
            if scenario.rules == "orchard":
                turn.apart = kinds_to_keep_apart(turn.writes, scenario)
            turn.effects = net_effects(turn.writes, scenario, turn.apart)
        self.triggers = [
            world.done[event.id]
            for event in self.steps
            if not event.ends_turn and any(child.kind != "oracle" for child in scenario.children[event.id])
        ]

    def __deepcopy__(self, memo: object) -> Self:
        return self
