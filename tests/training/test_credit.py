import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.training import rise_segments


@given(
    st.lists(st.integers(0, 20), max_size=12), st.integers(0, 4), st.sampled_from([np.float32, np.float64])
)
def test_segments_are_the_longest_runs_in_exact_arithmetic(twentieths, threshold, precision):
    spans = itertools.combinations(range(len(twentieths)), 2)
    rising = [
        (i, j) for i, j in spans if all(twentieths[t + 1] - twentieths[t] >= threshold for t in range(i, j))
    ]
    longest = [(i, j) for i, j in rising if (i - 1, j) not in rising and (i, j + 1) not in rising]
    assert rise_segments(np.array([n / 20 for n in twentieths], precision), threshold / 20) == longest


def test_the_threshold_counts_and_a_little_less_does_not():
    assert rise_segments([0.10, 0.15]) == [(0, 1)]
    assert rise_segments([0.10, 0.14999]) == []
    assert rise_segments([0.5, 0.5], threshold=1e-12) == []
    assert rise_segments([0.1, 0.2, 0.3, 0.3, 0.9, 0.0]) == [(0, 2), (3, 4)]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (([0, math.nan],), r"values\[1\]"),
        (([None],), r"values\[0\]"),
        (("0.1",), "must be a list"),
        (([0, 1], -0.1), "threshold"),
    ],
)
def test_bad_input_is_named(arguments, error):
    with pytest.raises(og.InputError, match=error):
        rise_segments(*arguments)
