"""Epoch seconds as UTC text, whatever the locale."""

from orchard_gym.envs.claw.clock import DAY, HOUR, MINUTE, MONTHS, WEEKDAYS, moment


def is_weekend(time: float) -> bool:
    return moment(time).weekday() >= 5


def day_text(time: float) -> str:
    """`Tuesday 4 March`."""
    day = moment(time)
    return f"{WEEKDAYS[day.weekday()]} {day.day} {MONTHS[day.month - 1]}"


def time_text(time: float) -> str:
    """`09:30`."""
    hours, seconds = divmod(int(time) % DAY, HOUR)
    return f"{hours:02}:{seconds // MINUTE:02}"


def iso_time(time: float) -> str:
    return moment(time).isoformat()


def iso_date(time: float) -> str:
    return iso_time(time)[:10]
