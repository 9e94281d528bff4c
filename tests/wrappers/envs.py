"""A user's own envs."""

import asyncio
import time

import orchard_gym as og
from tests.helpers import Counter


class Ledger(Counter):
    """A counter that can be read, with a clock."""

    def setup(self, task):
        super().setup(task)
        self.seconds = 0.0

    @og.tool(read_only=True)
    def entries(self) -> dict:
        """What was added so far."""
        return {
            "entries": [{"place": n, "amount": amount} for n, amount in enumerate(self.log)],
            "sum": self.total,
        }

    def elapsed_time(self):
        return self.seconds

    def advance_time(self, seconds):
        self.seconds += seconds


class Slow(Counter):
    """Each of its tools would take an hour."""

    def setup(self, task):
        super().setup(task)
        self.unwound = False

    @og.tool
    def sleep(self) -> None:
        try:
            time.sleep(3600)
        except Exception:
            self.total = -1
        finally:
            self.unwound = True

    @og.tool
    def spin(self) -> None:
        try:
            for _ in range(360_000):
                time.sleep(0.01)
        finally:
            self.unwound = True

    @og.tool
    async def doze(self) -> None:
        try:
            await asyncio.sleep(3600)
        finally:
            await asyncio.sleep(0.05)
            self.unwound = True
