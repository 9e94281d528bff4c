"""The `mobile` taskset. A task is made from its id when it is asked for."""

import functools
import importlib
import pkgutil
import zlib
from collections.abc import Sequence

from orchard_gym.core import storage
from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset
from orchard_gym.envs.claw.mobile import families
from orchard_gym.envs.claw.mobile.family import FAMILIES
from orchard_gym.envs.claw.mobile.universe import Size, Universe, generate
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario_files import content_digest
from orchard_gym.envs.claw.task import ScenarioTask

# Each family's task numbers, and the seeds of their universes. Higher numbers are more training tasks.
_NUMBERS = {"train": range(1, 301), "dev": range(301, 315), "test": range(315, 329)}
UNIVERSES = {"train": range(72), "dev": range(1000, 1012), "test": range(2000, 2024)}
_SIZES: tuple[Size, ...] = ("small", "medium", "small", "full")


class Mobile(Taskset):
    def __init__(self) -> None:
        super().__init__(name="mobile-v1")
        for module in pkgutil.iter_modules(families.__path__):
            importlib.import_module(f"{families.__name__}.{module.name}")

    def ids(self, split: str = ALL) -> Sequence[str]:
        return _ids(split)

    def get(self, task_id: str) -> Task:
        name, _, digits = task_id.partition("/")
        if (
            name in FAMILIES
            and digits.isascii()
            and digits.isdecimal()
            and digits[0] != "0"
            and len(digits) < 19
        ):
            split = next((split for split in SPLITS if int(digits) in _NUMBERS[split]), "train")
            if split == "test" or not FAMILIES[name].held_out:
                return _task(name, int(digits), split)
        raise self._unknown(task_id)

    def __reduce__(self) -> tuple[object, ...]:
        return Mobile, ()


@functools.cache
def _ids(split: str) -> list[str]:
    """By number first, so that any first few tasks are of many families."""
    if split == ALL:
        return [task_id for split in reversed(SPLITS) for task_id in _ids(split)]
    names = sorted(name for name, family in FAMILIES.items() if split == "test" or not family.held_out)
    return [f"{name}/{number}" for number in _NUMBERS[split] for name in names]


def size_of(seed: int) -> Size:
    return _SIZES[seed % len(_SIZES)]


@functools.cache
def universe(seed: int) -> tuple[Universe, str]:
    made = generate(seed, size_of(seed))
    return made, content_digest(made.states)


@functools.lru_cache(maxsize=512)
def _task(name: str, number: int, split: str) -> Task:
    seeds = UNIVERSES[split]
    world, digest = universe(seeds[zlib.crc32(f"{name} {number}".encode()) % len(seeds)])
    scenario, stage = FAMILIES[name].make(number, world)
    content = (
        digest,
        stage.planted,
        [vars(event) for event in scenario.events],
        list(scenario.apps),
        scenario.hints,
    )
    return ScenarioTask.of(Plan(scenario), storage.digest_of(content_digest(content), scenario.seed), split)
