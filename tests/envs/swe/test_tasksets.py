import collections
import hashlib

import gymnasium as gym
import pytest

import orchard_gym as og
from tests.envs.swe.projects import bash, submit


def tasks_of(taskset, split="all"):
    return og.get_tasks(gym.make("Orchard/SWE-v0", taskset=taskset, split=split))


def families(taskset):
    return sorted({task.id.partition("/")[0] for task in tasks_of(taskset)})


@pytest.mark.parametrize(
    ("name", "sizes", "digest"),
    [
        ("starter", {"train": 24, "dev": 8, "test": 16}, "68b73899100cb79a"),
        ("pypi-fixes", {"train": 37, "dev": 8, "test": 16}, "6c11f4d099d34a63"),
        ("pypi-bugs", {"train": 1444, "dev": 227, "test": 404}, "95673839862880ff"),
    ],
)
def test_a_released_taskset_never_changes(name, sizes, digest):
    tasks = tasks_of(name)
    assert tasks.taskset.name == f"{name}-v1"
    assert collections.Counter(task.split for task in tasks) == sizes
    assert hashlib.sha256(" ".join(task.digest for task in tasks).encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize("name", ["starter", "pypi-fixes"])
def test_no_project_is_in_two_splits(name):
    assert len({(task.id.partition("/")[0], task.split) for task in tasks_of(name)}) == len(families(name))


@pytest.mark.slow
@pytest.mark.parametrize("project", families("starter"))
def test_starter_rewards(swe, project, monkeypatch):
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    env = swe(split="all")
    for task in (task for task in tasks_of("starter") if project in task.tags):
        env.reset(options={"task_id": task.id})
        assert bash(env, "python -m unittest").endswith("\nOK\n"), task.id
        assert submit(env)[1]["reason"].startswith("Fixed 0 of"), task.id
        env.reset(options={"task_id": task.id})
        env.step(og.oracle_action(env))
        assert submit(env)[0] == 1, task.id
        assert task.near_misses
        for edits in task.near_misses:
            env.reset(options={"task_id": task.id})
            for edit in edits:
                assert env.step(og.call("edit_file", **edit["arguments"]))[0]["text"].startswith("Edited")
            assert submit(env)[0] == 0, task.id


@pytest.mark.index
@pytest.mark.parametrize("library", families("pypi-fixes"))
@pytest.mark.parametrize(("taskset", "number"), [("pypi-fixes", 1), ("pypi-bugs", 10)])
def test_a_task_from_each_library(swe, library, taskset, number):
    env = swe(taskset=taskset, task_id=f"{library}/{number}")
    with og.fork(env) as untouched:
        assert submit(untouched)[1]["reason"].startswith("Fixed 0 of")
    env.step(og.oracle_action(env))
    reward, info = submit(env)
    assert reward == 1, info["reason"]


@pytest.mark.index
def test_the_agent_can_run_a_librarys_tests_without_its_plugins(swe):
    env = swe(taskset="pypi-fixes", task_id="parse/1")
    assert "--cov" in bash(env, "cat .pytest.ini pyproject.toml")
    assert " passed" in bash(env, "pytest -q tests/test_search.py | tail -n 1")


@pytest.mark.docker
@pytest.mark.parametrize(
    "options",
    [
        {"task_id": "ledger/1"},
        pytest.param({"taskset": "pypi-fixes", "task_id": "h11/1"}, marks=pytest.mark.index),
    ],
)
def test_built_in_tasks_pass_the_audit_under_docker(engine, options):
    assert og.audit("swe", runtime="docker", **options)["failures"] == []
