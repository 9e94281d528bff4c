"""Keep a process's remote sandboxes from expiring while it thinks."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from orchard_gym.sandboxes.remote.connection import Connection


class _Heart:
    def __init__(self, connection: Connection) -> None:
        self.due: dict[str, tuple[float, float]] = {}  # by a sandbox's path: when, and how often
        self.lock = threading.Lock()
        self._connection = connection
        threading.Thread(target=self._beat, name="orchard-heartbeat", daemon=True).start()

    def _beat(self) -> None:
        while True:
            time.sleep(0.25)
            now = time.monotonic()
            with self.lock:
                paths = [path for path, (when, _) in self.due.items() if when <= now]
                self.due |= {path: (now + self.due[path][1], self.due[path][1]) for path in paths}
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
    with heart.lock:
        heart.due[path] = time.monotonic() + interval, interval
    try:
        yield
    finally:
        with heart.lock:
            del heart.due[path]
