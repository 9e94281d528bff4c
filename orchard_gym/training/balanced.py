"""Orchard's Balanced Adaptive Rollout, and its group filter."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TypeVar

from orchard_gym.core.errors import InputError
from orchard_gym.training.outcomes import (
    STATUSES,
    Outcome,
    Rollout,
    count_of,
    listed,
    mean_and_spread,
    outcomes_of,
)

AnyRollout = TypeVar("AnyRollout", bound=Rollout)


@dataclass(frozen=True, kw_only=True)
class BalancedRollout:
    """Says how many more rollouts a prompt needs, and which of them to train on.

    It keeps no state, so one serves any number of prompts, threads and coroutines. A rollout is an
    `og.Trace`, an `Outcome`, a reward, or `None` for a fault.

    Args:
        group_size: The rollouts in a group.
        budget: The most that a prompt may spend.
        stride: How many are drawn between looks at the balance. By default, the whole budget.
            Unlike in the paper, it need not divide the budget.
        positive_share: The lowest and the highest share of successes in a balanced group.
    """

    group_size: int = 8
    budget: int = 16
    stride: int | None = None
    positive_share: tuple[float, float] = (0.375, 0.625)

    def __post_init__(self) -> None:
        vars(self).update({name: count_of(getattr(self, name), name) for name in ("group_size", "budget")})
        if self.budget < self.group_size:
            raise InputError(f"A budget of {self.budget} cannot fill a group of {self.group_size}.")
        if self.stride is not None:
            vars(self)["stride"] = count_of(self.stride, "stride")
            if self.stride > self.budget:
                raise InputError(f"A stride of {self.stride} is more than the budget of {self.budget}.")
        share = listed(self.positive_share, "positive_share")
        is_pair = len(share) == 2 and all(isinstance(end, Real) for end in share)
        if not is_pair or not 0 <= share[0] <= share[1] <= 1:
            raise InputError(f"positive_share must be (lowest, highest), from 0 to 1, not {share!r}.")
        vars(self)["positive_share"] = tuple(share)
        if not self._counts(*share):
            raise InputError(
                f"No group of {self.group_size} has a share of successes from {share[0]} to {share[1]}. "
                "Widen positive_share."
            )

    def needed(self, rollouts: Iterable[Rollout]) -> int:
        """How many more to draw for a prompt that has these. At 0, select its group."""
        positives, negatives, backfill = _ranked(outcomes_of(rollouts))
        missing = min(
            max(count - len(positives), 0) + max(self.group_size - count - len(negatives), 0)
            for count in self._counts(*self.positive_share)
        )
        # Strides that cannot complete a group are drawn together, which saves rounds and changes nothing.
        stride, spent = self.stride or self.budget, len(positives) + len(negatives) + len(backfill)
        return max(min(math.ceil(missing / stride) * stride, self.budget - spent), 0)

    def select(self, rollouts: Iterable[AnyRollout]) -> list[AnyRollout]:
        """The group to train on: successes, failures, then any backfill."""
        drawn = listed(rollouts, "rollouts")
        return [drawn[index] for index in self.select_indices(drawn)]

    def select_indices(self, rollouts: Iterable[Rollout]) -> list[int]:
        """Where in `rollouts` the group's members are."""
        outcomes = outcomes_of(rollouts)
        if len(outcomes) < self.group_size:
            raise InputError(
                f"A group of {self.group_size} cannot be had from {len(outcomes)} rollouts. "
                "Draw more until needed(rollouts) is 0."
            )
        positives, negatives, backfill = _ranked(outcomes)
        for count in self._counts(*self.positive_share) + self._counts(0, 1):
            if count <= len(positives) and self.group_size - count <= len(negatives):
                return positives[:count] + negatives[: self.group_size - count]
        return (positives + negatives + backfill)[: self.group_size]

    def _counts(self, lowest: float, highest: float) -> list[int]:
        """The numbers of successes that a group may have, best first."""
        # Rounded, or 0.28 of 25 would be a little more than 7.
        fewest, most = (round(share * self.group_size, 9) for share in (lowest, highest))
        ideal = round(round((fewest + most) / 2, 9))
        return sorted(range(math.ceil(fewest), math.floor(most) + 1), key=lambda count: abs(count - ideal))


def _ranked(outcomes: list[Outcome]) -> tuple[list[int], list[int], list[int]]:
    """The indices of the positives, the negatives and the backfill, each best first."""
    positives: list[int] = []
    negatives: list[int] = []
    backfill: list[int] = []
    for index, outcome in sorted(
        enumerate(outcomes), key=lambda each: (STATUSES.index(each[1].status), each[1].length)
    ):
        is_usable = outcome.status in ("completed", "truncated")
        (backfill if not is_usable else positives if outcome.success else negatives).append(index)
    return positives, negatives, backfill


def is_informative(group: Iterable[Rollout]) -> bool:
    """The group filter: whether it has no fault, a success, and rewards that differ."""
    outcomes = outcomes_of(group, "group")
    rewards = [outcome.reward for outcome in outcomes if outcome.reward is not None]
    has_success = any(outcome.success for outcome in outcomes)
    return len(rewards) == len(outcomes) and has_success and mean_and_spread(rewards)[1] > 0
