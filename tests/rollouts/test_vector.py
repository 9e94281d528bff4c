import gc
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

import orchard_gym as og
from orchard_gym.rollouts.vector.batching import batch_infos
from orchard_gym.wrappers import ApiDrift, Numeric, ToolNoise
from tests.helpers import Counter, Screen, add, pids_running, unique_sleep, wait_until
from tests.rollouts.envs import Watched

SUBMIT = og.call("submit")
BREAK = og.call("fail", how="fault")


def noisy(env):
    return ToolNoise(env, rate=0.5)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [Screen, "Orchard/Claw-v0"])
def test_it_agrees_with_the_stock_vector_env(kind, mode):
    def make():
        return noisy(gym.make(kind, max_steps=4) if isinstance(kind, str) else kind(max_steps=4))

    stock = gym.vector.SyncVectorEnv([make] * 3, autoreset_mode=mode)
    draw, endings = random.Random(0), 0
    with og.make_vec(kind, 3, wrappers=[noisy], autoreset_mode=mode, max_steps=4) as ours:
        assert isinstance(ours, gym.vector.VectorEnv)
        assert ours.metadata["autoreset_mode"] is mode
        assert (ours.observation_space, ours.action_space) == (stock.observation_space, stock.action_space)
        assert data_equivalence(ours.reset(seed=5), stock.reset(seed=5), exact=True)
        for _ in range(40):
            actions = draw.choices([add(1), og.call("roll"), SUBMIT, "Done.", BREAK], [4, 4, 1, 1, 1], k=3)
            result = ours.step(actions)
            assert data_equivalence(result, stock.step(actions), exact=True)
            assert result[0] in ours.observation_space
            ended = result[2] | result[3]
            endings += ended.sum()
            if mode is AutoresetMode.DISABLED and ended.any():
                again = [envs.reset(options={"reset_mask": ended}) for envs in (ours, stock)]
                assert data_equivalence(*again, exact=True)
    assert endings > 20


@pytest.mark.parametrize(
    ("kind", "options"),
    [("swe", {}), ("gui", {"viewport": (640, 480)}), ("claw", {}), ("Orchard/Claw-A2A-v0", {})],
)
def test_the_reference_wins_in_every_domain(kind, options):
    with og.make_vec(kind, 3, autoreset_mode="disabled", **options) as envs:
        envs.reset(seed=0)
        total = np.zeros(3)
        while (actions := envs.apply(og.oracle_action)) != (None,) * 3:
            total += envs.step(actions)[1]
    assert total.tolist() == [1, 1, 1]


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_each_envs_task_lasts_through_autoresets(mode):
    tasks = ["count/3", "count/3", "count/1"]
    with og.make_vec(Counter, 3, autoreset_mode=mode, tasks=50) as envs:
        options = {"task_id": tasks}
        envs.reset(seed=0, options=options)
        assert options == {"task_id": tasks}
        assert all(envs.step([SUBMIT] * 3)[4]["task_id"].tolist() == tasks for _ in range(6))
        envs.reset(options={"task_id": "count/2", "reset_mask": [False, True, False]})
        assert envs.step([add(1)] * 3)[4]["task_id"].tolist() == ["count/3", "count/2", "count/1"]
        assert envs.reset(seed=0)[1]["task_id"].tolist() != tasks


def test_tasks_can_be_pinned():
    with og.make_vec(Counter, 2, task_id=["count/4", None], tasks=50) as envs:
        drawn = np.array([envs.reset(seed=seed)[1]["task_id"] for seed in range(5)])
    assert set(drawn[:, 0]) == {"count/4"}
    assert len(set(drawn[:, 1])) > 1


def test_envs_step_at_once_and_each_on_its_own_thread(tmp_path):
    with og.make_vec(Watched, 5) as envs:
        envs.reset(seed=0)
        assert envs.step([og.call("meet", place=str(tmp_path), count=5)] * 5)[0]["text"] == ("Met.",) * 5
        assert envs.step([og.call("query")] * 5)[0]["text"] == ("7",) * 5


