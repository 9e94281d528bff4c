import threading

import gymnasium as gym
import pytest
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec

import orchard_gym as og
from orchard_gym.core.seam import ToolWrapper
from tests.helpers import Counter, add

SPEC = EnvSpec("Counter-v0", "tests.helpers:Counter", kwargs={"task_id": "count/2"})


class Noisy(ToolWrapper):
    def _on_messages(self, messages):
        return [{**message, "content": f"{message['content']} {self._rng.random()}"} for message in messages]


def started(env):
    env.reset(seed=0)
    env.step(add(1))
    return env


def test_a_branch_is_independent_and_outlives_its_parent():
    env = started(gym.make(SPEC))
    branch = og.fork(env)
    env.step(add(5))
    env.close()
    assert branch.unwrapped.log == [1]
    assert [branch.step(og.oracle_action(branch))[1] for _ in range(2)] == [0, 1]
    assert branch.observation_space is env.observation_space
    assert og.get_tasks(branch).taskset is og.get_tasks(env).taskset
    assert branch.spec == env.spec


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: Noisy(wrappers.TimeLimit(Noisy(env), 3)),
        lambda env: wrappers.FrameStackObservation(env, 2),
        lambda env: wrappers.FilterObservation(env, ["text"]),
        lambda env: wrappers.ClipReward(env, 0.1, 0.5),
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.DelayObservation(env, 1),
        wrappers.NormalizeReward,
        wrappers.Autoreset,
    ],
)
def test_a_branch_goes_on_as_its_parent_would(wrap):
    env = started(wrap(gym.make(SPEC)))
    branch = og.fork(og.fork(env))

    def rest(env):
        return [env.step(og.call("roll")), env.step(add(1)), og.finish(env), env.reset()]

    assert str(branch) == str(env)
    assert rest(branch) == rest(env)


def test_recorders_are_left_out():
    recorder = wrappers.RenderCollection(Counter(task_id="count/2", render_mode="ansi"))
    branch = og.fork(started(wrappers.RecordEpisodeStatistics(recorder)))
    assert str(branch) == "<RecordEpisodeStatistics<Counter instance>>"
    branch.step(add(1))
    assert og.finish(branch)[4]["episode"]["l"] == 3
    assert len(recorder.frame_list) == 2


class Live(Counter):
    forkable = False


class Forgetful(Counter, gym.utils.EzPickle):
    def __init__(self):
        Counter.__init__(self)
        gym.utils.EzPickle.__init__(self)


def locked(env):
    env.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Live, "Live does not fork"),
        (Forgetful, "A copy of Forgetful loses the episode"),
        (lambda: wrappers.TransformReward(Counter(), abs), "The wrapper TransformReward cannot be forked"),
        (lambda: locked(Counter()), "Counter cannot be copied: TypeError"),
        (lambda: locked(Noisy(Counter())), "Noisy cannot be copied: TypeError"),
    ],
)
def test_what_cannot_be_copied_is_named(make, message):
    env = started(make())
    with pytest.raises(og.ForkError, match=message):
        og.fork(env)
    env.step(add(1))
    assert env.unwrapped.total == 2
