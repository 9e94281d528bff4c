"""Reading the fields that several forms share. A bad one raises the `ToolError` that the page shows."""

import re
from datetime import date

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.gui.office.visit import Visit

YEARS = range(1700, 5001)  # what the apps can hold


def parse_day(text: str) -> date | None:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return None
    return day if day.year in YEARS else None


def required(visit: Visit, name: str, what: str) -> str:
    if not (text := visit.text(name)):
        raise ToolError(f"Enter {what}.")
    return text


def day(visit: Visit, name: str, what: str) -> str:
    if (found := parse_day(visit.text(name))) is None:
        raise ToolError(f"Enter a valid {what}, in the years {YEARS[0]} to {YEARS[-1]}.")
    return found.isoformat()


def moment(visit: Visit, name: str) -> str:
    """From the two fields `name_date` and `name_time`, in the form that tools take."""
    on, at = day(visit, f"{name}_date", f"{name} date"), visit.text(f"{name}_time")
    if not re.fullmatch("([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?", at):
        raise ToolError(f"Enter a valid {name} time.")
    return f"{on} {at}:00"[:19]


def number(visit: Visit, name: str, most: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := visit.text(name)) or not 1 <= int(text) <= most:
        raise ToolError(f"The {name} must be a whole number from 1 to {most}.")
    return int(text)
