"""Three sets of tasks that share none, and the mini-batches of `train`."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import SPLITS, Taskset


class Case(NamedTuple):
    """With the run's seed, these fix an episode's seed."""

    task_id: str
    repeat: int


def _shuffled(ids: Sequence[str], salt: str) -> list[str]:
    """The same in every version of Python."""
    return sorted(ids, key=lambda task_id: hashlib.sha256(f"{salt} {task_id}".encode()).digest())


def _take(ids: list[str], count: int) -> tuple[list[str], list[str]]:
    """Some tasks and the rest. The seed has no say, so that no run trains on another's `test`."""
    taken = set(_shuffled(ids, "split")[:count])
    return [each for each in ids if each in taken], [each for each in ids if each not in taken]


@dataclass(frozen=True)
class Splits:
    train: list[str]
    dev: list[str]
    test: list[str]
    made_here: list[str]  # the splits that the taskset did not have

    @classmethod
    def of(cls, taskset: Taskset, *, train: int | None, dev: int, test: int) -> "Splits":
        """The first tasks of each split, up to the given numbers."""
        ids = {split: list(taskset.ids(split)) for split in SPLITS}
        made_here = []
        if ids["train"] == ids["dev"] == ids["test"]:
            if len(ids["train"]) < 3:
                raise InputError(f"Taskset {taskset.name} has too few tasks to make train, dev and test.")
            ids["test"], ids["train"] = _take(ids["train"], math.ceil(len(ids["train"]) / 4))
            ids["dev"], made_here = [], ["test"]
        if not ids["dev"] and len(ids["train"]) > 1:
            ids["dev"], ids["train"] = _take(ids["train"], math.ceil(len(ids["train"]) / 3))
            made_here.insert(0, "dev")
        found: dict[str, str] = {}
        for split in SPLITS:
            if not ids[split]:
                raise InputError(
                    f"Taskset {taskset.name} has no {split} tasks. Give it train, dev and test, or no splits."
                )
            for task_id in ids[split]:
                if found.setdefault(task_id, split) != split:
                    raise InputError(
                        f"Taskset {taskset.name} has {task_id} in both {found[task_id]} and {split}."
                    )
        return cls(ids["train"][:train], ids["dev"][:dev], ids["test"][:test], made_here)

    def rounds_in_an_epoch(self, size: int) -> int:
        return math.ceil(len(self.train) / size)

    def batch(self, round_number: int, size: int, repeats: int, seed: int) -> list[Case]:
        """Each epoch has its own order and its own seeds."""
        epoch, place = divmod(round_number - 1, self.rounds_in_an_epoch(size))
        order = _shuffled(self.train, f"{seed} {epoch}")
        chosen = order[place * size : (place + 1) * size]
        chosen += order[: min(size, len(order)) - len(chosen)]  # the last batch is filled from the first
        return cases_of(chosen, repeats, first=epoch * repeats)


def cases_of(task_ids: Sequence[str], repeats: int, first: int = 0) -> list[Case]:
    return [Case(task_id, first + repeat) for task_id in task_ids for repeat in range(repeats)]
