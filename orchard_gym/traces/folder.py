"""A run's folder. A kill at any moment leaves it readable, with every finished episode in it once."""

import contextlib
import functools
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.core.locking import WriterLock, refusing_unwritable
from orchard_gym.core.text_files import read_json, whole_lines
from orchard_gym.traces.format import VERSION, Trace, check_version, parse_trace

EPISODES, SETTINGS, SUMMARY, IMAGES = "episodes.jsonl", "run.json", "summary.json", "images"
CLEAN = "clean"  # the folder of a noisy run's counterpart
SHARD, _LOCK = "shard.json", ".lock"
OWN_NAMES = (EPISODES, SETTINGS, SUMMARY, IMAGES, CLEAN, SHARD, _LOCK)


@contextlib.contextmanager
def _writing(path: Path, undo: Callable[[], None]) -> Iterator[None]:
    """A write that fails, as on a full disk, leaves nothing half done, and its error names the file."""
    try:
        yield
    except OSError as error:
        with contextlib.suppress(OSError):
            undo()
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    partial = path.with_name(f".{path.name}.{threading.get_ident()}.part")
    with _writing(path, undo=partial.unlink):
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    replace_file(path, [json.dumps(content, indent=2).encode(), b"\n"])


def image_name(png: bytes) -> str:
    return f"{IMAGES}/{hashlib.sha256(png).hexdigest()}.png"


def _lines(path: Path) -> Iterator[tuple[bytes, Trace]]:
    for number, line in whole_lines(path):
        yield line, parse_trace(line, f"{path}, line {number}")


def read_traces(path: str | os.PathLike[str]) -> Iterator[Trace]:
    """The episodes in a run's folder, or in one file of them."""
    path = Path(path)
    file = path / EPISODES if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There are no episodes at {file}.")
    return _with_images(file.absolute())


def _with_images(file: Path) -> Iterator[Trace]:
    for _, trace in _lines(file):
        trace._images = file.parent
        yield trace


class RunFolder:
    """Holds the folder's lock until it is closed."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self._episodes = path / EPISODES
        with refusing_unwritable(path):
            path.mkdir(parents=True, exist_ok=True)
            self._lock = WriterLock(path / _LOCK, f"Another evaluation is writing to {path}.")
        with self._lock.released_on_error():
            self._claim({"version": VERSION, **settings})

    def _claim(self, settings: dict[str, Any]) -> None:
        file = self.path / SETTINGS
        if not file.exists():
            if taken := [name for name in (EPISODES, SUMMARY) if (self.path / name).exists()]:
                raise InputError(f"{self.path} holds {taken[0]} of an unknown run. Choose another folder.")
            _write_json(file, settings)
        check_version(stored := read_json(file), str(file))
        if stored != settings and not (self._episodes.exists() and self._episodes.stat().st_size):
            # A start that a typo stopped leaves nothing to protect.
            _write_json(file, stored := settings)
        for name, value in settings.items():
            if stored.get(name) != value:
                raise InputError(
                    f"{self.path} holds a different run: its {name} is {json.dumps(stored.get(name))}, "
                    f"not {json.dumps(value)}. Choose another folder."
                )
        self._episodes.touch()
        for name in (f".{EPISODES}", f".{SETTINGS}", f".{SUMMARY}", f"{IMAGES}/.*.png"):
            for left_by_a_kill in self.path.glob(f"{name}.*.part"):
                left_by_a_kill.unlink()

    def resume(self, *, drop_faults: bool) -> Iterator[Trace]:
        """The episodes so far. Once all are read, the file is ready for more."""
        size = 0
        for line, trace in _lines(self._episodes):
            if not (drop_faults and trace.fault):
                size += len(line)
                yield trace
        if size != self._episodes.stat().st_size or not self._ends_with_a_line(size):
            kept = (line for line, trace in _lines(self._episodes) if not (drop_faults and trace.fault))
            replace_file(self._episodes, kept)
        (self.path / SUMMARY).unlink(missing_ok=True)

    def _ends_with_a_line(self, size: int) -> bool:
        with self._episodes.open("rb") as file:
            file.seek(max(size - 1, 0))
            return file.read() in (b"", b"\n")

    def add(self, trace: Trace) -> None:
        # To mend a torn line, `resume` would need room for a copy of the whole file.
        undo = functools.partial(os.truncate, self._episodes, self._episodes.stat().st_size)
        with _writing(self._episodes, undo), self._episodes.open("ab") as file:
            file.write(trace.to_line())

    def add_image(self, png: bytes) -> str:
        """Safe from any thread. The image is there before the episode that names it."""
        name = image_name(png)
        if not (self.path / name).exists():
            (self.path / IMAGES).mkdir(exist_ok=True)
            replace_file(self.path / name, [png])
        return name

    def write_summary(self, summary: dict[str, Any]) -> None:
        _write_json(self.path / SUMMARY, summary)

    def close(self) -> None:
        self._lock.release()
