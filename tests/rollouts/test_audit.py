import gymnasium as gym
import pytest

import orchard_gym as og
from examples.refunds import Refunds
from tests.helpers import REFUNDS, Counter, Screen
from tests.rollouts import broken_envs as broken


def test_a_sound_env_passes_every_check():
    assert og.audit(Refunds, taskset=REFUNDS, concurrency=2) == {
        "passed": True,
        "tasks": 3,
        "checks": {"solution": 3, "nothing": 3, "near_miss": 2, "cheat": 0, "fork": 7, "repeat": 3},
        "repeated_in_new_process": True,
        "without_solution": [],
        "failures": [],
    }


def test_tasks_that_another_process_cannot_load_are_repeated_in_this_one():
    task = og.Task(id="open", prompt="Count.", data={"target": 1, "log": []})
    report = og.audit(Counter, taskset=og.Taskset([task]))
    assert (report["passed"], report["repeated_in_new_process"]) == (True, False)
    assert (report["without_solution"], report["checks"]["repeat"]) == (["open"], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "tasks", "check", "detail"),
    [
        (broken.NeverPasses, [2], "solution", "the reference solution earns 0"),
        (
            broken.PaysNothing,
            [1, 2],
            "solution",
            "the reference solution earns 0, no more than doing nothing",
        ),
        (broken.NeverStarts, [1, 2], "solution", "the task does not start: No disk."),
        (broken.AlwaysPasses, [1, 2], "nothing", "doing nothing earns 1 and counts as a success"),
        (broken.CrashingVerifier, [1, 2], "nothing", "doing nothing ends in a fault"),
        (broken.Lenient, [1], "near_miss", "near miss 1 earns 1"),
        (broken.Cheatable, [1, 2], "cheat", "one jump earns 1"),
        (broken.Unrepeatable, [1, 2], "repeat", "step 1: messages was"),
        (broken.HashOrdered, [1, 2], "repeat", "system_prompt was"),
        (broken.SharesState, [1, 2], "fork", "a fork after 0 steps went another way, at step 1: reward"),
        (broken.Uncopyable, [1, 2], "fork", "Uncopyable cannot be copied"),
    ],
)
def test_each_broken_promise_is_caught(env, tasks, check, detail):
    report = og.audit(env, limit=2)
    failed = {(failure["task_id"], failure["check"]) for failure in report["failures"]}
    assert (report["passed"], failed) == (False, {(f"count/{number}", check) for number in tasks})
    assert report["failures"][0]["detail"].startswith(detail)


@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [*(id for id in gym.registry if id.startswith("Orchard/")), Refunds(taskset=REFUNDS), Screen],
    ids=lambda env: env if isinstance(env, str) else None,
)
def test_every_env_conforms(env):
    og.check_env(env, limit=1)


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        (broken.AlwaysPasses, "count/1: doing nothing earns 1"),
        (broken.IgnoresTheSeed, "not equivalent|non-deterministic"),
        (broken.NoneInInfo, "info holds None"),
        (broken.TextOfItsOwn, "The text and the messages disagree"),
        (broken.FaultsOnBadCalls, "caused a fault"),
        (broken.ShiftingPrompt, "The prompt or the tools changed"),
        (broken.CrashingVerifier, "og.finish gave no verdict"),
    ],
)
def test_a_broken_env_does_not_conform(env, problem):
    with pytest.raises(AssertionError, match=problem):
        og.check_env(env, limit=1)


def test_attempts_that_cannot_be_run_prove_nothing():
    misspelt = [{"name": "ad", "arguments": {"amount": 1}}]
    task = og.Task(
        id="t", prompt="", data={"target": 1, "log": []}, solution=misspelt, near_misses=[misspelt]
    )
    failures = og.audit(Counter, taskset=og.Taskset([task]))["failures"]
    assert [failure["check"] for failure in failures] == ["solution", "near_miss"]
    assert "cannot be run: Error: There is no tool 'ad'" in failures[1]["detail"]