def test_a_fault_in_reset_is_that_envs_alone(caplog):
    with og.make_vec(Watched, 2, unlucky="count/2") as envs:
        obs, info = envs.reset(seed=0, options={"task_id": ["count/1", "count/2"]})
        assert obs in envs.observation_space
        assert obs["text"] == ("Count to 1.", "")
        assert info["fault"].tolist() == [None, "sandbox_unavailable"]
        assert envs.apply(og.oracle_action) == (add(1), None)
        _, rewards, terminated, truncated, info = envs.step([add(1), add(2)])
        assert (terminated.tolist(), truncated.tolist()) == ([False, False], [False, True])
        assert (info["task_id"][1], info["reason"][1]) == ("count/2", "No disk.")
        assert "is_success" not in info
        envs.reset(options={"reset_mask": np.array([False, True]), "task_id": "count/1"})
        _, rewards, _, _, info = envs.step([SUBMIT, add(1)])
        assert (rewards.tolist(), "fault" in info) == ([1, 0], False)
    assert "No disk." in caplog.text


@pytest.mark.parametrize("kind", [Counter, "claw"])
def test_an_error_in_one_env_is_a_fault_there(kind, caplog):
    class Brittle(gym.Wrapper):
        def step(self, action):
            return 1 / 0 if action == "snap" else super().step(action)

    with og.make_vec(kind, 2, wrappers=[Brittle], autoreset_mode="same_step") as envs:
        envs.reset(seed=0)
        _, rewards, _, truncated, info = envs.step(["snap", add(1)])
        assert (rewards.tolist(), truncated.tolist()) == ([0, 0], [True, False])
        assert info["final_info"]["fault"].tolist() == ["infrastructure", None]
        assert "ZeroDivisionError" in info["final_info"]["reason"][0]
        assert not envs.step([add(1)] * 2)[3].any()
    assert "ZeroDivisionError" in caplog.text


def test_an_env_can_wait_or_finish_and_vector_wrappers_see_it():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(og.make_vec(Counter, 2, task_id="count/1"))
    envs.reset(seed=0)
    obs, _, _, _, info = envs.step([add(1), None])
    assert (obs["text"], info["_messages"].tolist()) == (("1", "Count to 1."), [True, False])
    _, rewards, terminated, _, info = envs.step(np.where([True, True], og.FINISH, ["a", "b"]))
    assert (rewards.tolist(), terminated.tolist()) == ([1, 0], [True, True])
    assert info["episode"]["r"].tolist() == [1, 0]
    envs.close()


def test_ending_an_episode_behind_its_back_is_an_error_and_no_fault():
    with og.make_vec(Counter, 2) as envs:
        envs.reset(seed=0)
        with pytest.raises(og.InputError, match="FINISH"):
            envs.apply(og.finish)
        envs.apply(lambda env: og.finish(env))
        with pytest.raises(gym.error.ResetNeeded):
            envs.step([add(1)] * 2)


def test_a_wrapper_function_runs_once_for_each_env():
    rates = iter([0.1, 0.2])
    with og.make_vec("claw", 2, wrappers=[lambda env: ToolNoise(env, rate=next(rates))]) as envs:
        assert envs.get_attr("rate") == (0.1, 0.2)


def test_a_numeric_env_that_did_not_start_has_a_choice():
    with og.make_vec(Watched, 1, wrappers=[Numeric], task_id="count/1", unlucky="count/1") as envs:
        assert envs.reset()[0]["mask"].sum() == 1


def test_a_single_env_refuses_finish_as_an_action():
    env = Counter()
    env.reset()
    with pytest.raises(og.InputError, match=r"og\.finish\(env\)"):
        env.step(og.FINISH)


@pytest.mark.parametrize(
    ("actions", "error"),
    [("ls", "not one str"), ([add(1)], "each of the 2 envs, but has 1"), ([add(1), 5], "action for env 1")],
)
def test_bad_actions_move_no_env(actions, error):
    with og.make_vec(Counter, 2) as envs:
        envs.reset(seed=0)
        with pytest.raises(og.InputError, match=error):
            envs.step(actions)
        assert envs.step(np.array([add(1)] * 2))[0]["text"] == ("1", "1")


