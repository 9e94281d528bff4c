"""Whether noise leaves each built-in taskset solvable, and bites. docs/wrappers/noise.md has the figures.

python benchmarks/noise.py [TASKSET ...]
"""

import sys

import gymnasium as gym
from rich.console import Console
from rich.table import Table

import orchard_gym as og
from orchard_gym.wrappers.presets import layers_for

# The first tasks of the test split, which hold every family.
TASKSETS = {
    "claw/mobile": ("Claw", 700),
    "claw/office": ("Claw", 294),
    "swe/starter": ("SWE", 48),
    "swe/pypi-fixes": ("SWE", 61),
    "gui/starter": ("GUI", 30),
    "gui/office": ("GUI", 21),
    "gui/miniwob": ("GUI", 130),
    "gui/django-admin": ("GUI", 16),
}
SOURCES = ("event", "screen", "user", "tool", "drift")


def noisy(env, *names):
    for name in names:
        try:
            layers = layers_for(env, name)
        except og.InputError:  # it does not suit this env
            continue
        for wrapper, options in layers:
            env = wrapper(env, **options)
    return env


def play(env, task_id, seed, blind=None):
    """The reward, and the actions."""
    _, info = env.reset(seed=seed, options={"task_id": task_id})
    actions, left = [], iter(blind or ())
    while "reason" not in info:
        actions.append(og.oracle_action(env) if blind is None else next(left, None))
        _, reward, _, _, info = og.finish(env) if actions[-1] is None else env.step(actions[-1])
    assert "fault" not in info, info["reason"]
    return reward, actions


def row(name):
    domain, count = TASKSETS[name]
    split = "all" if domain == "SWE" else "test"
    with gym.make(f"Orchard/{domain}-v0", taskset=name.partition("/")[2], split=split) as env:
        highest = noisy(env, *(f"{source}:1:3" for source in SOURCES))
        # Without drift, which alone defeats any fixed list of calls.
        blinds = [noisy(env, "light"), noisy(env, "heavy"), noisy(env, *(f"{s}:0.3:3" for s in SOURCES[:-1]))]
        rewards = []
        for seed, task_id in enumerate(og.get_tasks(env).ids[:count]):
            try:
                reward, actions = play(env, task_id, seed)
            except og.InputError:  # it has no reference solution
                continue
            assert reward == 1, task_id
            rewards.append(
                [play(highest, task_id, seed)[0], *(play(e, task_id, seed, actions)[0] for e in blinds)]
            )
            if not rewards[-1][0]:
                print(f"The reference fails {task_id} with seed {seed}.", file=sys.stderr)
    reference, *blind = map(sum, zip(*rewards, strict=True))
    return [name, f"{reference:.0f} of {len(rewards)}", *(f"{won / len(rewards):.0%}" for won in blind)]


if __name__ == "__main__":
    table = Table(
        "Taskset", "Reference, rate 1, level 3", "Blind, light", "Blind, heavy", "Blind, 0.3 without drift"
    )
    for name in sys.argv[1:] or TASKSETS:
        table.add_row(*row(name))
    Console(width=130).print(table)
