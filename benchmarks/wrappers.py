"""What the whole stack of wrappers adds to a Claw step. docs/performance.md has the method."""

import itertools
import time

import gymnasium as gym
from timing import Results, medians

import orchard_gym as og
from orchard_gym import wrappers
from orchard_gym.wrappers.presets import PRESETS, layers_for

STEPS = 20  # in an episode, so that noise does not run into its bounds
CALLS = {
    "read of one record": ("Contacts__get_current_user_details", {}),
    "read of ten records": ("Emails__list_emails", {}),
    "write": (
        "Calendar__add_calendar_event",
        {"title": "Lunch", "start_datetime": "2024-10-16 12:00:00", "end_datetime": "2024-10-16 13:00:00"},
    ),
}
NOISE = {"idle": "event:1e-9,user:1e-9,tool:1e-9,drift:1e-9", "light": "light", "heavy": "heavy"}


def bare():
    return gym.make("Orchard/Claw-v0", task_id="act-on-the-rsvps/315")


def stack(noise):
    env = bare()
    for wrapper, options in layers_for(env, noise):
        env = wrapper(env, **options)
    env = wrappers.SimulatedTimeLimit(wrappers.ThinkingTime(env), 1e6)
    return wrappers.TokenLimit(wrappers.WallClockLimit(env, 1e6), 10**9)


def action_for(env, name, arguments):
    """Under the names that this episode has."""
    for own, shown in zip(og.get_tools(env.unwrapped), og.get_tools(env), strict=False):
        if own["function"]["name"] == name:
            pairs = zip(*(tool["function"]["parameters"]["properties"] for tool in (own, shown)), strict=True)
            return og.call(
                shown["function"]["name"], **{new: arguments[old] for old, new in pairs if old in arguments}
            )
    raise KeyError(name)


def mean_step(env, call):
    """A mean, since a median would leave the injections out."""
    seeds = itertools.count()

    def trial(clock):
        seconds = 0
        for _ in range(10):
            env.reset(seed=next(seeds))
            action = action_for(env, *call)
            assert "format_error" not in env.step(action)[4]
            started = time.perf_counter()
            for _ in range(STEPS):
                env.step(action)
            seconds += time.perf_counter() - started
        clock.add([seconds / 10 / STEPS])

    return trial


def reference(env, task_id):
    _, info = env.reset(seed=0, options={"task_id": task_id})
    actions = []
    while "reason" not in info:
        actions.append(og.oracle_action(env))
        info = env.step(actions[-1])[4]
    return actions


def mean_reference_step(env, *, is_noisy):
    """One task of each family. Where nothing is injected, the actions are those of the bare env."""

    def trial(clock):
        seconds = steps = 0
        for seed, task_id in enumerate(task_ids):
            _, info = env.reset(seed=seed, options={"task_id": task_id})
            left = iter(plain[task_id])
            while "reason" not in info:
                action = og.oracle_action(env) if is_noisy else next(left)
                started = time.perf_counter()
                info = env.step(action)[4]
                seconds, steps = seconds + time.perf_counter() - started, steps + 1
            assert info["is_success"]
        clock.add([seconds / steps])

    task_ids = og.get_tasks(gym.make("Orchard/Claw-v0", split="test")).ids[:50]
    plain = {task_id: reference(env.unwrapped, task_id) for task_id in task_ids}
    return trial


def resets(env):
    def trial(clock):
        for seed in range(50):
            with clock():
                env.reset(seed=seed)

    return trial


if __name__ == "__main__":
    results = Results()
    envs = {"bare": bare()} | {name: stack(noise) for name, noise in NOISE.items()}
    rows = {
        "along reference solutions": {
            name: mean_reference_step(env, is_noisy=name in PRESETS) for name, env in envs.items()
        },
        **{what: {name: mean_step(env, call) for name, env in envs.items()} for what, call in CALLS.items()},
    }
    for what, trials in rows.items():
        times = medians(15, **trials)
        for name in NOISE:
            results.within(f"step, {what}, {name}", times[name], "no wrapper", times["bare"], 1.25)
    times = medians(9, **{name: resets(env) for name, env in envs.items()})
    for name in NOISE:
        results.plain(f"reset, {name}", times[name], beside=("no wrapper", times["bare"]))
    results.print()
