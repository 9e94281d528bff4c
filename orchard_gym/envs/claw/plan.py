"""Play a scenario's oracle once. That proves the scenario sound, and gives the effects to expect."""

import math
from dataclasses import dataclass, field
from typing import Self

from orchard_gym.envs.claw.scenario import REQUEST, Event, Scenario, references
from orchard_gym.envs.claw.verifier.effects import Effect, History, is_write, kinds_to_keep_apart, net_effects
from orchard_gym.envs.claw.world import Entry, World


@dataclass
class Turn:
    """What the oracle does in one turn.

    Attributes:
        writes: All but the closing message.
        singly: If the world waits for one of the writes: the effects of each by itself.
        apart: Kinds of change that are not folded together in this turn; `None` for all.
    """

    writes: list[Entry] = field(default_factory=list)
    closing: Event | None = None
    effects: list[Effect] = field(default_factory=list)
    apart: frozenset[str] | None = None
    singly: dict[str, list[Effect]] = field(default_factory=dict)


class Plan:
    """Raises a `ValueError` that names the event, if one fails or can never happen.

    Attributes:
        steps: The oracle's events, in the order to play them.
        triggers: The ids of the oracle's writes that other events wait for in the middle of a turn.
        minted: The oracle's values that stand for others in the agent's play.
        links: By event id: the `{{references}}` to its result that are kept as such in the effects.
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
        self.links: dict[str, list[str]] = {}
        self.turns = [Turn() for _ in range(scenario.last_turn + 1)]
        self.steps = sorted(oracle, key=lambda e: (scenario.turns[e.id], e.ends_turn, world.done[e.id].place))
        for event in self.steps:
            turn = self.turns[scenario.turns[event.id]]
            if event.ends_turn:
                turn.closing = event
            elif is_write(entry := world.done[event.id], scenario):
                turn.writes.append(self._linked(entry))
        self.minted = frozenset(world.minted).union(*self.links.values())
        self.triggers = frozenset(
            event.id
            for event in self.steps
            for child in scenario.children[event.id]
            if child.kind != "oracle" and scenario.turns[child.id] == scenario.turns[event.id]
        )
        history, single_history = History(scenario), History(scenario)
        for turn in self.turns:
            if scenario.rules == "orchard":
                turn.apart = kinds_to_keep_apart(turn.writes, scenario)
            turn.effects = net_effects(turn.writes, scenario, turn.apart, history)
            for entry in turn.writes if self.triggers else ():
                if effects := net_effects([entry], scenario, None, single_history):
                    turn.singly[entry.event_id] = effects
        if idle := sorted(self.triggers.difference(*(turn.singly for turn in self.turns))):
            raise ValueError(f"event {idle[0]}: the world waits for it, but it changes nothing.")

    def _linked(self, entry: Entry) -> Entry:
        """A user's app may number things as they come, so its ids are compared by where they came from."""
        scenario = self.scenario
        if scenario.apps[scenario.tools[entry.tool].app].kind._notes_changes:
            return entry
        change, *rest = entry.changes
        fields = dict(change.after or {})
        for name, value in scenario.by_id[entry.event_id].arguments.items():
            if isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value)):
                sources = {
                    each: scenario.by_id.get(each) or scenario.by_id[each.rpartition(".")[0]]
                    for each in references(value)
                }
                tools = [scenario.tools.get(source.tool) for source in sources.values()]
                if tools and all(
                    tool and tool.writes and not scenario.apps[tool.app].kind._notes_changes for tool in tools
                ):
                    fields[name] = value
                    for each, source in sources.items():
                        self.links.setdefault(source.id, []).append(f"{{{{{each}}}}}")
        return entry._replace(changes=(change._replace(after=fields), *rest))

    def __deepcopy__(self, memo: object) -> Self:
        return self
