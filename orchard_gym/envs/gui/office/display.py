"""How the pages write times, sums and people. These are the templates' filters."""

import re
import zlib
from collections.abc import Callable
from datetime import date, datetime

from markupsafe import Markup

from orchard_gym.envs.claw.clock import DAY, MONTHS, WEEKDAYS, moment

When = float | str | date

_TONES = 8  # as many as the stylesheet has
_USUAL_TONES = {"Sport": 0, "Work": 1, "Personal": 2, "Family": 3, "Health": 4, "": 5}


def day_of(when: When) -> date:
    if isinstance(when, date):
        return when
    return (datetime.fromisoformat(when) if isinstance(when, str) else moment(when)).date()


def month(when: When) -> str:
    day = day_of(when)
    return f"{MONTHS[day.month - 1]} {day.year}"


def weekday(when: When) -> str:
    return WEEKDAYS[day_of(when).weekday()]


def long_date(when: When) -> str:
    return f"{weekday(when)} {day_of(when).day} {month(when)}"


def short_date(when: When) -> str:
    day = day_of(when)
    return f"{weekday(day)[:3]} {day.day} {MONTHS[day.month - 1][:3]} {day.year}"


def clock(time: float) -> str:
    return f"{moment(time):%H:%M}"


def recent(time: float, now: float) -> str:
    """As a list of messages has it: the time for today's, and the year only for another year's."""
    if time // DAY == now // DAY:
        return clock(time)
    return short_date(time).removesuffix(f" {moment(now).year}")


def span(event: dict[str, float]) -> str:
    start, end = event["start_datetime"], event["end_datetime"]
    later = "" if start // DAY == end // DAY else f"{short_date(end)}, "
    return f"{clock(start)} – {later}{clock(end)}"


def money(amount: float) -> str:
    return f"${amount:,.2f}"


def initials(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.partition("@")[0])
    return "".join(word[0] for word in words[:1] + words[1:][-1:]).upper() or "#"


def tone(text: str | None) -> str:
    text = text or ""
    return f"t{_USUAL_TONES.get(text, zlib.crc32(text.encode(errors='replace')) % _TONES)}"


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def marked(text: str, query: str) -> Markup:
    """The text, escaped, with what was searched for picked out."""
    query = query.strip('"')
    parts = re.split(f"({re.escape(query)})", text, flags=re.IGNORECASE) if query else [text]
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if place % 2 else part for place, part in enumerate(parts)
    )


FILTERS: dict[str, Callable[..., object]] = {
    each.__name__: each for each in (day_of, month, weekday, long_date, short_date, clock, recent, span)
} | {each.__name__: each for each in (money, initials, tone, plural, marked)}
