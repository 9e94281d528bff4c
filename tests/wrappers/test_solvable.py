"""All noise at once, on every built-in taskset. benchmarks/noise.py plays many more tasks."""

import functools

import gymnasium as gym
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import orchard_gym as og
from tests.wrappers.plays import play
from tests.wrappers.test_stacks import noises, wrap

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("domain", "taskset", "examples"),
    [
        ("Claw", "mobile", 200),
        ("Claw", "office", 50),
        ("SWE", "starter", 4),
        pytest.param("SWE", "pypi-fixes", 1, marks=pytest.mark.index),
        ("GUI", "starter", 4),
        ("GUI", "office", 2),
        ("GUI", "miniwob", 6),
        ("GUI", "django-admin", 2),
    ],
)
def test_the_reference_wins_at_the_highest_rate_and_level(domain, taskset, examples):
    with wrap(gym.make(f"Orchard/{domain}-v0", taskset=taskset, split="all"), noises(1)) as env:
        tasks = og.get_tasks(env)

        @settings(max_examples=examples, phases=[Phase.generate])
        @given(place=st.integers(0, len(tasks) - 1), seed=st.integers(0, 2**32))
        def wins(place, seed):
            if "no-solution" not in tasks[place].tags:
                done = play(env, tasks[place].id, seed)
                assert done.reward == 1 and done.noise, done.reason

        wins()


def test_the_clean_actions_fail_more_often_the_more_noise_there_is():
    base = gym.make("Orchard/Claw-v0", split="test")
    clean = {task_id: play(base, task_id).actions for task_id in og.get_tasks(base).ids[:100]}

    @functools.cache
    def blind_wins(rate):
        env = wrap(base, [layer for layer in noises(rate) if layer.func.__name__ != "ApiDrift"])
        return sum(
            play(env, task_id, seed, actions).reward for seed, (task_id, actions) in enumerate(clean.items())
        )

    assert blind_wins(0) == 100 > 90 > blind_wins(0.1) > blind_wins(1) and blind_wins(1) < 50
