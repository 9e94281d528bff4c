import asyncio
import io
import itertools
import threading
import time

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import orchard_gym as og
from orchard_gym.rollouts.replaying import replay_traces
from orchard_gym.wrappers import ToolNoise
from tests.helpers import Counter, Screen, add, cli, pids_running, read_rows, unique_sleep, wait_until
from tests.rollouts.envs import OwnBackend, UnnamedBackend, Watched


def outcome(trace):
    return trace.task_id, trace.repeat, trace.seed, trace.reward, [step.messages for step in trace.steps]


def running(folder):
    return len(list(folder.glob("*.running")))


@pytest.mark.parametrize("kind", ["swe", "gui", "claw", "Orchard/Claw-A2A-v0"])
def test_every_domain_collects_traces_that_replay(kind):
    with og.make_vec(kind, 3) as envs:
        tasks = envs.reset(seed=0)[1]["task_id"]
    traces = list(og.collect(kind, "oracle", tasks))
    assert sorted((trace.task_id, trace.reward) for trace in traces) == sorted((task, 1) for task in tasks)
    assert replay_traces(traces, 2)["passed"]


def test_it_plays_the_episodes_that_evaluate_does(tmp_path):
    og.evaluate(Counter, "random", out=tmp_path, repeats=2, seed=7)
    collected = og.collect(Counter, "random", [*og.get_tasks(Counter())] * 2, seed=7)
    assert sorted(map(outcome, collected)) == sorted(map(outcome, og.read_traces(str(tmp_path))))
    assert len(list(og.collect(Counter, "noop"))) == 4


def test_each_is_yielded_as_it_ends_and_agents_run_on_the_callers_loop():
    async def main():
        loop, turns = asyncio.get_running_loop(), {f"count/{n}": asyncio.Event() for n in (1, 2, 3)}

        class Agent:
            async def start(self, env):
                self.loop = asyncio.get_running_loop()

            async def __call__(self, obs, info):
                assert self.loop is loop is asyncio.get_running_loop()
                await turns[info["task_id"]].wait()
                return og.FINISH

        order = iter(["count/3", "count/1", "count/2", "count/2"])
        turns[next(order)].set()
        seen = []
        async for trace in og.collect(Counter, Agent(), list(turns)):
            seen.append((trace.task_id, trace.fault))
            turns[next(order)].set()
        return seen

    assert asyncio.run(main()) == [("count/3", None), ("count/1", None), ("count/2", None)]


def test_all_run_at_once(tmp_path):
    def agent(obs, info):
        return (
            og.FINISH if obs["text"] in ("Met.", "Alone.") else og.call("meet", place=str(tmp_path), count=50)
        )

    traces = og.collect(Watched, agent, ["count/1"] * 50, concurrency=50)
    assert [trace.steps[0].messages[0]["content"] for trace in traces] == ["Met."] * 50


def test_endless_episodes_are_drawn_only_as_traces_are_taken(tmp_path):
    drawn = itertools.count()
    endless = ("count/1" for _ in drawn)
    with og.collect(Watched, "oracle", endless, concurrency=4, folder=tmp_path) as collector:
        traces = iter(collector)
        assert len({trace.seed for trace in itertools.islice(traces, 10)}) == 10
        assert running(tmp_path)
    assert (next(drawn), running(tmp_path)) == (13, 0)
    assert not list(traces)
    with pytest.raises(RuntimeError, match="iterated already"):
        list(collector)


def test_leaving_the_loop_closes_the_envs(tmp_path):
    for _ in og.collect(Watched, "oracle", itertools.repeat("count/1"), folder=tmp_path):
        assert running(tmp_path)
        break
    assert not running(tmp_path)


async def cancel_once(collector, condition):
    async def consume():
        async for _ in collector:
            pass

    task = asyncio.create_task(consume())
    await asyncio.to_thread(wait_until, condition)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_cancelling_cancels_async_agents_and_closes_the_envs(tmp_path):
    waiting, cancelled = [], []

    async def agent(obs, info):
        waiting.append(1)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(1)

    async def main():
        await cancel_once(og.collect(Watched, agent, folder=tmp_path), lambda: len(waiting) == 4)
        assert (running(tmp_path), len(cancelled)) == (0, 4)

    asyncio.run(main())


def test_a_sandbox_does_not_wait_for_a_blocked_agent():
    seconds, answer, waiting = unique_sleep(), threading.Event(), []

    def agent(obs, info):
        if info["messages"][0]["role"] == "tool":
            waiting.append(1)
            answer.wait()
        return og.call("bash", command=f"sleep {seconds} &")

    collector = og.collect("swe", agent, concurrency=2)
    asyncio.run(cancel_once(collector, lambda: len(waiting) == len(pids_running(seconds)) == 2))
    wait_until(lambda: not pids_running(seconds), seconds=10)
    answer.set()


def test_a_users_env_is_torn_down_on_its_own_thread_after_a_slow_agent(tmp_path):
    waiting = []

    def agent(obs, info):
        waiting.append(1)
        time.sleep(1.5)
        return add(1)

    asyncio.run(cancel_once(og.collect(Watched, agent, folder=tmp_path), lambda: len(waiting) == 4))
    assert not running(tmp_path)


