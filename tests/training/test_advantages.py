import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.training import hybrid_advantages
from tests.helpers import Counter, add
from tests.training.plays import SUBMIT, play

rewards = st.one_of(st.none(), st.sampled_from([0, 1]), st.integers(-4000, 4000).map(lambda n: n / 100))


@given(st.lists(st.tuples(rewards, st.booleans()), max_size=12))
def test_each_rollout_is_set_against_its_own_side(group):
    expected = []
    for reward, is_noisy in group:
        peers = [other for other, flag in group if flag == is_noisy and other is not None]
        expected.append(
            0 if reward is None or len(set(peers)) < 2 else (reward - np.mean(peers)) / np.std(peers)
        )
    got = hybrid_advantages([reward for reward, _ in group], [flag for _, flag in group])
    assert got == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "rewards", [[1], [1, 1, 1], [0.1 + 0.2, 0.3], [0.1] * 7, [1e15, 1e15 + 0.125], [0.3, np.float32(0.3)], []]
)
def test_rewards_that_differ_by_rounding_at_most_give_nothing(rewards):
    assert hybrid_advantages(rewards, [True] * len(rewards)) == [0] * len(rewards)


def test_a_fault_gets_nothing_and_moves_nothing():
    won, lost = play(Counter(), [add(2), SUBMIT]), play(Counter(), [SUBMIT])
    fault = play(Counter(), [og.call("fail", how="fault")])
    assert hybrid_advantages([won, fault, lost], [False] * 3) == [1, 0, -1]
    assert hybrid_advantages(np.array([1, math.nan, 1]), np.zeros(3, bool)) == [0, 0, 0]


@pytest.mark.parametrize(
    ("rewards", "noisy", "error"),
    [
        ([1, 0], [True], "2 rewards, but noisy has 1"),
        ([1, math.inf], [0, 0], "finite number"),
        ([[1, 0]], [False], "finite number"),
        ([1], ["user:0"], "True or False"),
        ([1], True, "noisy must be a list"),
    ],
)
def test_bad_input_is_named(rewards, noisy, error):
    with pytest.raises(og.InputError, match=error):
        hybrid_advantages(rewards, noisy)
