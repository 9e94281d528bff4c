"""Simulated time is epoch seconds; tools read and write it as UTC text."""

import functools
from datetime import UTC, datetime

from orchard_gym.core.errors import ToolError

MINUTE, HOUR, DAY = 60, 3600, 86400


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


@functools.lru_cache(maxsize=16384)
def stamp(time: float) -> str:
    """The form that tools take: `2025-03-04 09:30:00`."""
    return moment(time).replace(tzinfo=None).isoformat(" ", "seconds")


@functools.lru_cache(maxsize=4096)
def weekday(time: float) -> str:
    # Not strftime, which follows the locale.
    return ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")[
        moment(time).weekday()
    ]


def parse_time(text: str) -> float:
    try:
        parsed = datetime.fromisoformat(text.strip())
        time = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        raise ToolError(f"{text!r} is not a time. Write it as YYYY-MM-DD HH:MM:SS.") from None
    if not 1 < parsed.year < 9999:
        raise ToolError(f"The year of {text!r} is out of range.")
    return time
