"""The programs that serve an image's files. Apptainer ignores their end, and they outlive its own."""

import contextlib
import os
import signal
from pathlib import Path

_FLAGS_FIELD, _EXITING = 6, 0x4  # in /proc/PID/stat, counted from after the name


class Helpers:
    def __init__(self) -> None:
        self._stats: dict[int, int] = {}  # by process id: an open file, which a reused id cannot fool

    def watch(self, apptainer: int) -> int:
        """Find them, and return how many threads they and Apptainer have."""
        threads = _threads(apptainer)
        count, children = len(threads), list[int]()
        for thread in threads:
            with contextlib.suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
        for child in children:
            with contextlib.suppress(OSError):
                if "fuse" in Path(f"/proc/{child}/comm").read_text():
                    self._stats[child] = os.open(f"/proc/{child}/stat", os.O_RDONLY)
                    count += len(_threads(child))
        return count

    def has_lost_one(self) -> bool:
        return not all(map(_is_running, self._stats.values()))

    def close(self) -> None:
        while self._stats:
            pid, stat = self._stats.popitem()
            if _is_running(stat):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            os.close(stat)


def _threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").glob("*"))


def _is_running(stat: int) -> bool:
    try:
        fields = os.pread(stat, 1024, 0).rpartition(b") ")[2].split()
    except ProcessLookupError:
        return False
    return not int(fields[_FLAGS_FIELD]) & _EXITING
