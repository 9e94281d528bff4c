"""Recurring schedules and business-day calendars."""

from .business import BusinessCalendar
from .cron import Cron
from .errors import CadenceError, ScheduleError
from .holidays import Easter, Fixed, Holiday, NthWeekday
from .intervals import Interval, IntervalSet
from .planner import Job, Planner, Run
from .recurrence import Every, Monthly, Rolled
from .schedule import Schedule, occurrences

__all__ = [
    "BusinessCalendar",
    "CadenceError",
    "Cron",
    "Easter",
    "Every",
    "Fixed",
    "Holiday",
    "Interval",
    "IntervalSet",
    "Job",
    "Monthly",
    "NthWeekday",
    "Planner",
    "Rolled",
    "Run",
    "Schedule",
    "ScheduleError",
    "occurrences",
]
