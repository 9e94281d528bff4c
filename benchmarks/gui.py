"""Orchard/GUI-v0 beside BrowserGym and miniwob. docs/performance.md has the method.

python benchmarks/gui.py PEERS_PYTHON
"""

import concurrent.futures
import contextlib
import itertools
import shutil
import statistics
import sys
import time

import gymnasium as gym
import peer
import psutil
from timing import Clock, Results

import orchard_gym as og
from orchard_gym.envs.gui.browser.locate import find_browser

PAGES = ("click-button", "enter-text", "email-inbox")
POINT = [150, 5]  # on the instruction, where a click does nothing
CLICK = og.call("click", point_2d=POINT)
ROUNDS, STEPS, ENVS = 8, 10, 16


def make(taskset="miniwob", **options):
    return gym.make("Orchard/GUI-v0", taskset=taskset, max_steps=None, **options)


def bare_frame(env, clock):
    """The floor: Chromium draws the page as it stands, and sends it as a PNG."""
    window = env.unwrapped._visit.browser.front
    with clock():
        assert window.clock.screenshot(window.active)


def own_episode(env, page, seed, frames):
    clock = Clock()
    with clock():
        env.reset(seed=seed, options={"task_id": f"{page}/{seed + 1}"})
    for _ in range(STEPS):
        with clock():
            assert not any(env.step(CLICK)[2:4])
    for _ in range(STEPS):
        bare_frame(env, frames)
    return clock.samples


def beside_peers(results, ask):
    with make() as env:
        for page in PAGES:
            runs = {"ours": [], "BrowserGym": [], "miniwob": []}
            frames = Clock()
            for seed in range(ROUNDS + 1):
                for name, samples in runs.items():
                    is_ours = name == "ours"
                    seconds = (
                        own_episode(env, page, seed, frames)
                        if is_ours
                        else ask("episode", name, page, seed, POINT, STEPS)
                    )
                    samples += [seconds] if seed else []
            reset = {name: statistics.median(each[0] for each in samples) for name, samples in runs.items()}
            step = {
                name: statistics.median(s for each in samples for s in each[1:])
                for name, samples in runs.items()
            }
            results.faster(f"step, {page}", step["ours"], "BrowserGym", step["BrowserGym"], 10)
            results.faster(f"step, {page}", step["ours"], "miniwob", step["miniwob"], 4)
            results.plain(f"step, {page}", step["ours"], ("a bare frame", statistics.median(frames.samples)))
            results.faster(f"reset, {page}", reset["ours"], "BrowserGym", reset["BrowserGym"], 5)
            results.plain(f"reset, {page}", reset["ours"], ("miniwob", reset["miniwob"]))


def family():
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def megabytes():
    """The proportional set size of this process and the browser's."""
    total = 0
    for process in family():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def processor_seconds():
    return sum(sum(process.cpu_times()[:2]) for process in family())


def many_envs(results, taskset, seconds=10):
    def keep_stepping(env):
        count = 0
        while time.perf_counter() < end:
            assert not any(env.step(og.call("hover", point_2d=[count % 150, 5]))[2:4])
            count += 1
        return count

    with contextlib.ExitStack() as stack:
        envs = [stack.enter_context(make(taskset)) for _ in range(ENVS)]
        sizes = []
        for seed, env in enumerate(envs):
            env.reset(
                seed=seed,
                options={"task_id": f"{PAGES[seed % 3]}/{seed + 1}"} if taskset == "miniwob" else {},
            )
            env.step(CLICK)
            sizes += [megabytes()] if seed in (0, ENVS - 1) else []
        results.under(f"each further env, {taskset}", (sizes[1] - sizes[0]) / (ENVS - 1), 25, "MB")
        used, end = processor_seconds(), time.perf_counter() + seconds
        with concurrent.futures.ThreadPoolExecutor(ENVS) as pool:
            steps = sum(pool.map(keep_stepping, envs))
        elapsed = time.perf_counter() - end + seconds
        busy = (processor_seconds() - used) / elapsed
        results.figure(f"{ENVS} envs at once, {taskset}", f"{steps / elapsed:.0f} steps/s, {busy:.2f} cores")


def solved_tasks(results, taskset, count=16):
    resets, steps, forks, frames = Clock(), Clock(), Clock(), Clock()
    with make(taskset, split="test") as env:
        for task in og.get_tasks(env)[:count]:
            with resets():
                env.reset(seed=0, options={"task_id": task.id})
            for number in itertools.count():
                if number == 5:
                    with forks():
                        og.fork(env).close()
                bare_frame(env, frames)
                action = og.oracle_action(env)
                with steps():
                    _, reward, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    assert reward == 1
                    break
    floor = "a bare frame", statistics.median(frames.samples)
    results.plain(f"step, {taskset}, 1280×720", statistics.median(steps.samples), floor)
    for what, clock in {"reset": resets, "fork after 5 steps": forks}.items():
        results.plain(f"{what}, {taskset}, 1280×720", statistics.median(clock.samples))


results = Results()
driver = shutil.which("chromedriver") or sys.exit("miniwob needs chromedriver: Debian's chromium-driver.")
with peer.started(sys.argv[1], "gui_peers.py", find_browser(), driver) as ask:
    beside_peers(results, ask)
for taskset in ("miniwob", "office"):
    many_envs(results, taskset)
for taskset in ("starter", "office", "django-admin"):
    solved_tasks(results, taskset)
results.print()
