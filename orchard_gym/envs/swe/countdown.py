"""The time that an agent has for a task."""

import copy
import math
import time

from orchard_gym.core import seam


class Countdown:
    """It starts when it is made. After a fork, each of the two stands still until it is next used."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = self._left = seconds or math.inf
        self._since: float | None = time.monotonic()

    def deadline(self) -> float:
        """By `time.monotonic`."""
        if seam.recorded.get() is not None:  # a replay has all the time it needs
            return math.inf
        self._since = self._since or time.monotonic()
        return self._since + self._left

    def is_up(self) -> bool:
        return time.monotonic() >= self.deadline()

    def __deepcopy__(self, memo: object) -> "Countdown":
        if self._since:
            self._left, self._since = self._left - (time.monotonic() - self._since), None
        return copy.copy(self)
