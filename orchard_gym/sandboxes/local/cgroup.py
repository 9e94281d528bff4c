"""A cap on a sandbox's total memory, where this process may make control groups."""

import contextlib
import functools
import itertools
import os
import time
from pathlib import Path

from orchard_gym.core import storage

_numbers = itertools.count()


@functools.cache
def _parent() -> Path | None:
    """Our own memory group if we may make groups below it. Looking clears those of killed runs."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "memory" in controllers.split(","):
            folder = Path("/sys/fs/cgroup/memory" + path)
            if not os.access(folder, os.W_OK):
                return None
            for group in folder.iterdir():
                if storage.is_abandoned(group.name):
                    with contextlib.suppress(OSError):
                        group.rmdir()
            return folder
    return None


class MemoryGroup:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Joining by thread avoids a machine-wide lock that takes milliseconds.
        self.join_file = folder / "tasks"

    @classmethod
    def create(cls, limit: int) -> "MemoryGroup | None":
        if (parent := _parent()) is None:
            return None
        group = cls(parent / f"{storage.owner()}-{next(_numbers)}")
        try:
            group._folder.mkdir(exist_ok=True)
            (group._folder / "memory.limit_in_bytes").write_text(str(limit))
        except OSError:
            group.remove()
            return None
        with contextlib.suppress(OSError):  # absent without swap accounting
            (group._folder / "memory.memsw.limit_in_bytes").write_text(str(limit))
        return group

    def kills(self) -> int:
        """How many processes were killed for using too much."""
        words = (self._folder / "memory.oom_control").read_text().split()
        return int(dict(zip(words[::2], words[1::2], strict=True)).get("oom_kill", 0))

    def remove(self) -> None:
        deadline = time.monotonic() + 5
        while self._folder.exists() and time.monotonic() < deadline:
            try:
                self._folder.rmdir()
            except OSError:  # its last processes are still exiting
                time.sleep(0.001)
