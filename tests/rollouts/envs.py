"""Envs for watching where, and whether, things run."""

import os
import signal
import sqlite3
import threading
import time
from pathlib import Path

import orchard_gym as og
from tests.helpers import Counter, Screen


class Watched(Screen):
    """Its database refuses any thread but the one that made it. While it is set up, a file says so."""

    def __init__(self, *, folder=None, unlucky=None, **options):
        super().__init__(**options)
        self.database = sqlite3.connect(":memory:")
        self.folder, self.unlucky, self.mark = folder, unlucky, None

    def setup(self, task):
        super().setup(task)
        self.database.execute("select 1")
        if task.id == self.unlucky:
            raise og.Fault("No disk.", code="sandbox_unavailable")
        if self.folder:
            self.mark = Path(self.folder, f"{os.getpid()}-{threading.get_ident()}.running")
            self.mark.touch()

    def teardown(self):
        self.database.execute("select 1")
        if self.mark:
            self.mark.unlink(missing_ok=True)

    @og.tool
    def query(self) -> int:
        """Use the database."""
        return self.database.execute("select 7").fetchone()[0]

    @og.tool
    def meet(self, place: str, count: int) -> str:
        """Return once so many are in this call."""
        Path(place, f"{os.getpid()}-{threading.get_ident()}.here").touch()
        for _ in range(3000):
            if len(list(Path(place).glob("*.here"))) >= count:
                return "Met."
            time.sleep(0.01)
        return "Alone."

    @og.tool
    def die(self) -> None:
        """Kill this process."""
        os.kill(os.getpid(), signal.SIGKILL)


class OwnBackend(Counter):
    def __init__(self, *, backend="sqlite", **options):
        super().__init__(**options)
        self.system_prompt = f"The backend is {backend}."


class UnnamedBackend(Counter):
    def __init__(self, **options):
        self.system_prompt = f"The backend is {options.pop('backend', None)}."
        super().__init__(**options)
