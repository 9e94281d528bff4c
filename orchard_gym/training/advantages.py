"""NoisyAgent's advantages."""

from collections.abc import Iterable

from orchard_gym.core.errors import InputError
from orchard_gym.training.outcomes import Rollout, listed, mean_and_spread, outcomes_of


def hybrid_advantages(rewards: Iterable[Rollout], noisy: Iterable[bool]) -> list[float]:
    """One group's advantages, with its clean and its noisy rollouts normalised apart.

    Pass a fault as `None`, NaN or its trace. It gets 0 and moves no other rollout's advantage. A side
    with one rollout, or with equal rewards, gets 0 too.

    >>> hybrid_advantages([1, 0, 0, 0, None], [False, False, True, True, True])
    [1.0, -1.0, 0.0, 0.0, 0.0]
    """
    outcomes, flags = outcomes_of(rewards, "rewards"), listed(noisy, "noisy")
    if len(outcomes) != len(flags):
        raise InputError(f"There are {len(outcomes)} rewards, but noisy has {len(flags)} entries.")
    if wrong := [flag for flag in flags if flag not in (True, False)]:
        raise InputError(f"noisy holds True or False for each rollout, not {wrong[0]!r:.100}.")
    advantages = [0.0] * len(outcomes)
    for side in (False, True):
        scored = {
            index: outcome.reward
            for index, outcome in enumerate(outcomes)
            if flags[index] == side and outcome.reward is not None
        }
        mean, spread = mean_and_spread(list(scored.values()))
        for index, reward in scored.items():
            advantages[index] = (reward - mean) / spread if spread else 0.0
    return advantages
