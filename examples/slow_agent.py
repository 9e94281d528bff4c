"""One agent on both of ThinkingTime's clocks. It does all the right things, but slowly."""

import time

import gymnasium as gym

import orchard_gym as og
from orchard_gym.wrappers import ThinkingTime

SCALE = 200  # so that 0.1 s of real thinking stands for 20 s


def play(env):
    _, info = env.reset(seed=0)
    while "is_success" not in info:
        time.sleep(0.1)
        _, reward, _, _, info = env.step(og.oracle_action(env))
    return f"reward {reward:g}. {info['reason']}"


env = gym.make("Orchard/Claw-v0", task_id="forward-as-it-comes/315")
print("A fixed second a step:", play(ThinkingTime(env, seconds=1)))
print("Its measured latency: ", play(ThinkingTime(env, scale=SCALE)))
