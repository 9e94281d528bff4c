"""Keep a process's remote sandboxes from expiring while it thinks."""

import contextlib
import dataclasses
import functools
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from orchard_gym.sandboxes.remote.connection import Connection


@dataclasses.dataclass
class _Pulse:
    interval: float
    due_at: float


class _Heart:
    def __init__(self, connection: Connection) -> None:
        # No lock, since the collector may end a sandbox on the very thread that would hold it.
        self.pulses: dict[str, _Pulse] = {}  # by a sandbox's path
        self._connection = connection
        threading.Thread(target=self._beat, name="orchard-heartbeat", daemon=True).start()

    def _beat(self) -> None:
        while True:
            time.sleep(0.25)
            now = time.monotonic()
            paths = []
            for path, pulse in self.pulses.copy().items():
                if pulse.due_at <= now:
                    pulse.due_at = now + pulse.interval
                    paths.append(path)
            with contextlib.suppress(RuntimeError), ThreadPoolExecutor(16) as senders:  # the error: at exit
                senders.map(self._send, paths)

    def _send(self, path: str) -> None:
        with contextlib.suppress(Exception):  # the sandbox's next use will tell
            self._connection.request("POST", f"{path}/heartbeat", patience=0)


@functools.cache
def _heart(pid: int, connection: Connection) -> _Heart:
    return _Heart(connection)


@contextlib.contextmanager
def beating(connection: Connection, path: str, idle_seconds: float) -> Iterator[None]:
    heart, interval = _heart(os.getpid(), connection), idle_seconds / 5
    heart.pulses[path] = _Pulse(interval, time.monotonic() + interval)
    try:
        yield
    finally:
        del heart.pulses[path]