def test_an_ended_env_must_be_reset_before_any_env_moves():
    with og.make_vec(Counter, 2, autoreset_mode="disabled") as envs:
        with pytest.raises(gym.error.ResetNeeded):
            envs.step([add(1)] * 2)
        envs.reset(seed=0)
        envs.step([add(1), SUBMIT])
        with pytest.raises(gym.error.ResetNeeded, match="Env 1"):
            envs.step([add(1)] * 2)
        obs, _, terminated, _, _ = envs.step([add(1), None])
        assert (obs["text"][0], terminated.any()) == ("2", False)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"backend": "mpi"}, "threads or ray"),
        ({"autoreset_mode": "never"}, "next_step, same_step or disabled"),
        ({"task_id": ["count/1"]}, "each of the 2 envs"),
        ({"task_id": ["count/1", "nope"]}, "nope"),
        ({"wrappers": ToolNoise}, "list of functions"),
        ({"wrappers": [lambda env: None]}, "returned NoneType"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_arguments(options, error):
    with pytest.raises(og.InputError, match=error):
        og.make_vec(Counter, **{"num_envs": 2} | options)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"seed": [1]}, "each of the 2"),
        ({"seed": -1}, "seed must"),
        ({"options": {"reset_mask": [0, 1]}}, "2 booleans"),
        ({"options": {"task_id": ["count/1", "nope"]}}, "Env 1: .*nope"),
    ],
)
def test_bad_resets(arguments, error):
    with og.make_vec(Counter, 2) as envs:
        with pytest.raises(og.InputError, match=error):
            envs.reset(**arguments)
        assert envs.reset(seed=0)[1]["_task_id"].all()


def test_each_env_can_be_asked_and_set():
    wrappers = [lambda env: ApiDrift(env, rate=1)]
    with og.make_vec(Counter, 2, wrappers=wrappers, render_mode="ansi") as envs:
        envs.set_attr("rate", [0.0, 1.0])
        envs.reset(seed=0)
        plain, drifted = envs.apply(og.get_tools)
        assert plain == og.get_tools(Counter()) != drifted
        assert envs.get_attr("rate") == (0, 1)
        assert all("Count to" in screen for screen in envs.render())
        with pytest.raises(og.InputError, match=r"envs\.apply"):
            og.get_tools(envs)
    with pytest.raises(gym.error.ClosedEnvironmentError):
        envs.reset()


def test_numeric_envs_take_an_array_of_actions():
    with og.make_vec("claw", 3, wrappers=[Numeric], max_steps=2, autoreset_mode="same_step") as envs:
        envs.reset(seed=0)
        endings = 0
        for _ in range(20):
            obs, _, terminated, truncated, _ = envs.step(np.zeros(3, int))
            assert obs in envs.observation_space
            assert (obs["mask"] == envs.call("action_masks")).all()
            endings += (terminated | truncated).sum()
        assert endings
        with pytest.raises(og.InputError, match="action for env 2"):
            envs.step([0, 0, 64])


def test_a_batch_is_never_overwritten():
    with og.make_vec(Screen, 2) as envs:
        first = envs.reset(seed=0)[0]
        assert envs.step([add(3), add(4)])[0]["image"][:, 0, 0, 0].tolist() == [3, 4]
    assert not first["image"].any()


def test_infos_keep_every_envs_value():
    infos = [{"score": 0, "box": np.ones(2), "extra": None}, {"score": 0.75, "box": np.ones(3), "extra": {}}]
    batch = batch_infos(enumerate(infos), 3)
    assert batch["score"].tolist() == [0, 0.75, 0]
    assert [len(box) for box in batch["box"][:2]] == [2, 3]
    assert batch["extra"].tolist() == [None, {}, None]
    assert batch["_extra"].tolist() == [True, True, False]


@pytest.mark.parametrize("is_closed", [True, False])
def test_closing_or_dropping_it_ends_the_sandboxes(is_closed):
    seconds = unique_sleep()
    envs = og.make_vec("swe", 2)
    envs.reset(seed=0)
    envs.step([og.call("bash", command=f"sleep {seconds} &")] * 2)
    wait_until(lambda: len(pids_running(seconds)) == 2)
    if is_closed:
        envs.close()
    else:
        del envs
        gc.collect()
    wait_until(lambda: not pids_running(seconds))
