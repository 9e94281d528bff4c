"""A task folder, or a tree of them, as a taskset."""

import collections
import functools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from orchard_gym.core.errors import InputError, first_few
from orchard_gym.core.tasks import ALL, Task, Taskset
from orchard_gym.envs.swe.harbor.folder import SETTINGS_FILE, Folder, Unsupported, read_folder

_DEPTH = 3
_OTHERS = ("instruction.md", "tests/test.sh")
_KEY = "harbor"  # in a task's data

_log = logging.getLogger("orchard_gym")


@functools.cache
def warn_once(message: str) -> None:
    """An evaluation makes many envs."""
    _log.warning("%s", message)


def find_tasks(source: Path) -> dict[str, Path]:
    """Task folders by id, which is the path from `source`."""

    def below(folder: Path, depth: int) -> Iterator[Path]:
        # One that has lost its settings is a mistake, and must not drop out unseen.
        if os.path.lexists(folder / SETTINGS_FILE) or all(os.path.exists(folder / name) for name in _OTHERS):
            yield folder
        elif depth and os.path.isdir(folder) and os.access(folder, os.R_OK):
            for name in sorted(os.listdir(folder)):
                yield from below(folder / name, depth - 1) if name[0] != "." else ()

    root = source.parent if source.name == SETTINGS_FILE else source
    return {
        root.resolve().name if folder == root else folder.relative_to(root).as_posix(): folder
        for folder in below(root, _DEPTH)
    }


def load_beside_rows(source: str, load_rows: Callable[[], Taskset]) -> Taskset:
    """A folder that loads as rows stays rows. Task folders may well lie beside other JSON files."""
    path = Path(source).expanduser()
    try:
        return load_rows()
    except InputError:
        if source.startswith("hf:") or not (folders := find_tasks(path)):
            raise
    return HarborTasks(path, folders)


class HarborTasks(Taskset):
    """Every folder is checked at once, but its files are hashed only when its task is asked for."""

    def __init__(self, source: Path, folders: dict[str, Path]) -> None:
        super().__init__(name=(source.parent if source.name == SETTINGS_FILE else source).resolve().name)
        self._paths: dict[str, Path] = {}
        self._refusals: dict[str, Unsupported] = {}
        mistakes, idle = [], collections.defaultdict(list)
        for task_id, path in folders.items():
            try:
                folder = read_folder(path)
            except Unsupported as refusal:
                self._refusals[task_id] = refusal
            except InputError as error:
                mistakes.append(str(error))
            else:
                self._paths[task_id] = folder.path
                for name in folder.settings.without_effect():
                    idle[name].append(task_id)
        if mistakes:
            more = [f"{len(mistakes) - 10} more tasks have mistakes."] * (len(mistakes) > 10)
            raise InputError("\n".join(mistakes[:10] + more))
        self._order = list(self._paths)
        self._report_refusals(source)
        if idle:
            warn_once(f"In {source}, these settings have no effect: {_grouped(idle)}.")

    def _report_refusals(self, source: Path) -> None:
        by_feature = collections.defaultdict(list)
        for task_id, refusal in self._refusals.items():
            if not self._paths and len(self._refusals) == 1:
                raise refusal
            for feature in refusal.features:
                by_feature[feature].append(task_id)
        if not self._paths:
            raise InputError(f"Every task of {source} uses what is not supported: {_grouped(by_feature)}.")
        if by_feature:
            warn_once(
                f"{len(self._refusals)} of the {len(self._refusals) + len(self._paths)} tasks of {source} "
                f"are left out, since they use what is not supported: {_grouped(by_feature)}."
            )

    def ids(self, split: str = ALL) -> Sequence[str]:
        return self._order

    def get(self, task_id: str) -> Task:
        if task_id in self._refusals:
            raise InputError(str(self._refusals[task_id]))
        if task_id not in self._paths:
            raise self._unknown(task_id)
        if task_id not in self._tasks:
            folder = read_folder(self._paths[task_id])
            data = {_KEY: str(folder.path), "content": folder.digest()}
            self._tasks[task_id] = Task(
                id=task_id, prompt=folder.instruction, tags=folder.settings.tags, data=data
            )
        return self._tasks[task_id]


def _grouped(tasks_by_setting: dict[str, list[str]]) -> str:
    return "; ".join(f"{setting} ({first_few(ids)})" for setting, ids in tasks_by_setting.items())


def is_harbor(task: Task) -> bool:
    return _KEY in task.data


def folder_of(task: Task) -> Folder:
    folder = read_folder(Path(task.data[_KEY]))
    if folder.digest() != task.data.get("content"):
        raise InputError(f"{folder.path} has changed since it was loaded. Make the env again.")
    return folder
