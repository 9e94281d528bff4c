"""Stretches of time, and sets of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from .errors import CadenceError


@dataclass(frozen=True, order=True)
class Interval:
    """The time from `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise CadenceError(f"an interval must end after it starts, got {self}")

    @property
    def duration(self) -> timedelta:
        """The length of the interval."""
        return self.end - self.start

    def overlaps(self, other: Interval) -> bool:
        """Tell whether the two share any time."""
        return self.start < other.end and other.start < self.end

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


class IntervalSet:
    """Time covered by any number of intervals."""

    def __init__(self, intervals: Iterable[Interval] = ()) -> None:
        self._intervals: list[Interval] = []
        for interval in intervals:
            self.add(interval)

    def add(self, interval: Interval) -> None:
        """Cover one more interval."""
        merged: list[Interval] = []
        for current in sorted([*self._intervals, interval]):
            if merged and current.start <= merged[-1].end:
                merged[-1] = Interval(merged[-1].start, max(merged[-1].end, current.end))
            else:
                merged.append(current)
        self._intervals = merged

    def first_fit(self, earliest: datetime, duration: timedelta) -> Interval:
        """Find the first uncovered stretch that starts no sooner than `earliest`."""
        slot = Interval(earliest, earliest + duration)
        for covered in self._intervals:
            if covered.overlaps(slot):
                slot = Interval(covered.end, covered.end + duration)
        return slot

    def gaps(self, window: Interval) -> list[Interval]:
        """List the uncovered parts of a window, in order."""
        gaps = []
        start = window.start
        for covered in self._intervals:
            if covered.overlaps(window):
                if start < covered.start:
                    gaps.append(Interval(start, covered.start))
                start = covered.end
        if start < window.end:
            gaps.append(Interval(start, window.end))
        return gaps

    def __contains__(self, moment: datetime) -> bool:
        return any(moment in interval for interval in self._intervals)

    def __iter__(self) -> Iterator[Interval]:
        return iter(self._intervals)
