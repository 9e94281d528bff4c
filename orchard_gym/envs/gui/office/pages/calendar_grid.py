"""Where days and events go in the calendar's views."""

import calendar
import math
from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.clock import DAY, HOUR

_LEAST = HOUR / 2  # the height of one line of text


class Box(NamedTuple):
    """An event's place in its day's column, in percent."""

    event: Record
    top: float
    height: float
    left: float
    width: float


def midnight(day: date) -> int:
    return calendar.timegm(day.timetuple())


def week_days(day: date) -> list[date]:
    return [day + timedelta(offset - day.weekday()) for offset in range(7)]


def month_days(day: date) -> list[date]:
    """Whole weeks, from Monday."""
    return list(calendar.Calendar().itermonthdates(day.year, day.month))


def month_beside(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, 1)


def events_on(events: list[Record], day: date) -> list[Record]:
    """One that takes no time is on the day that it starts."""
    start = midnight(day)
    return [
        event
        for event in events
        if event["start_datetime"] < start + DAY
        and max(event["end_datetime"], event["start_datetime"] + 1) > start
    ]


def hours_for(days: Mapping[date, list[Record]]) -> range:
    """The waking day, and whatever more its events need."""
    spans = [_span(event, day) for day, events in days.items() for event in events]
    first = min([8 * HOUR, *(start for start, _ in spans)])
    last = max([21 * HOUR, *(end for _, end in spans)])
    return range(int(first // HOUR), math.ceil(last / HOUR))


def boxes(events: list[Record], day: date, hours: range) -> list[Box]:
    """Events that overlap share the column's width."""
    clusters: list[list[list[Record]]] = []
    for event in events:
        start = _span(event, day)[0]
        lanes = clusters[-1] if clusters else []
        free = [lane for lane in lanes if _span(lane[-1], day)[1] <= start]
        if len(free) == len(lanes):
            clusters.append([[event]])
        elif free:
            free[0].append(event)
        else:
            lanes.append([event])
    placed, percent = [], len(hours) * HOUR / 100
    for lanes in clusters:
        for place, lane in enumerate(lanes):
            for event in lane:
                (start, end), width = _span(event, day), 100 / len(lanes)
                top, height = (start - hours[0] * HOUR) / percent, (end - start) / percent
                placed.append(Box(event, *(round(each, 2) for each in (top, height, place * width, width))))
    return placed


def _span(event: Record, day: date) -> tuple[float, float]:
    """In seconds of this day."""
    start = min(max(event["start_datetime"] - midnight(day), 0), DAY - _LEAST)
    return start, min(max(event["end_datetime"] - midnight(day), start + _LEAST), DAY)
