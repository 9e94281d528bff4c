import random

import orchard_gym as og
from orchard_gym.agents.protocol import FINISH
from orchard_gym.agents.scripted import Script

SUBMIT = og.call("submit")
GUI_TASK = "flip-switch/1"


def play(env, agent, task_id="count/2", noise=None, **options):
    """The trace of an agent, or of a list of actions."""
    agent = Script(agent) if isinstance(agent, list) else agent
    [trace] = og.collect(env, agent, [{"task_id": task_id, "noise": noise}], concurrency=1, **options)
    return trace


def weights(row):
    return [message["weight"] for message in row["messages"] if message["role"] == "assistant"]


class Fickle:
    """Plays the reference solution, but may give up at any step."""

    def __init__(self, chance):
        self.chance = chance

    def start(self, env):
        self.env, self.random = env, random.Random(env.unwrapped.np_random_seed)

    def recall(self, obs, info, action):
        pass

    def __call__(self, obs, info):
        return FINISH if self.random.random() < self.chance else og.oracle_action(self.env)
