"""From a turn's writes to what they amount to."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from orchard_gym.envs.claw.app import Change, Record

if TYPE_CHECKING:
    from orchard_gym.envs.claw.scenario import Scenario
    from orchard_gym.envs.claw.world import Entry


class Effect(NamedTuple):
    """A change, with the writes that began and finished it.

    Attributes:
        was: The fields before an edit, also where the edit is split into removing and adding.
    """

    change: Change
    first: "Entry"
    last: "Entry"
    was: Record | None


def net_effects(
    writes: Sequence["Entry"], scenario: "Scenario", apart: frozenset[str] | None
) -> list[Effect]:
    """Fold the changes to each thing into one, which is nothing if they cancel out.

    A change that someone saw is never undone by a later one. The kinds in `apart`, or all if it is `None`,
    are not folded.
    """
    folded: list[Effect | None] = []
    unseen: dict[tuple[str, str, str | None], int] = {}
    for entry in writes:
        for change in entry.changes:
            if change.before == change.after:
                continue
            thing, first = change[:3], entry
            if (place := unseen.pop(thing, None)) is not None and (earlier := folded[place]):
                folded[place], first = None, earlier.first
                change = change._replace(before=earlier.change.before)
                if change.before == change.after and not change.seen:
                    continue
            if change.key is not None and not change.seen and apart is not None and change.kind not in apart:
                unseen[thing] = len(folded)
            folded.append(Effect(change, first, entry, change.before))

    effects = []
    for effect in sorted(filter(None, folded), key=lambda effect: effect.first.place):
        change = effect.change
        if change.before and change.after and change.kind in scenario.apps[change.app].kind._replaceable:
            effects.append(effect._replace(change=change._replace(after=None)))
            effect = effect._replace(change=change._replace(before=None))
        effects.append(effect)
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
