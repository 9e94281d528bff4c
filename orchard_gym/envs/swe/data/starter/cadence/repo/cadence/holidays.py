"""Rules that give a day off for each year."""

from calendar import SATURDAY, SUNDAY, monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Protocol

from .errors import CadenceError


class Holiday(Protocol):
    """A yearly day off."""

    def day_off(self, year: int) -> date:
        """Return the day off that is given for a year's holiday."""


@dataclass(frozen=True)
class Fixed:
    """A holiday on the same date each year."""

    month: int
    day: int
    observed: bool = False

    def __post_init__(self) -> None:
        try:
            date(2001, self.month, self.day)
        except ValueError:
            raise CadenceError(f"month {self.month}, day {self.day} does not occur every year") from None

    def day_off(self, year: int) -> date:
        day = date(year, self.month, self.day)
        if self.observed and day.weekday() == SATURDAY:
            return day - timedelta(days=1)
        if self.observed and day.weekday() == SUNDAY:
            return day + timedelta(days=1)
        return day


@dataclass(frozen=True)
class NthWeekday:
    """A holiday such as the fourth Thursday of November."""

    month: int
    weekday: int
    nth: int

    def __post_init__(self) -> None:
        if not 1 <= self.month <= 12:
            raise CadenceError(f"month must be from 1 to 12, not {self.month}")
        if not 0 <= self.weekday <= 6:
            raise CadenceError(f"weekday must be from 0 to 6, not {self.weekday}")
        if self.nth not in (1, 2, 3, 4, -1):
            raise CadenceError(f"nth must be from 1 to 4, or -1, not {self.nth}")

    def day_off(self, year: int) -> date:
        opening_weekday, length = monthrange(year, self.month)
        first = 1 + (self.weekday - opening_weekday) % 7
        days = range(first, length + 1, 7)
        return date(year, self.month, days[self.nth - 1 if self.nth > 0 else -1])


@dataclass(frozen=True)
class Easter:
    """A holiday a number of days from Western Easter Sunday."""

    offset: int = 0

    def day_off(self, year: int) -> date:
        golden = year % 19
        century = year // 100
        correction = century - century // 4 - (8 * century + 13) // 25
        to_full_moon = (19 * golden + 15 + correction) % 30
        if to_full_moon == 29 or (to_full_moon == 28 and golden > 10):
            to_full_moon -= 1
        full_moon = date(year, 3, 21) + timedelta(days=to_full_moon)
        return full_moon + timedelta(days=7 - full_moon.isoweekday() % 7 + self.offset)
