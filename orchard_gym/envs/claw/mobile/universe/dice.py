"""A universe's one source of chance, with the draws that every part needs."""

import random
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from orchard_gym.envs.claw.clock import DAY, HOUR, MINUTE
from orchard_gym.envs.claw.mobile.universe.words import TALK

T = TypeVar("T")
Record = dict[str, Any]

SLOT = 10 * MINUTE
_FIRST_MONDAY = 1736121600  # 6 January 2025
_WEEKS = 104
_HISTORY_DAYS = 70


class Dice(random.Random):
    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.today = _FIRST_MONDAY + (7 * self.randrange(_WEEKS) + self.randrange(4)) * DAY
        self.now = float(self.today + 8 * HOUR + self.randrange(120) * MINUTE)
        days = range(self.today - _HISTORY_DAYS * DAY, self.today + DAY, DAY)
        slots = [slot for day in days for slot in range(day + 7 * HOUR, day + 22 * HOUR, SLOT)]
        self._slots = slots[: bisect_left(slots, self.now - 2 * SLOT)]
        self._fillers = [
            {name: self.pick(words) for name, words in TALK["fillers"].items()} for _ in range(96)
        ]

    def new_id(self) -> str:
        return f"{self.getrandbits(48):012x}"

    def pick(self, options: Sequence[T]) -> T:
        """`choice`, at a third of its cost."""
        return options[int(self.random() * len(options))]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.sample(options, len(options))

    def deck(self, options: Sequence[T]) -> Iterator[T]:
        """Endless draws, which repeat an option only once all have come up."""
        while options:
            yield from self.shuffled(options)

    def fillers(self) -> dict[str, str]:
        """Words for the gaps in small talk."""
        return self.pick(self._fillers)

    def past(self, after: float = 0, before: float = float("inf")) -> float:
        """The start of a past slot of waking time within the bounds, which must hold one."""
        first, last = bisect_left(self._slots, after), bisect_left(self._slots, before)
        return float(self._slots[self.pick(range(first, last))])

    def days_ago(self, most: int, least: int) -> float:
        return self.past(self.now - most * DAY, self.now - least * DAY)
