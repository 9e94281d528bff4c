"""Orchard/Claw-v0 beside ARE, on a scenario of Gaia2's size. docs/performance.md has the method.

python benchmarks/claw.py ARE_PYTHON
"""

import gc
import itertools
import os
import subprocess
import sys
import tempfile
import tracemalloc

import gymnasium as gym
import peer
from timing import Results, medians

import orchard_gym as og
from orchard_gym.envs.claw.mobile.universe import generate

ARE_PYTHON = sys.argv[1]
DATA = os.environ.get("ORCHARD_TEST_DATA") or sys.exit("Set ORCHARD_TEST_DATA; see docs/development.md.")
SCENARIO = f"{DATA}/gaia2/synthetic-full-size.json"
CALLS = {
    "read of one record": ("Contacts__get_contact", {"contact_id": "c7"}, 2),
    "read of ten records": ("Emails__list_emails", {}, 2),
    "write": (
        "Calendar__add_calendar_event",
        {"title": "Lunch", "start_datetime": "2024-10-16 12:00:00", "end_datetime": "2024-10-16 13:00:00"},
        2,
    ),
    "search of contacts": ("Contacts__search_contacts", {"query": "first12"}, 1),
    "search of messages": ("Messages__search", {"query": "absent"}, 1),
}
FIRST_LOAD = """
import sys, time, gymnasium, orchard_gym.envs.claw.env
started = time.perf_counter()
gymnasium.make("Orchard/Claw-v0", taskset=sys.argv[1]).reset(seed=0)
print(time.perf_counter() - started)
"""


def make():
    env = gym.make("Orchard/Claw-v0", taskset=SCENARIO, max_steps=None)
    env.reset(seed=0)
    return env


def are(*trial):
    return lambda clock: clock.add(ask(*trial))


def episodes(results):
    def episode(clock):
        for _ in range(20):
            with clock():
                env.reset()
                terminated = False
                while not terminated:
                    _, reward, terminated, _, _ = env.step(og.oracle_action(env))
            assert reward == 1

    def first_load(clock):
        clock.add([float(subprocess.check_output([sys.executable, "-c", FIRST_LOAD, SCENARIO]))])

    def fork(clock):
        env.reset()
        for _ in range(8):
            env.step(og.oracle_action(env))
        for _ in range(20):
            with clock():
                og.fork(env)

    env = make()
    times = medians(15, ours=episode, are=are("episode"))
    results.faster("warm episode", times["ours"], "ARE", times["are"], 50)
    times = medians(9, ours=first_load, are=are("load"))
    results.faster("first load", times["ours"], "ARE", times["are"], 3)
    times = medians(15, ours=fork, are=are("reset"))
    results.faster("fork", times["ours"], "ARE's reset", times["are"], 100)


def steps(results):
    env = make()
    for what, (name, arguments, goal) in CALLS.items():

        def ours(clock, action=og.call(name, **arguments)):  # noqa: B008
            env.reset()
            for _ in range(20):
                with clock():
                    info = env.step(action)[4]
                assert not info["messages"][0]["is_error"]

        def floor(clock, name=name, arguments=arguments):
            env.reset()
            tool = env.unwrapped._tools()[name]
            method = getattr(env.unwrapped._running.world.app(tool.app), tool.method)
            for _ in range(20):
                with clock():
                    method(**arguments)

        times = medians(30, ours=ours, floor=floor, are=are("call", name, arguments, 20))
        results.faster(f"step, {what}", times["ours"], "ARE's bare call", times["are"], goal)
        results.plain(f"step, {what}", times["ours"], ("the tool's function alone", times["floor"]))


def generation(results):
    tasks = og.get_tasks(gym.make("Orchard/Claw-v0"))
    fresh, seeds = iter(tasks.ids[1000:]), itertools.count(10**6)
    list(tasks[:1000])  # brings every universe into the cache

    def task(clock):
        for task_id in itertools.islice(fresh, 100):
            with clock():
                tasks.taskset.get(task_id)

    def universe(clock):
        with clock():
            generate(next(seeds), "full")

    times = medians(10, task=task, universe=universe)
    results.under("new task, cached universe", times["task"] * 1000, 10, "ms")
    results.under("new full-size universe", times["universe"] * 1000, 150, "ms")


def memory(results):
    def played():
        env = make()
        for _ in range(8):
            env.step(og.oracle_action(env))
        return env

    first = played()
    tracemalloc.start()
    envs = [played() for _ in range(20)]
    gc.collect()
    ours = tracemalloc.get_traced_memory()[0] / len(envs) / 2**20
    tracemalloc.stop()
    first.close()
    results.under("each further live env", ours, 0.3, "MiB", beside=("ARE", ask("memory", 3)[0] / 2**20))


if __name__ == "__main__":
    results = Results()
    with tempfile.TemporaryDirectory() as empty:
        # ARE would look for the files' contents on a model hub.
        os.environ |= {"HF_HUB_OFFLINE": "1", "DEMO_FS_PATH": empty, "FS_PATH": empty}
        with peer.started(ARE_PYTHON, "are_peer.py", SCENARIO) as ask:
            for part in (episodes, steps, generation, memory):
                part(results)
    results.print()
