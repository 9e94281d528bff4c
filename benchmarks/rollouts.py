"""Vector envs beside Gymnasium's, and the collector beside its agent. docs/performance.md has the method.

Arguments pick parts (vector, waiting) and domains (swe, gui, claw). The default is all.
"""

import asyncio
import contextlib
import itertools
import random
import sys
import time

import gymnasium as gym
from rich.console import Console
from rich.table import Table
from timing import Results, medians

import orchard_gym as og

IDS = {"claw": "Orchard/Claw-v0", "swe": "Orchard/SWE-v0", "gui": "Orchard/GUI-v0"}
# A step that ends nothing.
ACTIONS = {
    "claw": og.call("Contacts__get_current_user_details"),
    "swe": og.call("bash", command="echo hi"),
    "gui": og.call("hover", point_2d=[2, 2]),
}
OPTIONS = {
    "claw": {"task_id": "act-on-the-rsvps/315"},
    "swe": {"task_id": "ledger/1"},
    "gui": {"taskset": "miniwob", "task_id": "click-button/1"},
}
STEPS_IN_A_TRIAL = {"claw": 1024, "swe": 128, "gui": 64}
MAKERS = {
    "ours": og.make_vec,
    "sync": lambda id, count, **options: gym.make_vec(id, count, "sync", **options),
    "async": lambda id, count, **options: gym.make_vec(id, count, "async", **options),
}
WAITING = [  # domain, episodes, options
    ("claw", 256, {}),
    ("swe", 256, {}),
    ("gui", 32, {"taskset": "miniwob"}),
    ("gui", 32, {"taskset": "starter"}),
]
LOOKS = 50  # turns, for episodes as long as a model's


def steps_a_second(domain, count):
    def trial(envs):
        def run(clock):
            for _ in range(max(STEPS_IN_A_TRIAL[domain] // count, 1)):
                with clock():
                    _, _, terminated, truncated, _ = envs.step([ACTIONS[domain]] * count)
                if (terminated | truncated).any():
                    envs.reset(seed=0)

        return run

    # Each of async's processes would start a browser of 200 MB.
    names = [name for name in reversed(MAKERS) if (name, domain, count) != ("async", "gui", 64)]
    with contextlib.ExitStack() as stack:
        trials = {}
        for name in names:  # async first, so that it forks a process without threads
            envs = MAKERS[name](IDS[domain], count, max_steps=None, **OPTIONS[domain])
            stack.callback(envs.close)
            envs.reset(seed=0)
            trials[name] = trial(envs)
        return {name: count / seconds for name, seconds in medians(3, **trials).items()}


def vector(domains):
    table = Table("Steps a second", "Envs", "og.make_vec", "sync", "async")
    for domain, count in itertools.product(domains, (1, 4, 16, 64)):
        rates = steps_a_second(domain, count)
        theirs = [f"{rates[n]:,.0f}, {rates['ours'] / rates[n]:.2f}×" if n in rates else "" for n in MAKERS]
        table.add_row(domain, str(count), f"{rates['ours']:,.0f}", *theirs[1:])
    Console(width=130).print(table)


def pauses(seed):
    draw = random.Random(seed)
    return (draw.uniform(0.1, 1) for _ in itertools.count())


class Slow:
    """Looks around for so many turns, then plays the reference solution."""

    def __init__(self, look, turns):
        self.look, self.turns = look, turns

    def start(self, env):
        self.env, self.pauses = env, pauses(env.unwrapped.np_random_seed)

    def __call__(self, obs, info):
        time.sleep(next(self.pauses))
        self.turns -= 1
        return self.look if self.turns >= 0 else og.oracle_action(self.env)


async def waiting(results, domain, count, options):
    async def collect(agent, episodes):
        collector = og.collect(domain, agent, episodes, concurrency=count, max_steps=None, **options)
        return [trace async for trace in collector]

    tasks = og.get_tasks(gym.make(IDS[domain], **options))
    shuffled = (tasks[place] for place in random.Random(0).sample(range(len(tasks)), len(tasks)))
    ids = list(itertools.islice((task.id for task in shuffled if "no-solution" not in task.tags), count))
    await collect("oracle", ids)  # fills the caches
    for turns in (0, LOOKS):
        episodes = [{"task_id": ids[seed % len(ids)], "seed": seed} for seed in range(count)]
        began = time.perf_counter()
        traces = await collect(Slow(ACTIONS[domain], turns), episodes)
        seconds = time.perf_counter() - began
        assert not any(trace.fault for trace in traces)
        alone = max(sum(itertools.islice(pauses(trace.seed), len(trace.steps))) for trace in traces)
        steps = sum(len(trace.steps) for trace in traces) / count
        what = f"{count} × {domain} {options.get('taskset', '')}, {steps:.0f} steps each"
        print(f"{what}: {seconds:.1f} s beside {alone:.1f} s", file=sys.stderr)
        results.within(what, seconds, "the agent alone", alone, 1.15)


def main(*words):
    parts = [part for part in ("vector", "waiting") if part in words] or ["vector", "waiting"]
    domains = [domain for domain in IDS if domain in words] or list(IDS)
    results = Results()
    if "vector" in parts:
        vector(domains)
    for case in WAITING if "waiting" in parts else ():
        if case[0] in domains:
            asyncio.run(waiting(results, *case))
    results.print()


if __name__ == "__main__":
    main(*sys.argv[1:])
