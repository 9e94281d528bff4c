"""How a prompt names a record, so that only one fits."""

import datetime

from orchard_gym.envs.gui.django_admin.shop import Record

_MONTHS = {4: "April", 5: "May", 6: "June", 7: "July", 8: "August"}  # `strftime` would follow the locale


def edition(book: Record) -> str:
    return f'the {book["format"]} of "{book["title"]}"'


def resident(customer: Record) -> str:
    return f"{customer['name']} of {customer['city']}"


def day(date: datetime.date) -> str:
    return f"{date.day} {_MONTHS[date.month]} {date.year}"


def copies(count: int) -> str:
    return f"{count} {'copy' if count == 1 else 'copies'}"
