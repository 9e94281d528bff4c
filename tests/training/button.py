"""An env whose task's id says where it breaks or hangs."""

import asyncio
import threading
from pathlib import Path

import orchard_gym as og

_both = threading.Barrier(2)


class Button(og.ToolEnv):
    async def _stage(self, name):
        self._note(name)
        if self.task.id == f"{name} breaks":
            raise og.Fault("A staged outage.") if name == "press" else RuntimeError("A staged bug.")
        if self.task.id == f"{name} hangs":
            await asyncio.sleep(6 if name == "setup" else 600)  # a setup cannot be stopped

    def _note(self, what):
        with Path(self.task.data["log"]).open("a") as log:
            log.write(f"{what} {self.task.id}\n")

    def setup(self, task):
        self.task, self.is_pressed = task, False
        if task.id.startswith("meets"):  # only envs that block at the same time get past this
            _both.wait(20)
        return self._stage("setup")

    @og.tool
    async def press(self) -> str:
        """Press the button."""
        await self._stage("press")
        self.is_pressed = True
        return "Pressed."

    async def verify(self, task):
        await self._stage("verify")
        return og.Verdict(self.is_pressed, reward=0.75 if self.is_pressed else 0.25)

    def teardown(self):
        self._note("closed")
