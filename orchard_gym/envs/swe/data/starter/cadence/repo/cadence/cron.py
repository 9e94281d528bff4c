"""Five-field cron expressions."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from .errors import ScheduleError

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# 29 February falls on any given weekday at least once in 40 years.
_HORIZON_DAYS = 41 * 366


@dataclass(frozen=True)
class _Field:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def parse(self, text: str) -> set[int]:
        return {value for part in text.split(",") for value in self._expand(part)}

    def _expand(self, part: str) -> range:
        span, slash, step = part.partition("/")
        if span == "*":
            first, last = self.low, self.high
        elif "-" in span:
            first, last = map(self._value, span.split("-", 1))
        else:
            first = self._value(span)
            last = self.high if slash else first
        if first > last:
            raise ScheduleError(f"{self.label} range {span!r} runs backwards")
        if slash and not (step.isdecimal() and int(step) > 0):
            raise ScheduleError(f"{self.label} step must be a positive number, not {step!r}")
        return range(first, last + 1, int(step) if slash else 1)

    def _value(self, text: str) -> int:
        if text in self.names:
            return self.low + self.names.index(text)
        if not text.isdecimal() or not self.low <= int(text) <= self.high:
            raise ScheduleError(f"{self.label} must be from {self.low} to {self.high}, not {text!r}")
        return int(text)


class Cron:
    """The minutes matched by a cron expression."""

    def __init__(self, expression: str) -> None:
        self.expression = expression
        text = expression.strip().lower()
        fields = _ALIASES.get(text, text).split()
        if len(fields) != 5:
            raise ScheduleError(f"expected 5 fields in {expression!r}, found {len(fields)}")
        minute, hour, day, month, weekday = fields
        minutes = _Field("minute", 0, 59).parse(minute)
        hours = _Field("hour", 0, 23).parse(hour)
        self._times = sorted(time(h, m) for h in hours for m in minutes)
        self._days = _Field("day of month", 1, 31).parse(day)
        self._months = _Field("month", 1, 12, _MONTHS).parse(month)
        self._weekdays = {value % 7 for value in _Field("day of week", 0, 7, _WEEKDAYS).parse(weekday)}
        self._either_day = not day.startswith("*") and not weekday.startswith("*")

    def next_after(self, moment: datetime) -> datetime | None:
        """Return the first matching minute strictly after `moment`, if there is one."""
        for offset in range(_HORIZON_DAYS):
            day = moment.date() + timedelta(days=offset)
            if self._matches(day):
                for clock in self._times:
                    candidate = datetime.combine(day, clock)
                    if candidate > moment:
                        return candidate
        return None

    def _matches(self, day: date) -> bool:
        if day.month not in self._months:
            return False
        by_number = day.day in self._days
        by_weekday = day.isoweekday() % 7 in self._weekdays
        return (by_number or by_weekday) if self._either_day else (by_number and by_weekday)

    def __repr__(self) -> str:
        return f"Cron({self.expression!r})"
