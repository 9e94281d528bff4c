import itertools
import math
import random
from statistics import fmean

import pytest
from pytest import approx

from orchard_gym.rollouts.metrics import Score, confidence_interval, pass_at_k, pass_hat_k, summarize


def score(task_id, outcome, tags=()):
    fault = outcome if isinstance(outcome, str) else None
    success = outcome is True
    steps = 100 if fault else 3
    return Score(task_id, tags, success, fault, fault and "Why.", float(success), steps, 10, 2, 0.5, 2.0, 1.5)


@pytest.mark.parametrize("tries", range(1, 8))
def test_pass_rates_equal_a_count_over_all_subsets(tries):
    for successes, k in itertools.product(range(tries + 1), range(1, tries + 1)):
        subsets = list(itertools.combinations([number < successes for number in range(tries)], k))
        assert pass_at_k(tries, successes, k) == approx(fmean(map(any, subsets)))
        assert pass_hat_k(tries, successes, k) == approx(fmean(map(all, subsets)))


def test_pass_rates_are_unbiased():
    chances = {c: math.comb(6, c) * 0.3**c * 0.7 ** (6 - c) for c in range(7)}
    assert sum(chance * pass_at_k(6, c, 3) for c, chance in chances.items()) == approx(1 - 0.7**3)
    assert sum(chance * pass_hat_k(6, c, 3) for c, chance in chances.items()) == approx(0.3**3)


@pytest.mark.parametrize(
    ("counts", "interval"),
    [
        ([(1, 1)] * 5 + [(1, 0)] * 5, [0.2366, 0.7634]),
        ([(1, 1)] * 81 + [(1, 0)] * 182, [0.2553, 0.3662]),
        ([(1, 0)] * 20, [0, 0.1611]),
        ([(1, 1)] * 10, [0.7225, 1]),
        ([(1, 1)], [0.2065, 1]),
        ([(8, 8)] * 5 + [(8, 0)] * 5, [0.2366, 0.7634]),  # repeats that agree add nothing
        ([(10, 5)] * 10, [0.4038, 0.5962]),  # tasks that are alike count as 100 episodes
    ],
)
def test_the_interval_is_wilsons(counts, interval):
    assert confidence_interval(counts) == approx(interval, abs=1e-4)


def test_the_interval_covers_the_true_rate_when_tasks_differ():
    draw, covered = random.Random(0), 0
    for _ in range(1000):
        rates = [draw.betavariate(0.3, 0.7) for _ in range(40)]
        low, high = confidence_interval([(5, sum(draw.random() < rate for _ in range(5))) for rate in rates])
        covered += low <= 0.3 <= high
    assert 930 <= covered <= 970


def test_faults_are_counted_apart():
    summary = summarize(
        [score("a", outcome, ("x",)) for outcome in (True, True, False)]
        + [score("b", outcome, ("x", "y")) for outcome in (True, False, "infrastructure")]
        + [score("c", "model_failed", ("z",))] * 2
    )
    by_tag = summary.pop("by_tag")
    assert summary == {
        "version": 1,
        "episodes": 8,
        "tasks": 3,
        "faults": 3,
        "successes": 3,
        "success_rate": 3 / 5,
        "success_rate_with_faults": 3 / 8,
        "confidence_interval": approx([0.2307, 0.8824], abs=1e-4),
        "pass_at_k": approx({"1": 7 / 12, "2": 1, "3": 1}),
        "pass_hat_k": approx({"1": 7 / 12, "2": 1 / 6, "3": 0}),
        "mean_reward": 3 / 5,
        "mean_steps": 3,
        "prompt_tokens": 80,
        "completion_tokens": 16,
        "cost": 4,
        "seconds": 16,
        "agent_seconds": 12,
        "by_fault": {
            "infrastructure": {"episodes": 1, "example": "Why."},
            "model_failed": {"episodes": 2, "example": "Why."},
        },
    }
    assert {
        tag: (rates["success_rate"], rates["success_rate_with_faults"]) for tag, rates in by_tag.items()
    } == {
        "x": (3 / 5, 3 / 6),
        "y": (1 / 2, 1 / 3),
        "z": (None, 0),
    }


def test_no_episodes_give_no_rates():
    summary = summarize([])
    assert (summary["episodes"], summary["success_rate"], summary["pass_at_k"]) == (0, None, {})
