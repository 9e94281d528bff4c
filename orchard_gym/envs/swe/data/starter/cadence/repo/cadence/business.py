"""Business-day arithmetic."""

from collections.abc import Iterable
from datetime import date, timedelta

from .errors import CadenceError
from .holidays import Holiday

_DAY = timedelta(days=1)


class BusinessCalendar:
    """Tells working days from weekends and holidays."""

    def __init__(self, holidays: Iterable[Holiday] = (), weekend: Iterable[int] = (5, 6)) -> None:
        self._holidays = tuple(holidays)
        self._weekend = frozenset(weekend)
        if not self._weekend < frozenset(range(7)):
            raise CadenceError("weekend days must be from 0 to 6, and leave a day to work on")
        self._by_year: dict[int, set[date]] = {}

    def is_business_day(self, day: date) -> bool:
        """Tell whether a day is worked."""
        return day.weekday() not in self._weekend and day not in self._days_off(day.year)

    def following(self, day: date) -> date:
        """Return the day itself if it is worked, or else the next one that is."""
        while not self.is_business_day(day):
            day += _DAY
        return day

    def add(self, day: date, count: int) -> date:
        """Move by `count` business days, backwards if it is negative."""
        step = _DAY if count > 0 else -_DAY
        for _ in range(abs(count)):
            day += step
            while not self.is_business_day(day):
                day += step
        return day

    def count(self, start: date, end: date) -> int:
        """Count the business days from `start` up to, but not including, `end`."""
        if end < start:
            raise CadenceError(f"{end} is before {start}")
        return sum(self.is_business_day(start + offset * _DAY) for offset in range((end - start).days))

    def _days_off(self, year: int) -> set[date]:
        if year not in self._by_year:
            nearby = (year - 1, year, year + 1)
            self._by_year[year] = {holiday.day_off(each) for holiday in self._holidays for each in nearby}
        return self._by_year[year]
