"""`Numeric` on each domain, and under Stable-Baselines3 itself."""

import functools
import warnings

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift, Numeric, ScreenNoise
from tests.wrappers.numeric_plays import Shop, claw, digest, labels, pick


def gui(**options):
    return gym.make("Orchard/GUI-v0", task_id="press-button/1", viewport=(640, 480), **options)


def swe(**options):
    return gym.make("Orchard/SWE-v0", runtime="local", **options)


MAKERS = {
    "claw": claw,
    "gui": lambda: Numeric(gui(max_steps=3), image_size=(64, 48)),
    "swe": lambda: Numeric(swe(max_steps=3), commands=["ls"]),
    "own": lambda: Numeric(Shop()),
}


@pytest.mark.parametrize("domain", MAKERS)
def test_both_checkers_pass(domain):
    with MAKERS[domain]() as env, warnings.catch_warnings():
        env.action_space.seed(0)
        warnings.simplefilter("error", UserWarning)
        warnings.filterwarnings("ignore", ".*different from the unwrapped version")
        check_env(env)
        gymnasium_check(env, skip_render_check=True, skip_close_check=True)


def test_the_gui_offers_the_elements_that_show():
    with Numeric(gui()) as env:
        _, info = env.reset(seed=0)
        obs = pick(env, "click")[0]
        shown = [f'{each["role"]} "{each["name"]}"' for each in info["elements"]]
        assert labels(env) == [*shown, "leave out"]
        in_request = obs["choices"].reshape(64, -1)[:, 1].nonzero()[0]
        assert [shown[each] for each in in_request] == ['button "Lock"']
        with og.fork(env) as branch:
            assert pick(branch, 'button "Sign"', "run", "done", "run")[1] == 0
        assert pick(env, 'button "Lock"', "run", "done", "run")[1] == 1


@pytest.mark.parametrize("seed", range(4))
def test_elements_are_offered_under_other_names_and_pop_ups(seed):
    with Numeric(ApiDrift(ScreenNoise(gui(), rate=1, kinds=["popup"]), rate=1, level=3)) as env:
        _, info = env.reset(seed=seed)
        click = next(name for name in labels(env) if name in og.oracle_action(env))
        pick(env, click)
        assert labels(env)[:-1] == [f'{each["role"]} "{each["name"]}"' for each in info["elements"]]


def test_swe_runs_only_the_listed_commands():
    note = og.call("write_file", path="note.txt", content="it's $HOME")
    with Numeric(swe(), commands=["ls", "cat note.txt", note]) as env:
        env.reset(seed=0)
        pick(env, note, "bash")
        assert labels(env) == ['"ls"', '"cat note.txt"']
        assert pick(env, '"cat note.txt"')[4]["messages"][0]["content"].strip() == "it's $HOME"
        pick(env, "bash", '"ls"', "view_file", "from result")
        assert '"note.txt"' in labels(env)
        *_, info = og.finish(env)
        assert info["is_success"] is False and "note.txt" in info["patch"]


@pytest.mark.parametrize("kind", [DummyVecEnv, SubprocVecEnv])
def test_both_ppos_train_in_sb3s_vector_envs(kind):
    envs = make_vec_env(
        "orchard_gym:Orchard/Claw-v0",
        2,
        seed=0,
        env_kwargs={"max_steps": 4},
        wrapper_class=Numeric,
        vec_env_cls=kind,
    )
    try:
        first = envs.reset()
        assert digest({key: each[1] for key, each in first.items()}) == digest(claw().reset(seed=1)[0])
        for algorithm in (MaskablePPO, PPO):
            model = algorithm("MultiInputPolicy", envs, n_steps=64, n_epochs=1, seed=0, device="cpu").learn(
                128
            )
            masked = (
                1
                - model.rollout_buffer.observations["mask"][
                    range(128), model.rollout_buffer.actions[:, 0].astype(int)
                ]
            )
            assert masked.any() == (algorithm is PPO)
            assert len(model.ep_success_buffer) == len(model.ep_info_buffer) > 4
    finally:
        envs.close()


def test_gymnasiums_async_vector_env_gives_the_masks():
    envs = gym.make_vec("Orchard/Claw-v0", 2, "async", wrappers=[functools.partial(Numeric, max_choices=48)])
    try:
        envs.reset(seed=0)
        obs, *_ = envs.step([0, 1])
        assert (obs["mask"] == envs.call("action_masks")).all() and obs["mask"].shape == (2, 48)
    finally:
        envs.close()
