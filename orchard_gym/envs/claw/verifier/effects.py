"""From a turn's writes to what they amount to."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from orchard_gym.envs.claw.app import Change, Record
from orchard_gym.envs.claw.verifier.facts import Facts

if TYPE_CHECKING:
    from orchard_gym.envs.claw.scenario import Scenario
    from orchard_gym.envs.claw.world import Entry


class Effect(NamedTuple):
    """A change, with the writes that began and finished it.

    Attributes:
        was: The fields before an edit, also where the edit is split into removing and adding.
        facts: For the oracle's: what its free text must carry, by field.
    """

    change: Change
    first: "Entry"
    last: "Entry"
    was: Record | None
    facts: Mapping[str, Facts] = {}


class History:
    """What the oracle has done to each thing so far.

    A field that one write sets and a later one keeps is judged as it was when it was set, since the agent
    worded it in its own way then.
    """

    def __init__(self, scenario: "Scenario") -> None:
        self._scenario = scenario
        self._things: dict[tuple[str, str, str | None], tuple[Record | None, Mapping[str, Facts]]] = {}

    def note(self, change: Change, entry: "Entry") -> tuple[Record | None, Mapping[str, Facts]]:
        """The fields before the oracle first touched the thing, and the facts that hold now."""
        was, facts = change.before, self._scenario.by_id[entry.event_id].facts
        if change.key is not None:
            if change.before and change.after and (known := self._things.get(change[:3])):
                was, before, after = known[0], change.before, change.after
                facts = {n: each for n, each in known[1].items() if before.get(n) == after.get(n)} | {**facts}
            self._things[change[:3]] = was, facts
        return was, facts


def is_write(entry: "Entry", scenario: "Scenario") -> bool:
    """Opening a file to read it is none."""
    return scenario.tools[entry.tool].writes and bool(entry.changes or not entry.tool.endswith("__open"))


def net_effects(
    writes: Sequence["Entry"],
    scenario: "Scenario",
    apart: frozenset[str] | None,
    history: History | None = None,
) -> list[Effect]:
    """Fold the changes to each thing into one, which is nothing if they cancel out.

    A change that someone saw is never undone by a later one. The kinds in `apart`, or all if it is `None`,
    are not folded. The oracle's writes come with a `history`.
    """
    folded: list[Effect | None] = []
    unseen: dict[tuple[str, str, str | None], int] = {}
    for entry in writes:
        for change in entry.changes:
            if change.before == change.after:
                continue
            thing, first, known = change[:3], entry, history and history.note(change, entry)
            if (place := unseen.pop(thing, None)) is not None and (earlier := folded[place]):
                folded[place], first = None, earlier.first
                change = change._replace(before=earlier.change.before)
                if change.before == change.after and not change.seen:
                    continue
            if change.key is not None and not change.seen and apart is not None and change.kind not in apart:
                unseen[thing] = len(folded)
            folded.append(Effect(change, first, entry, *known or (change.before, {})))

    effects = []
    for effect in sorted(filter(None, folded), key=lambda effect: effect.first.place):
        change = effect.change
        if change.before and change.after and change.kind in scenario.apps[change.app].kind._replaceable:
            effects.append(effect._replace(change=change._replace(after=None)))
            effect = effect._replace(change=change._replace(before=None))
        effects.append(effect)
    return effects if apart is None else _without_restored(effects, scenario, apart)


def _without_restored(effects: list[Effect], scenario: "Scenario", apart: frozenset[str]) -> list[Effect]:
    """Removing a private thing and adding it again as it was leaves no trace but its id."""
    for removal in [e for e in effects if e.change.after is None and not e.change.seen]:
        app, kind, key, before, _, _ = removal.change
        if kind in apart or kind not in scenario.apps[app].kind._replaceable:
            continue
        for effect in effects:
            if effect.change.key != key and effect.change._replace(key=None) == (
                app,
                kind,
                None,
                None,
                before,
                False,
            ):
                effects = [e for e in effects if e is not removal and e is not effect]
                break
    return effects


def kinds_to_keep_apart(writes: Sequence["Entry"], scenario: "Scenario") -> frozenset[str]:
    """Where the oracle changes one thing twice with a deadline between, each change counts."""
    changed, kinds = set(), set()
    for entry in writes:
        for change in entry.changes:
            is_repeat = change.key is not None and change[:3] in changed
            # Checking out empties the cart, whenever it happens.
            if is_repeat and scenario.by_id[entry.event_id].is_timed and change.kind != "cart item":
                kinds.add(change.kind)
            changed.add(change[:3])
    return frozenset(kinds)
