import asyncio
import contextlib
import json
import secrets
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import orchard_gym as og

ROOT = Path(__file__).parents[1]
REFUNDS = ROOT / "examples" / "refunds.jsonl"


def add(amount):
    return og.call("add", amount=amount)


def tool_names(env):
    return [tool["function"]["name"] for tool in og.get_tools(env)]


def counter_tasks(count=4):
    return og.Taskset(
        og.Task(
            id=f"count/{number}",
            prompt=f"Count to {number}.",
            tags=["even" if number % 2 == 0 else "odd"],
            data={"target": number, "log": []},
            solution=[add(1)] * number,
        )
        for number in range(1, count + 1)
    )


class Counter(og.ToolEnv):
    """A small env with a tool for each way that a call can go."""

    forkable = True

    def __init__(self, *, taskset=None, tasks=4, **options):
        super().__init__(taskset=counter_tasks(tasks) if taskset is None else taskset, **options)
        self.teardowns = 0

    def setup(self, task):
        self.total = 0
        self.log = task.data["log"]

    def teardown(self):
        self.teardowns += 1

    @og.tool
    def add(self, amount: int) -> int:
        """Add to the total."""
        self.total += amount
        self.log.append(amount)
        return self.total

    @og.tool
    async def echo(self, text: str, times: int = 1) -> str:
        """Repeat a text."""
        await asyncio.sleep(0)
        return text * times

    @og.tool
    def roll(self) -> int:
        """Draw a number."""
        return int(self.np_random.integers(10**9))

    @og.tool
    def fail(self, how: str) -> None:
        """Go wrong."""
        raise {"refuse": og.ToolError("No."), "fault": og.Fault("The disk died.")}.get(
            how, KeyError("secret")
        )

    def verify(self, task):
        return og.Verdict(self.total == task.data["target"], reason=f"The total is {self.total}.")


class Screen(Counter):
    """A counter that is also shown as an image."""

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space["image"] = gym.spaces.Box(0, 255, (8, 8, 3), np.uint8)

    def _observe(self, obs, info):
        obs["image"] = np.full((8, 8, 3), self.total % 256, np.uint8)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def cli(*arguments, **options):
    command = [sys.executable, "-m", "orchard_gym", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def unique_sleep():
    """A number of seconds that marks one `sleep` process."""
    return str(10**7 + secrets.randbelow(10**7))


def pids_running(word):
    """The processes on this machine whose command line holds `word`."""
    pids = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if word.encode() in file.read_bytes().split(b"\0"):
                pids.append(int(file.parent.name))
    return pids
