"""Simulated time is epoch seconds; tools read and write it as UTC text."""

import functools
import math
from datetime import UTC, datetime

from orchard_gym.core.errors import ToolError

MINUTE, HOUR, DAY = 60, 3600, 86400
# strftime's names would follow the locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


@functools.lru_cache(maxsize=16384)
def stamp(time: float) -> str:
    """The form that tools take: `2025-03-04 09:30:00`."""
    return moment(time).replace(tzinfo=None).isoformat(" ", "seconds")


@functools.lru_cache(maxsize=4096)
def weekday(time: float) -> str:
    return WEEKDAYS[moment(time).weekday()]


def parse_time(text: str) -> float:
    """A time that a record can hold, and a scenario file too."""
    parsed = _parse(text)
    if not 1700 <= parsed.year <= 5000:
        raise ToolError(f"The year of {text!r} is out of range.")
    return parsed.timestamp()


def parse_period(start: str | None, end: str | None) -> tuple[float, float]:
    """The bounds of a search. One that is not given is open, and an end with no time covers its day."""
    first = _parse(start).timestamp() if start else -math.inf
    last = _parse(end).timestamp() + (DAY - 1) * (len(end.strip()) <= len("YYYY-MM-DD")) if end else math.inf
    if first > last:
        raise ToolError(f"The start, {start}, is after the end, {end}.")
    return first, last


def _parse(text: str) -> datetime:
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ToolError(f"{text!r} is not a time. Write it as YYYY-MM-DD HH:MM:SS.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
