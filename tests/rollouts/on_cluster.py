"""Run by test_ray.py, where only loopback exists."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import data_equivalence

import orchard_gym as og
from orchard_gym.core import storage
from orchard_gym.wrappers import ToolNoise
from tests.helpers import (
    Counter,
    Screen,
    add,
    cli,
    pids_running,
    read_rows,
    unique_sleep,
    wait_until,
    write_rows,
)
from tests.infra.scripted_model import says
from tests.rollouts.envs import Watched
from tests.rollouts.test_collect import cancel_once, outcome

assert Path("/proc/self/net/route").read_text().splitlines()[1:] == [], "run this through test_ray.py"
assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"

import ray  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402


class Nodes:
    def __init__(self):
        self.options = {"num_cpus": 1, "object_store_memory": 150_000_000}
        self.cluster = Cluster(
            initialize_head=True, head_node_args=self.options | {"include_dashboard": False}
        )
        self.second = None

    def kill_second(self):
        """As a power cut would: its workers too, which outlive their node's manager for a moment."""
        [manager] = self.second.all_processes["raylet"]
        processes = psutil.Process(manager.process.pid).children(recursive=True)
        self.cluster.remove_node(self.second, allow_graceful=False)
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.second = None


@pytest.fixture(scope="module")
def started():
    nodes = Nodes()
    os.environ["RAY_ADDRESS"] = nodes.cluster.address
    yield nodes
    ray.shutdown()
    nodes.cluster.shutdown()


@pytest.fixture(autouse=True)
def nodes(started):
    started.second = started.second or started.cluster.add_node(**started.options)
    return started


def node_of(_env=None):
    return ray.get_runtime_context().get_node_id()


def notes():
    return Path(os.environ["ORCHARD_SCRATCH"]).parent / "notes"


class Stalling:
    """The reference, which on the doomed node never takes its second step."""

    def start(self, env):
        self.env, self.steps = env, 0

    def __call__(self, obs, info):
        self.steps += 1
        if self.steps == 2 and node_of() == (notes() / "doomed").read_text():
            (notes() / f"{self.env.unwrapped.np_random_seed}.stalled").touch()
            threading.Event().wait(600)
        return og.oracle_action(self.env)


def test_a_node_is_killed_and_every_episode_is_recorded_once(nodes, tmp_path):
    notes().mkdir()
    (notes() / "doomed").write_text(nodes.second.node_id)
    common = ["eval", "claw", "--limit", "20", "--repeats", "2", "--concurrency", "4", "--json"]
    on_ray = ["--agent", f"{__name__}:Stalling", "--backend", "ray", "--out", tmp_path / "ray"]
    episodes = tmp_path / "ray" / "episodes.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "orchard_gym", *common, *on_ray], stdout=subprocess.PIPE
    ) as run:
        try:
            wait_until(lambda: any(notes().glob("*.stalled")) and episodes.read_text().count("\n") > 5, 200)
            nodes.kill_second()
            summary = json.loads(run.communicate(timeout=300)[0])
        finally:
            run.kill()
    assert {int(note.stem) for note in notes().glob("*.stalled")} < {
        row["seed"] for row in read_rows(episodes)
    }
    assert (summary["episodes"], summary["faults"], summary["success_rate"]) == (40, 0, 1)
    cli(*common, "--agent", "oracle", "--out", tmp_path / "threads", check=True)
    ours, plain = (sorted(map(outcome, og.read_traces(tmp_path / name))) for name in ("ray", "threads"))
    assert ours == plain


def test_the_vector_env_is_the_same_as_on_threads():
    options = {
        "wrappers": [lambda env: ToolNoise(env, rate=0.5)],
        "autoreset_mode": "same_step",
        "max_steps": 3,
    }
    with og.make_vec(Screen, 5, backend="ray", **options) as ours, og.make_vec(Screen, 5, **options) as plain:
        assert data_equivalence(ours.reset(seed=1), plain.reset(seed=1), exact=True)
        assert len(set(ours.apply(node_of))) == 2
        actions = [add(1), og.call("roll"), og.FINISH, None, og.call("fail", how="fault")]
        for _ in range(8):
            assert data_equivalence(ours.step(actions), plain.step(actions), exact=True)


def test_a_killed_node_faults_only_its_own_envs(nodes):
    wrappers = [lambda env: ToolNoise(env, rate=1)]
    with og.make_vec(Counter, 4, backend="ray", wrappers=wrappers) as envs:
        envs.set_attr("rate", 0.0)
        envs.reset(seed=0, options={"task_id": "count/2"})
        doomed = np.array(envs.apply(node_of)) == nodes.second.node_id
        assert doomed.sum() == 2
        envs.step([add(1)] * 4)
        nodes.kill_second()
        obs, _, terminated, truncated, info = envs.step([add(1)] * 4)
        assert (truncated == doomed).all() and not terminated.any()
        assert set(info["fault"][doomed]) == {"worker_lost"}
        assert set(np.array(obs["text"])[~doomed]) == {"2"}
        obs, rewards, *_ = envs.step([og.FINISH] * 4)
        assert (rewards == ~doomed).all()
        assert set(np.array(obs["text"])[doomed]) == {"Count to 2."}
        assert envs.get_attr("rate") == (0,) * 4


