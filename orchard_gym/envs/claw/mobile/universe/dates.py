"""Epoch seconds as UTC text, whatever the locale."""

from datetime import UTC, datetime

MINUTE, HOUR, DAY = 60, 3600, 86400

# fmt: off
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)
# fmt: on


def is_weekend(time: float) -> bool:
    return datetime.fromtimestamp(time, UTC).weekday() >= 5


def day_text(time: float) -> str:
    """`Tuesday 4 March`."""
    moment = datetime.fromtimestamp(time, UTC)
    return f"{_WEEKDAYS[moment.weekday()]} {moment.day} {_MONTHS[moment.month - 1]}"


def time_text(time: float) -> str:
    """`09:30`."""
    hours, seconds = divmod(int(time) % DAY, HOUR)
    return f"{hours:02}:{seconds // MINUTE:02}"


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()


def iso_date(time: float) -> str:
    return iso_time(time)[:10]