@pytest.mark.parametrize("stage", ["setup", "tool", "teardown"])
def test_cancelling_leaves_no_async_setup_or_teardown_half_done(stage):
    log = []

    class Slow(Counter):
        async def pause(self, where):
            log.append(where)
            await asyncio.sleep(0.2 if where == stage else 0)

        async def setup(self, task):
            await self.pause("setup")
            self.total = 0
            log.append("taken")

        async def teardown(self):
            await self.pause("teardown")
            log.append("released")

        @og.tool
        async def add(self, amount: int) -> None:
            """Add."""
            try:
                await self.pause("tool")
            finally:
                await asyncio.sleep(0.05)
                log.append("tidied")

    asyncio.run(
        cancel_once(og.collect(Slow, "oracle", ["count/1"] * 50, concurrency=1), lambda: stage in log)
    )
    assert log.count("setup") == log.count("taken") == log.count("released")
    assert log.count("tool") == log.count("tidied") and log[-1] == "released"


def test_cancelling_stops_running_commands():
    seconds = unique_sleep()
    collector = og.collect("swe", lambda *_: og.call("bash", command=f"sleep {seconds}"), concurrency=3)
    asyncio.run(cancel_once(collector, lambda: len(pids_running(seconds)) == 3))
    wait_until(lambda: not pids_running(seconds), seconds=10)


def test_faults_are_traces_and_are_logged(caplog):
    def agent(obs, info):
        return 1 / 0 if info["task_id"] == "count/3" else og.FINISH

    faults = {trace.task_id: trace.fault for trace in og.collect(Watched, agent, unlucky="count/2")}
    assert faults == {
        "count/1": None,
        "count/2": "sandbox_unavailable",
        "count/3": "agent_failed",
        "count/4": None,
    }
    assert "No disk." in caplog.text


def test_noise_is_per_episode_and_replays():
    episodes = [{"task_id": "count/4", "seed": 1, "noise": noise} for noise in (None, "failure:1", None)]
    traces = list(og.collect(Counter, "oracle", episodes, concurrency=1))
    assert [any(step.info.get("noise") for step in trace.steps) for trace in traces] == [False, True, False]
    assert [(trace.seed, trace.repeat) for trace in traces] == [(1, 0), (1, 1), (1, 2)]
    assert replay_traces(traces, 1)["same"] == 3


def test_wrappers_are_stored():
    [trace] = og.collect(Counter, "oracle", ["count/4"], wrappers=[lambda env: ToolNoise(env, rate=1)])
    assert trace.env["wrappers"][0]["kwargs"]["rate"] == 1
    assert replay_traces([trace], 1)["same"] == 1


def test_a_trace_gives_its_images(tmp_path):
    og.evaluate(Screen, "oracle", out=tmp_path, task_id="count/2")
    for trace in [*og.collect(Screen, "oracle", ["count/2"]), *og.read_traces(tmp_path)]:
        assert np.asarray(Image.open(io.BytesIO(trace.png(trace.steps[1].image)))).max() == 2
        with pytest.raises(og.InputError, match="not with its trace"):
            trace.png("run.json")


@pytest.mark.parametrize(
    ("episodes", "error"),
    [
        ("count/1", "must be an iterable"),
        ([5], "An episode is a task id"),
        ([{"task": "count/1"}], "task_id"),
        (["nope"], "nope"),
        ([{"task_id": "count/1", "noise": "loud"}], "no noise 'loud'"),
    ],
)
def test_bad_episodes(episodes, error):
    with pytest.raises(og.InputError, match=error):
        list(og.collect(Counter, "oracle", episodes))


@pytest.mark.parametrize(
    "bad",
    [5, "nope", {"task_id": "count/1", "noise": "loud"}, og.Task(id="count/1", prompt="Count to 9.")],
)
def test_episodes_that_started_before_a_bad_one_are_kept(bad):
    kept = []
    with pytest.raises(og.InputError):
        kept.extend(og.collect(Counter, "oracle", ["count/1"] * 3 + [bad, "count/2"], concurrency=2))
    assert [trace.task_id for trace in kept] == ["count/1"] * 3


def test_the_next_episode_is_drawn_after_a_trace_is_dealt_with():
    queue, played = ["count/1"], []

    def episodes():
        while queue:
            yield queue.pop()

    for trace in og.collect(Counter, "oracle", episodes(), concurrency=1):
        played.append(trace.task_id)
        queue += ["count/2"] * (len(played) == 1)
    assert played == ["count/1", "count/2"]


def test_a_wrapper_function_is_run_and_its_error_is_one_episodes_fault():
    def brittle(env):
        env.system_prompt = "Mine."
        return gym.wrappers.TransformReward(env, lambda reward: reward / (env.total - 3))

    traces = {trace.task_id: trace for trace in og.collect(Counter, "oracle", wrappers=[brittle])}
    assert [traces[f"count/{n}"].fault for n in (1, 2, 3)] == [None, None, "infrastructure"]
    assert traces["count/1"].system_prompt == "Mine."


def test_an_error_in_closing_ends_an_evaluation():
    class Stuck(Counter):
        def close(self):
            if self._episode:
                raise OSError("Stuck.")

    with pytest.raises(OSError, match="Stuck"):
        og.evaluate(Stuck, "oracle")


@pytest.mark.parametrize(("kind", "value"), [(OwnBackend, "ray"), (UnnamedBackend, "redis")])
def test_an_envs_own_backend_argument_still_reaches_it(kind, value, tmp_path):
    og.evaluate(kind, "noop", backend=value, out=tmp_path / "python")
    name = f"tests.rollouts.envs:{kind.__name__}"
    cli(
        "eval",
        name,
        "--agent",
        "noop",
        "--env-arg",
        f"backend={value}",
        "--out",
        tmp_path / "cli",
        check=True,
    )
    for folder in ("python", "cli"):
        assert (
            read_rows(tmp_path / folder / "episodes.jsonl")[0]["system_prompt"] == f"The backend is {value}."
        )
    with pytest.raises(og.InputError, match="threads or ray"):
        og.evaluate(Counter, "noop", backend="mpi")