def test_a_process_that_is_lost_between_episodes_costs_none():
    with og.make_vec(Counter, 2, backend="ray") as envs:
        first = envs.reset(seed=0)
        os.kill(envs.apply(lambda _: os.getpid())[1], 9)
        assert data_equivalence(envs.reset(seed=0), first, exact=True)


def test_an_episode_that_kills_its_process_fails_no_other():
    def agent(obs, info):
        if info["task_id"] == "count/2":
            return og.call("die")
        return add(1) if obs["text"] != info["task_id"][-1] else og.FINISH

    traces = og.collect(Watched, agent, backend="ray", concurrency=4)
    results = {trace.task_id: trace.fault or trace.reward for trace in traces}
    assert results == {"count/1": 1, "count/2": "worker_lost", "count/3": 1, "count/4": 1}


@pytest.mark.parametrize("kind", ["swe", "gui", "Orchard/Claw-A2A-v0"])
def test_sandboxes_screenshots_and_teams(kind, tmp_path):
    before = set(storage.scratch_root().glob("*"))
    summary = og.evaluate(kind, "oracle", limit=2, concurrency=2, backend="ray", out=tmp_path)
    assert set(storage.scratch_root().glob("*")) <= before | {storage.scratch_root() / storage.owner()}
    assert summary["success_rate"] == 1
    for trace in og.read_traces(tmp_path):
        assert kind != "gui" or trace.png(trace.start.image).startswith(b"\x89PNG")


def test_a_models_key_stays_on_its_machine(scripted_model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-drivers-key")
    scripted_model.replies = lambda _: says(calls=[("submit", "{}")])
    summary = og.evaluate(Counter, "react", model="m", base_url=scripted_model.url, backend="ray", limit=2)
    assert (summary["episodes"], summary["faults"], len(scripted_model.requests)) == (2, 0, 2)
    assert "the-drivers-key" not in repr(scripted_model.requests)


def test_cancelling_stops_commands_on_every_node():
    seconds = unique_sleep()
    collector = og.collect(
        "swe", lambda *_: og.call("bash", command=f"sleep {seconds}"), concurrency=2, backend="ray"
    )
    asyncio.run(cancel_once(collector, lambda: len(pids_running(seconds)) == 2))
    wait_until(lambda: not pids_running(seconds), seconds=10)


def test_an_env_that_only_the_driver_registered():
    gym.register("DriverOnly-v0", entry_point=Counter, disable_env_checker=True)
    assert og.evaluate("DriverOnly-v0", "oracle", backend="ray")["success_rate"] == 1


def test_an_env_class_from_a_script_keeps_its_tools():
    class Lamp(og.ToolEnv):
        is_on = False

        @og.tool
        def flip(self) -> None:
            """Switch it on."""
            self.is_on = True

        def verify(self, task):
            return og.Verdict(self.is_on)

    taskset = og.Taskset([og.Task(id="a", prompt="Light!", solution=[og.call("flip")])])
    assert og.evaluate(Lamp, "oracle", taskset=taskset, backend="ray")["success_rate"] == 1


def test_a_result_that_does_not_pickle_is_no_lost_worker():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    with og.make_vec(Counter, 1, backend="ray") as envs:
        envs.reset(seed=0)
        for function in (lambda _: Odd(1, 2), lambda _: threading.Lock()):
            with pytest.raises(og.InputError, match="must pickle"):
                envs.apply(function)
        assert envs.step([add(1)])[0]["text"] == ("1",)


def test_mistakes_are_named(tmp_path, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(og.InputError, match="must pickle"):
        og.evaluate(Counter, lambda *_: str(lock), backend="ray")
    with pytest.raises(og.InputError, match=r"Ray node.*colour"):
        og.make_vec(Counter, 2, backend="ray", colour="red")
    (tmp_path / "only_here.py").write_text("def agent(obs, info): return ''")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(og.InputError, match=r"importable on every node.*only_here"):
        og.evaluate(Counter, "only_here:agent", backend="ray")


def test_a_node_with_other_tasks_is_refused(tmp_path):
    file = write_rows(
        tmp_path / "tasks.jsonl", [{"id": "a", "prompt": "One.", "data": {"target": 0, "log": []}}]
    )

    def edit_first():
        write_rows(file, [{"id": "a", "prompt": "Two.", "data": {"target": 2, "log": []}}])
        yield "a"

    with pytest.raises(og.InputError, match="differs from the driver's"):
        list(og.collect(Counter, "noop", edit_first(), taskset=file, backend="ray"))
