"""All wrappers together: in any order, from a spec, forked, and in vector envs."""

import contextlib
import functools
import pickle
import random

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

import orchard_gym as og
from orchard_gym import wrappers as w
from orchard_gym.wrappers.base import Unsuited
from tests.helpers import Counter
from tests.wrappers.envs import Ledger
from tests.wrappers.plays import play

NOISES = (w.ToolNoise, w.UserNoise, w.EventNoise, w.ApiDrift, w.ScreenNoise)
LIMITS = (
    functools.partial(w.WallClockLimit, seconds=1e6),
    functools.partial(w.SimulatedTimeLimit, seconds=1e6),
    functools.partial(w.TokenLimit, tokens=10**7, tell=True),
    functools.partial(w.ThinkingTime, seconds=0.25),
)
ENVS = {
    "claw": EnvSpec(
        "Claw-v0", "orchard_gym.envs.claw.env:ClawEnv", kwargs={"task_id": "first-claim-wins/315"}
    ),
    "swe": EnvSpec("SWE-v0", "orchard_gym.envs.swe.env:SWEEnv", kwargs={"task_id": "cadence/1"}),
    "gui": EnvSpec("GUI-v0", "orchard_gym.envs.gui.env:GUIEnv", kwargs={"task_id": "book-stay/311"}),
    "own": EnvSpec("Ledger-v0", "tests.wrappers.envs:Ledger", kwargs={"task_id": "count/4"}),
}


def noises(rate, level=3):
    return [functools.partial(kind, rate=rate, level=level) for kind in NOISES]


def wrap(env, layers):
    """With those that suit it."""
    for layer in layers:
        with contextlib.suppress(Unsuited):
            env = layer(env)
    return env


def stacked(env):
    return wrap(env, [*noises(0.6), *LIMITS])


@pytest.fixture(params=ENVS)
def base(request):
    with gym.make(ENVS[request.param], disable_env_checker=True) as env:
        yield env


def test_any_order_gives_the_same_episode_also_from_a_spec(base):
    layers = [*noises(1), *LIMITS, functools.partial(gym.wrappers.TimeLimit, max_episode_steps=999)]
    first = play(wrap(base, layers))
    assert first.reward == 1 and {"tool", "user", "drift"} <= {entry["source"] for entry in first.noise}
    for seed in range(2):
        random.Random(seed).shuffle(layers)
        env = wrap(base, layers)
        assert play(env) == first
    with gym.make(EnvSpec.from_json(env.spec.to_json())) as rebuilt:
        assert play(rebuilt) == first


def test_a_fork_plays_on_as_its_parent_does(base):
    env = stacked(base)
    whole = play(env, seed=1)
    env.reset(seed=1)
    for number, action in enumerate(whole.actions):
        if number in (0, len(whole.actions) // 2):
            with og.fork(env) as branch:
                assert og.get_tools(branch) == og.get_tools(env)
                for wanted, info in zip(whole.actions[number:], whole.infos[number + 1 :], strict=True):
                    assert og.oracle_action(branch) == wanted
                    assert branch.step(wanted)[4] == info
        assert og.oracle_action(env) == action
        assert env.step(action)[4] == whole.infos[number + 1]


def test_noise_at_rate_zero_and_a_wrapped_envs_own_steps_are_clean(base):
    clean = play(base)
    silent = play(wrap(base, noises(0)))
    assert (silent.texts, silent.actions, silent.noise) == (clean.texts, clean.actions, [])
    play(stacked(base))
    assert play(base) == clean


def test_a_seed_draws_the_same_tasks_and_numbers_with_and_without_noise():
    def episodes(env):
        drawn = [env.reset(seed=5 if number == 0 else None)[1]["task_id"] for number in range(20)]
        return drawn, env.unwrapped.np_random.random()

    for make in (functools.partial(gym.make, "Orchard/Claw-v0"), Ledger):
        assert episodes(stacked(make())) == episodes(make())


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_give_each_env_its_own_episode_and_take_new_settings(mode):
    plays = [play(stacked(gym.make("Orchard/Claw-v0")), seed=seed) for seed in range(2)]
    with contextlib.closing(gym.make_vec("Orchard/Claw-v0", 2, mode, wrappers=[stacked])) as envs:
        envs.reset(seed=0)
        for number, actions in enumerate(zip(*(each.actions for each in plays), strict=False), 1):
            obs, _, _, _, infos = envs.step(actions)
            assert list(obs["text"]) == [each.texts[number] for each in plays]
            assert list(infos["noise"]) == [each.infos[number]["noise"] for each in plays]
        envs.set_attr("rate", 0)  # the outermost wrapper that has one
        assert all(entry["source"] != "drift" for noise in envs.reset(seed=0)[1]["noise"] for entry in noise)


def test_a_running_stack_pickles():
    env = stacked(Ledger())
    whole = play(env)
    env.reset(seed=0)
    env.step(whole.actions[0])
    copy = pickle.loads(pickle.dumps(env))
    assert [copy.step(action)[4] for action in whole.actions[1:]] == whole.infos[2:]


@pytest.mark.parametrize("name", ["claw", "own"])
def test_the_conformance_suite_passes_through_them(name):
    og.check_env(stacked(gym.make("Orchard/Claw-v0") if name == "claw" else Ledger()), limit=2)


def test_settings_hold_from_the_next_episode_and_reach_the_spec():
    inner = w.ToolNoise(gym.make(ENVS["own"]), rate=0)
    env = w.WallClockLimit(inner, 1000)
    assert env.spec.additional_wrappers[0].kwargs["rate"] == 0
    env.reset(seed=0)
    inner.rate, inner.level, inner.kinds = 1, 2, "failure"
    assert not env.step(og.oracle_action(env))[4]["noise"]
    assert {entry["kind"] for entry in play(env).noise} == {"failure"}
    assert env.spec.additional_wrappers[0].kwargs == {"rate": 1, "level": 2, "kinds": ["failure"]}


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("rate", 1.5, "rate: .* less than or equal to 1"),
        ("rate", True, "rate"),
        ("rate", float("nan"), "rate"),
        ("level", 0, "level"),
        ("level", 4, "level: .* less than or equal to 3"),
        ("kinds", [], "kinds must be a list"),
        ("kinds", {"failure": 0.5}, "kinds must be a list"),
        ("kinds", 3, "kinds must be a list"),
        ("kinds", ["loud"], "no kind 'loud'. Its kinds: "),
    ],
)
def test_bad_settings_are_refused_and_change_nothing(name, value, problem):
    for kind in NOISES:
        base = gym.make("Orchard/GUI-v0" if kind is w.ScreenNoise else "Orchard/Claw-v0")
        with pytest.raises(og.InputError, match=problem):
            kind(base, **{name: value})
        env = kind(base)
        before = env.spec
        with pytest.raises(og.InputError, match=problem):
            setattr(env, name, value)
        assert env.spec == before


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (w.EventNoise, Counter),
        (w.EventNoise, Ledger),
        (w.EventNoise, functools.partial(gym.make, "Orchard/SWE-v0")),
        (w.EventNoise, functools.partial(gym.make, "Orchard/GUI-v0")),
        (w.ScreenNoise, functools.partial(gym.make, "Orchard/Claw-v0")),
    ],
)
def test_a_wrapper_that_makes_no_sense_says_so(kind, make):
    with pytest.raises(og.InputError, match=f"{kind.__name__} makes no sense for"):
        kind(make())
