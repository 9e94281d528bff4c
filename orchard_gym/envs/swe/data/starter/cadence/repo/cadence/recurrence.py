"""Schedules that repeat from a starting point, or adjust another schedule."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from .business import BusinessCalendar
from .errors import ScheduleError
from .schedule import Schedule


def _add_months(moment: datetime, months: int) -> datetime:
    year, index = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    day = min(moment.day, monthrange(year, index + 1)[1])
    return moment.replace(year=year, month=index + 1, day=day)


@dataclass(frozen=True)
class Every:
    """Repeats after a fixed period."""

    start: datetime
    period: timedelta

    def __post_init__(self) -> None:
        if self.period <= timedelta(0):
            raise ScheduleError(f"period must be positive, not {self.period}")

    def next_after(self, moment: datetime) -> datetime:
        elapsed = (moment - self.start) // self.period
        return self.start + max(elapsed + 1, 0) * self.period


@dataclass(frozen=True)
class Monthly:
    """Repeats after a number of calendar months."""

    start: datetime
    months: int = 1

    def __post_init__(self) -> None:
        if self.months < 1:
            raise ScheduleError(f"months must be at least 1, not {self.months}")

    def next_after(self, moment: datetime) -> datetime:
        elapsed = (moment.year - self.start.year) * 12 + moment.month - self.start.month
        offset = max(elapsed - elapsed % self.months, 0)
        if _add_months(self.start, offset) <= moment:
            offset += self.months
        return _add_months(self.start, offset)


@dataclass(frozen=True)
class Rolled:
    """Moves another schedule's occurrences forward to business days."""

    schedule: Schedule
    calendar: BusinessCalendar

    def next_after(self, moment: datetime) -> datetime | None:
        # Anything since the last business day may roll past `moment`, and rolling can change the order.
        last_worked = self.calendar.add(moment.date(), -1)
        original = self.schedule.next_after(datetime.combine(last_worked, time.max))
        best = None
        while original is not None and (best is None or original < best):
            moved = datetime.combine(self.calendar.following(original.date()), original.time())
            if moved > moment and (best is None or moved < best):
                best = moved
            original = self.schedule.next_after(original)
        return best
