"""Counters that each break one promise."""

import itertools
import os
import threading

import orchard_gym as og
from tests.helpers import Counter, add


class NeverPasses(Counter):
    def verify(self, task):
        return og.Verdict(task.id != "count/2" and super().verify(task).success)


class AlwaysPasses(Counter):
    def verify(self, task):
        return og.Verdict(True)


class PaysNothing(Counter):
    def verify(self, task):
        return og.Verdict(super().verify(task).success, reward=0)


class Lenient(Counter):
    def __init__(self, **options):
        task = og.Task(id="count/1", prompt="", data={"log": []}, solution=[add(1)], near_misses=[[add(2)]])
        super().__init__(taskset=og.Taskset([task]), **options)

    def verify(self, task):
        return og.Verdict(self.total >= 1)


class Cheatable(Counter):
    def _known_cheats(self, task):
        return {"one jump": [add(task.data["target"])]}


class Unrepeatable(Counter):
    forkable = False
    receipts = itertools.count(os.getpid() * 1000)

    @og.tool
    def add(self, amount: int) -> str:
        """Add to the total."""
        return f"{super().add(amount)}, receipt {next(self.receipts)}"


class HashOrdered(Counter):
    """Repeats within one process only."""

    def setup(self, task):
        super().setup(task)
        self.system_prompt = " ".join({f"rule{number}" for number in range(50)})


class SharesState(Counter):
    totals = [0]  # noqa: RUF012
    total = property(lambda self: self.totals[0], lambda self, value: self.totals.__setitem__(0, value))


class Uncopyable(Counter):
    def setup(self, task):
        super().setup(task)
        self.lock = threading.Lock()


class NeverStarts(Counter):
    def setup(self, task):
        raise og.Fault("No disk.")


class CrashingVerifier(Counter):
    def verify(self, task):
        return og.Verdict(task.data["target"] / self.total == 1)


class NoneInInfo(Counter):
    def _observe(self, obs, info):
        info["hint"] = None


class TextOfItsOwn(Counter):
    def _observe(self, obs, info):
        obs["text"] += "!"


class FaultsOnBadCalls(Counter):
    def _run_call(self, call):
        if call.name not in self._tools():
            raise og.Fault("What?")
        return super()._run_call(call)


class ShiftingPrompt(Counter):
    def step(self, action):
        self.system_prompt += "!"
        return super().step(action)


class IgnoresTheSeed(Counter):
    def _observe(self, obs, info):
        obs["text"] += os.urandom(8).hex()
