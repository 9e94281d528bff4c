"""The agent: reference play, random calls and malformed actions, and now and then a fork."""

import contextlib
import dataclasses
import functools
import json

import lives

import orchard_gym as og
from orchard_gym.agents.scripted import Random

STYLES = {"reference": 4, "random": 3, "malformed": 2, "mixed": 1}
MAX_STEPS = 6  # of any but the reference
# They wreck nothing but the sandbox's own files, or leave something running in it.
COMMANDS = [
    "exit 3",
    "cat",
    "sleep 900 &",
    "setsid sleep 900 &",
    "head -c 2M /dev/urandom",
    "rm -rf .git",
    "exec true",
]
ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1e308,
    "",
    "\0",
    "\ud800",
    "é" * 50_000,
    [],
    [[0]],
    [-5, 10**9],
    {"a": {}},
]


@functools.lru_cache(maxsize=4)
def _tools_of(task_id):
    """A place for the task's tools, as they are without noise."""
    return [None]


class Player:
    def __init__(self, on_branch=None):
        self.on_branch = on_branch

    def start(self, env, life=None):
        self.env, self.life = env, life or lives.by_seed[env.unwrapped.np_random_seed]
        if self.life.style != "reference":
            self.draw = self.life.draw("actions")
            self.length = self.draw.randint(1, MAX_STEPS)
            # Reading Claw's schemas takes as long as the rest of such an episode.
            shared = [None] if self.life.noise else _tools_of(self.life.task_id)
            self.tools = shared[0] = shared[0] or [tool["function"] for tool in og.get_tools(env)]
            self.chance = Random()
            self.chance._tools, self.chance._random = self.tools, self.draw

    def __call__(self, obs, info):
        style = self.life.style
        if self.life.steps == self.life.fork_at:
            self._play_a_branch()
        if style != "reference" and self.life.steps >= self.length:
            return og.FINISH
        if style == "reference":
            return og.oracle_action(self.env)
        if (
            style == "mixed"
            and (style := self.draw.choice(["reference", "random", "malformed"])) == "reference"
        ):
            with contextlib.suppress(og.InputError):  # a stray action may have spoilt the page for it
                return og.oracle_action(self.env)
        return self._random() if style == "random" else self._malformed()

    def _random(self):
        if self.tools[0]["name"] == "bash" and self.draw.random() < 0.4:
            return og.call("bash", command=self.draw.choice(COMMANDS))
        return self.chance(None, None)

    def _malformed(self):
        draw, good = self.draw, self._random()
        tool = draw.choice(self.tools)
        name = tool["name"]
        odd = {key: draw.choice(ODD_VALUES) for key in tool["parameters"]["properties"]}
        place = draw.randrange(len(good))
        return draw.choice(
            [
                good[:place],
                good[:place] + draw.choice('\0"{}\\<\ud800') + good[place + 1 :],
                json.dumps({"name": name, "arguments": odd}),
                json.dumps([{"name": name, "arguments": odd}] * 3),
                json.dumps({"name": name, "arguments": draw.choice(ODD_VALUES)}),
                og.call("no_such_tool"),
                f"<tool_call><function={name}><parameter=",
                f"<think>{good}",
                "[" * 5000,
                "",
                draw.randbytes(200).decode(errors="surrogateescape"),
            ]
        )

    def _play_a_branch(self):
        parent = self.life
        life = dataclasses.replace(parent, seed=-parent.seed, fork_at=None, on_step={}, sandboxes=[], hits=[])
        life.first_step = parent.steps
        lives.by_seed[life.seed] = life
        self.on_branch.before(life)
        life.begin()
        try:
            with life.acting():
                branch = og.fork(self.env)
            with contextlib.closing(branch):
                branch.set_wrapper_attr("key", life.seed)
                outcome = self._play(branch, life)
        except (og.Fault, og.ForkError) as error:
            outcome = error
        finally:
            life.end()
            del lives.by_seed[life.seed]
        self.on_branch.after(life, parent, outcome)

    def _play(self, branch, life):
        """Its reward and last info."""
        player = Player()
        player.start(branch, life)
        while True:
            action = player(None, None)
            _, reward, terminated, truncated, info = (
                og.finish(branch) if action is og.FINISH else branch.step(action)
            )
            if terminated or truncated:
                return reward, info
