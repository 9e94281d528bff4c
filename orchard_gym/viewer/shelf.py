"""The folder that is being viewed. Every path that a request names goes through `inside`."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from orchard_gym.core.errors import InputError
from orchard_gym.optimizer.folder import SETTINGS as OPTIMISATION
from orchard_gym.traces.folder import EPISODES, IMAGES
from orchard_gym.traces.format import IMAGE_NAME
from orchard_gym.viewer.index import RunIndex

PLAYED, SCENARIOS = "played", "scenarios"  # the only folders that the viewer writes to
_MAX_DEPTH, _MAX_FOLDERS = 5, 5000


class NotFound(InputError):
    pass


class Shelf:
    def __init__(self, path: Path) -> None:
        path = path.expanduser()
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a run's folder, or one that holds runs.")
        real = path.resolve()
        self._file = None if real.is_dir() else real
        self.root = real.parent if self._file else real
        self._indexes: dict[str, RunIndex] = {}
        self._lock = threading.Lock()

    def inside(self, *parts: str) -> Path:
        """With links followed, since a run from elsewhere may hold one to any file."""
        try:
            path = self.root.joinpath(*parts).resolve()
        except (OSError, ValueError, RuntimeError):
            raise NotFound(f"{'/'.join(parts)!r} is no path.") from None
        if not path.is_relative_to(self.root):
            raise NotFound(f"{'/'.join(parts)} is outside the folder that is being viewed.")
        return path

    def run(self, name: str) -> RunIndex:
        file = self._file if self._file and name == "." else self.inside(name, EPISODES)
        if not file.is_file():
            raise NotFound(f"There are no episodes in {name}.")
        with self._lock:
            if name not in self._indexes or self._indexes[name].file != file:
                self._indexes[name] = RunIndex(file)
            return self._indexes[name]

    def image(self, run: str, name: str) -> bytes:
        file = self.inside(run, name) if IMAGE_NAME.fullmatch(name) else None
        if file is None or not file.is_file():
            raise NotFound(f"The screenshot {name[:80]} is missing from the run's folder.")
        return file.read_bytes()

    def to_write(self, name: str) -> Path:
        """A folder of the viewer's own. No link may lead what is written there anywhere else."""
        folder = self.root / name
        for path in (folder, *folder.glob("*")):
            if path.is_symlink():
                raise InputError(f"{path} is a link, so nothing is saved there.")
        return folder

    def title(self, name: str) -> str:
        return (self._file or self.root).name if name == "." else name

    def contents(self) -> tuple[list[str], list[str], list[str]]:
        """The names of the runs and of the optimisations, and notices of what was left out."""
        runs, optimisations, notices = ["."] if self._file else [], [], []
        for count, (folder, names, links) in enumerate(() if self._file else self._walk()):
            if count == _MAX_FOLDERS:
                notices.append(f"Only the first {_MAX_FOLDERS:,} folders were searched for runs.")
                break
            name = folder.relative_to(self.root).as_posix()
            if OPTIMISATION in names:
                optimisations.append(name)
            elif EPISODES in names:
                runs.append(name)
            notices += [
                f"{link.relative_to(self.root)} is a link, and is not followed. View it by itself."
                for link in links
                if os.path.exists(link / EPISODES)
            ]
        return runs, optimisations, notices

    def _walk(self) -> Iterator[tuple[Path, list[str], list[Path]]]:
        for place, folders, names in os.walk(self.root):
            folder = Path(place)
            links = [folder / name for name in folders if os.path.islink(folder / name)]
            is_last = OPTIMISATION in names or len(folder.relative_to(self.root).parts) == _MAX_DEPTH
            skipped = [IMAGES] if EPISODES in names else []
            folders[:] = sorted(n for n in folders if not (is_last or n.startswith(".") or n in skipped))
            yield folder, names, links
