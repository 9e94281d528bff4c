"""What has been found out so far, so that the same command resumes. A kill loses at most the last line."""

import collections
import json
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from orchard_gym.core.errors import InputError, refuse_newer
from orchard_gym.core.locking import WriterLock, refusing_unwritable
from orchard_gym.core.stopping import Stop, heeding
from orchard_gym.core.text_files import whole_lines
from orchard_gym.traces.folder import replace_file

VERSION = 1
_BEGINNINGS = {"commit", "needs install"}

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Journal:
    """A line of settings, then `{"key", "value"}` lines. It holds a lock until it is closed."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self._path, self._writing = path, threading.Lock()
        self._known: dict[str, Any] = {}
        lock_file = path.with_name(f".{path.name}.lock")
        with refusing_unwritable(path):
            self._lock = WriterLock(lock_file, f"Another command is writing to {path}.")
            with self._lock.released_on_error():
                self._open(json.loads(json.dumps({"version": VERSION, **settings})))

    def _open(self, settings: dict[str, Any]) -> None:
        lines: list[bytes] = []
        stored, version = settings, VERSION
        for number, line in whole_lines(self._path) if self._path.exists() else ():
            try:
                entry = json.loads(line)
                if lines:
                    self._known[entry["key"]] = entry["value"]
                else:
                    stored, version = entry, int(entry["version"])
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                raise InputError(
                    f"{self._path} is no journal of `tasks make`: line {number} cannot be read. "
                    "Choose another --out."
                ) from None
            lines.append(line)
        refuse_newer(self._path, version, VERSION)
        if self._known.keys() <= _BEGINNINGS:  # a start that a typo stopped leaves nothing to protect
            self._known = {}
            self._path.write_text(json.dumps(settings) + "\n")
            return
        for name, value in settings.items():
            if stored.get(name) != value:
                raise InputError(
                    f"{self._path} is of a different run: its {name} is {json.dumps(stored.get(name))}, "
                    f"not {json.dumps(value)}. Choose another --out."
                )
        replace_file(self._path, lines)  # without a torn last one

    def get(self, key: str) -> Any:
        return self._known.get(key)

    def put(self, key: str, value: Any) -> Any:
        """Returns it as it will be read back."""
        line = json.dumps({"key": key, "value": value}) + "\n"
        with self._writing, self._path.open("a") as file:
            file.write(line)
            self._known[key] = json.loads(line)["value"]
        return self._known[key]

    def once(self, key: str, find: Callable[[], Any]) -> Any:
        return self._known[key] if key in self._known else self.put(key, find())

    def close(self) -> None:
        self._lock.release()


def in_order(work: Callable[[Item], Answer], items: Iterable[Item], concurrency: int) -> Iterator[Answer]:
    """In parallel, but answered in order, so that the result is the same for any concurrency."""
    stop, running = Stop(), collections.deque[Future[Answer]]()

    def heeded(item: Item) -> Answer:
        with heeding(stop):
            return work(item)

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            for item in items:
                running.append(pool.submit(heeded, item))
                if len(running) > 2 * (concurrency - 1):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
