"""What Balanced Adaptive Rollout gets for its rollouts, beside plain groups.

docs/training/recipes.md has the figures.

python benchmarks/bar.py [claw|swe ...]
"""

import random
import statistics
import sys

import gymnasium as gym
from rich.console import Console
from rich.table import Table

import orchard_gym as og
from orchard_gym.agents.protocol import FINISH
from orchard_gym.training import BalancedRollout, Outcome, is_informative

GROUP, BUDGET = 8, 16
# The env, its number of tasks, and the agents' typical chances to give up at a step.
RUNS = {"claw": ("Claw", 400, (0.02, 0.1, 0.3)), "swe": ("SWE", 16, (0.3,))}
METHODS = {
    "Plain groups of 8": BalancedRollout(budget=GROUP),
    "BAR, stride 16": BalancedRollout(),
    "BAR, stride 8": BalancedRollout(stride=8),
    "BAR, stride 2": BalancedRollout(stride=2),
}


class Fickle:
    """Plays the reference, but may give up at any step. The chance differs by task."""

    def __init__(self, typical):
        self.typical = typical

    def start(self, env):
        self.env, self.random = env, random.Random(env.unwrapped.np_random_seed)

    def __call__(self, obs, info):
        chance = self.typical * random.Random(info["task_id"]).lognormvariate(0, 1)
        return FINISH if self.random.random() < chance else og.oracle_action(self.env)


def play(env_id, count, agent):
    """Each task's outcomes in the order of its tries, so that every method meets the same ones."""
    with gym.make(env_id) as env:
        ids = og.get_tasks(env).ids[:count]
    tries = {task_id: [None] * BUDGET for task_id in ids}
    for trace in og.collect(env_id, agent, (id for id in ids for _ in range(BUDGET)), concurrency=1):
        assert not trace.fault, trace.reason
        tries[trace.task_id][trace.repeat] = Outcome(trace.reward, length=len(trace.steps))
    return list(tries.values())


def score(method, tasks):
    spent, shares = 0, []
    for outcomes in tasks:
        drawn = 0
        while more := method.needed(outcomes[:drawn]):
            drawn += more
        spent += drawn
        if is_informative(group := method.select(outcomes[:drawn])):
            shares.append(sum(outcome.success for outcome in group) / GROUP)
    lowest, highest = method.positive_share
    return [
        f"{spent / len(tasks):.1f}",
        f"{len(shares) / len(tasks):.0%}",
        f"{100 * len(shares) / spent:.1f}",
        f"{100 * sum(lowest <= share <= highest for share in shares) / spent:.1f}",
        f"{statistics.mean(abs(share - 0.5) for share in shares):.2f}",
    ]


if __name__ == "__main__":
    table = Table(
        "Env, pass rate",
        "Method",
        "Rollouts a task",
        "Tasks with an informative group",
        "Informative groups per 100 rollouts",
        "Balanced groups per 100 rollouts",
        "Distance from half",
    )
    for name in sys.argv[1:] or RUNS:
        domain, count, chances = RUNS[name]
        for chance in chances:
            tasks = play(f"Orchard/{domain}-v0", count, Fickle(chance))
            rates = [statistics.mean(outcome.reward for outcome in outcomes) for outcomes in tasks]
            label = f"{domain}, {statistics.mean(rates):.0%} ± {statistics.stdev(rates):.0%}"
            for title, method in METHODS.items():
                table.add_row(label, title, *score(method, tasks))
    Console(width=150).print(table)
