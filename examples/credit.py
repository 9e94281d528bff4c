"""Measure step values on a trace with one planted mistake, and train on what came before it."""

import json
import random

import orchard_gym as og
from orchard_gym.training import measure_values, rise_segments, sft_rows

TASK, MISTAKE_AT = "card-on-a-timer/1", 4


class Careless:
    """Plays the reference solution, but once moves the card to the wrong column."""

    def start(self, env):
        self.env, self.step = env, -1

    def __call__(self, obs, info):
        self.step += 1
        call = json.loads(og.oracle_action(self.env))
        if self.step == MISTAKE_AT:
            call["arguments"]["status"] = "todo"
        return json.dumps(call)


class Fickle:
    """Stands in for a policy: it knows the way, but gives up at one step in six."""

    def start(self, env):
        self.env, self.random = env, random.Random(env.unwrapped.np_random_seed)

    def recall(self, obs, info, action):
        """Gets each move from before it took over. This agent keeps no history."""

    def __call__(self, obs, info):
        return "I give up." if self.random.random() < 1 / 6 else og.oracle_action(self.env)


[trace] = og.collect("claw", Careless(), [TASK])
values = measure_values(trace, Fickle(), rollouts=200)
for number, step in enumerate(trace.steps):
    name = json.loads(step.action)["name"]
    print(f"{number}  {values[number]:.2f} -> {values[number + 1]:.2f}  {name}")
print("Rise segments:", rise_segments(values))
[row] = sft_rows([trace], values=lambda trace: values)
print("Weights:", [message["weight"] for message in row["messages"] if message["role"] == "assistant"])
