"""What all schedules have in common."""

from datetime import datetime
from typing import Protocol

from .intervals import Interval


class Schedule(Protocol):
    """A series of moments."""

    def next_after(self, moment: datetime) -> datetime | None:
        """Return the first occurrence strictly after `moment`, if there is one."""


def occurrences(schedule: Schedule, window: Interval) -> list[datetime]:
    """List a schedule's occurrences in a window, in order."""
    found = []
    moment = schedule.next_after(window.start - datetime.resolution)
    while moment is not None and moment < window.end:
        found.append(moment)
        moment = schedule.next_after(moment)
    return found
