"""The django-admin taskset in the real browser."""

import gymnasium as gym
import numpy as np
import pytest

import orchard_gym as og

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def env():
    with gym.make("Orchard/GUI-v0", taskset="django-admin") as env:
        yield env


def solve(env):
    while True:
        obs, reward, terminated, truncated, info = env.step(og.oracle_action(env))
        assert not any(message.get("is_error") for message in info["messages"]), info["messages"]
        if terminated or truncated:
            return obs, reward, info


# Between them, these use every kind of widget.
@pytest.mark.parametrize(
    "family", ["add-book-and-author", "edit-order-lines", "mark-orders", "move-delivery", "restock-books"]
)
def test_the_solution_earns_full_reward(env, family):
    env.reset(options={"task_id": f"{family}/2"})
    _, reward, info = solve(env)
    assert reward == 1, info["reason"]


def test_the_audit_passes():
    report = og.audit("Orchard/GUI-v0", taskset="django-admin", task_id="delete-customer/1")
    assert report["failures"] == []
    assert report["checks"]["near_miss"] == 2


def test_a_fork_shows_the_same_new_user_and_has_a_database_of_its_own(env):
    obs, info = env.reset(options={"task_id": "create-user/1"})
    while "/change/" not in info["url"]:  # this page shows the password's salt and hash
        obs, *_, info = env.step(og.oracle_action(env))
    with og.fork(env) as branch:
        assert np.array_equal(branch.step(og.call("wait"))[0]["image"], obs["image"])
        assert solve(branch)[1] == 1
    assert "has is_staff 0, not 1" in og.finish(env)[4]["reason"]


def test_a_crash_of_django_is_a_fault_and_the_next_episode_runs(env):
    env.reset(options={"task_id": "total-stock/1"})
    env.unwrapped._visit.scene.site.worker.process.kill()
    *_, truncated, info = env.step(og.oracle_action(env))
    assert (truncated, info["fault"]) == (True, "site_unavailable")
    env.reset(options={"task_id": "total-stock/1"})
    assert solve(env)[1] == 1
