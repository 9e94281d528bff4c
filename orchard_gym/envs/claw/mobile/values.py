"""Days and times for requests, and the facts that a family asks of a text."""

import calendar
import datetime
import itertools
import re
from collections.abc import Iterable
from typing import Self

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.clock import MONTHS, WEEKDAYS, moment, stamp
from orchard_gym.envs.claw.verifier.facts import Fact, Facts
from orchard_gym.envs.claw.verifier.mentions import Text, words


class Day(datetime.date):
    """Formats as `Tuesday 4 March`; with `:us` as `March 4`, `:weekday` as `Tuesday`, `:iso` in digits."""

    @classmethod
    def of(cls, time: float | str) -> Self:
        """From epoch seconds, or from a tool's text."""
        return cls.fromisoformat((time if isinstance(time, str) else stamp(time))[:10])

    def plus(self, days: int) -> Self:
        return self + datetime.timedelta(days)

    def at(self, time: datetime.time | str = "00:00") -> str:
        """In the form that tools take."""
        return (
            f"{self.isoformat()} {Clock.of(time).isoformat() if isinstance(time, str) else time.isoformat()}"
        )

    def __format__(self, style: str) -> str:
        weekday, month = WEEKDAYS[self.weekday()], MONTHS[self.month - 1]
        forms = {"": f"{weekday} {self.day} {month}", "us": f"{month} {self.day}", "weekday": weekday}
        return (forms | {"iso": self.isoformat()})[style]


class Clock(datetime.time):
    """Formats as `14:30`; with `:12` as `2:30 pm`."""

    @classmethod
    def of(cls, time: float | str) -> Self:
        """From epoch seconds, `HH:MM`, or a tool's text."""
        return cls.fromisoformat((time if isinstance(time, str) else stamp(time)).rpartition(" ")[2])

    def plus(self, minutes: int) -> Self:
        return type(self)(*divmod((60 * self.hour + self.minute + minutes) % 1440, 60))

    def __format__(self, style: str) -> str:
        minutes = f":{self.minute:02}" if self.minute else ""
        twelve = f"{(self.hour - 1) % 12 + 1}{minutes} {'am' if self.hour < 12 else 'pm'}"
        return {"": f"{self.hour:02}:{self.minute:02}", "12": twelve}[style]


def day_in(text: str, now: float) -> Day:
    """The last date that a text names, in the year that puts it nearest to now."""
    _, month, day = min(max(Text(text).dates).readings)
    today = Day.of(now)
    years = range(today.year - 1, today.year + 2)
    dates = (Day(year, month, day) for year in years if day <= calendar.monthrange(year, month)[1])
    return min(dates, key=lambda date: abs(date - today))


def time_in(text: str) -> Clock:
    """The last time of day that a text names."""
    readings = max(Text(text).times).readings  # `10:30` and `3:30` are both by day
    return Clock(*divmod(min(readings, key=lambda minutes: abs(minutes - 13 * 60 + 1)), 60))


def amount_in(text: str) -> float:
    """The last sum in dollars that a text names."""
    return float(re.findall(r"\$(\d[\d,]*(?:\.\d+)?)", text)[-1].replace(",", ""))


def any_of(*wordings: str) -> Fact:
    return Fact(text=wordings)


def number(value: float, *wordings: str) -> Fact:
    """This number, and no other of its size."""
    return Fact(number=value, text=wordings)


def on(day: datetime.date, now: float) -> Fact:
    """This date, and no other. In the coming week its weekday will do, or `today` and `tomorrow`."""
    ahead = (day - moment(now).date()).days
    wordings = {0: ("today", "tonight", "this morning", "this afternoon", "this evening"), 1: ("tomorrow",)}
    return Fact(date=day, by_weekday=0 <= ahead <= 7, text=wordings.get(ahead, ()))


def at(time: datetime.time) -> Fact:
    """This time of day, and no other."""
    return Fact(time=time)


def phone(digits: str) -> Fact:
    return Fact(phone=digits)


def place(address: str, *wordings: str) -> Fact:
    """A venue by its name or its street address, or an address by its street and number."""
    parts = [part.strip() for part in address.split(",")]
    return Fact(text=(*parts[: 1 if any(map(str.isdigit, parts[0])) else 2], *wordings))


def details(event: Record) -> list[Fact]:
    """What any fair message about a calendar event may mention."""
    start, end = event["start_datetime"], event["end_datetime"]
    texts = [text for name in ("title", "location") if (text := event.get(name))]
    return [Fact(date=Day.of(start)), at(Clock.of(start)), at(Clock.of(end)), Fact(text=(*texts,))]


def says(*must: Fact | str, may: Iterable[Fact | str] = (), never: Iterable[Fact | str] = ()) -> Facts:
    """What a text must carry, may mention as well, and must not claim."""

    def facts(items: Iterable[Fact | str]) -> tuple[Fact, ...]:
        return tuple(any_of(item) if isinstance(item, str) else item for item in items)

    return Facts(must=facts(must), may=facts(may), must_not=facts(never))


def only(answers: str | Iterable[str], among: Iterable[str]) -> Facts:
    """These names, and none of the other candidates."""
    answers = [answers] if isinstance(answers, str) else list(answers)
    right = set(map(words, answers))
    return says(*answers, never=[name for name in dict.fromkeys(among) if words(name) not in right])


def _each(*parts: str) -> tuple[str, ...]:
    """Every wording that takes one choice from each part. Choices are split by `|`."""
    return tuple(map(" ".join, itertools.product(*(part.split("|") for part in parts))))


_COME = "make|attend|come|join"
_COMING = "attending|coming|joining"
_ABSENT = (
    *_each("not|unable to|not able to|not be able to|no longer|no longer able to", _COME),
    *_each("not be|not|no longer be|no longer", f"{_COMING}|available|free"),
    *_each("not think I will be able to|not think I'll be able to|not think I can", _COME),
    *_each("will|ll|have to|need to|must|going to", "miss|skip|pass|drop out|pull out|bow out|sit this"),
    *_each("not be|not able to be|unable to be|not be able to be", "there"),
    *_each("can not|will not|unable to|not able to", "go|do|accept|take part|participate"),
    *("unavailable", "declin*", "not work", "not suit", "count me out", "send my apologies", "my regrets"),
)
# Only the writer's own word takes an answer back: "too bad that you can not come" does not.
_I_REFUSE = (
    *_each(
        "I can not|I will not|I am unable to|I'm unable to|I am not able to|I'm not able to"
        "|I will not be able to|I can no longer|I do not think I can",
        f"{_COME}|accept|be there",
    ),
    *_each("I am not|I'm not|I will not be", f"{_COMING}|available|free"),
    *_each("I|have to|must|need to|regretfully|respectfully", "decline"),
    *("have to pass", "I'm busy", "I am busy", "I have a conflict", "I have a prior"),
    *("not work for me", "count me out", "I am unavailable", "I'm unavailable"),
)
_I_ACCEPT = (
    *_each("I will|I'll", f"be there|attend|be {_COMING.replace('|', '|be ')}"),
    *("I accept", "count me in", "I can make it", "see you there"),
)
CANCELLED = any_of(
    *("cancel*", "called off", "call off", "calling off", "call it off", "is off", "it's off", "scrapped"),
    *_each("not|not be|no longer|no longer be", "going ahead|happening|taking place"),
    *_each("not|no longer", "go ahead|happen|take place"),
    *("no longer on", "no longer scheduled", "removed", "deleted", "off the calendar", "off my calendar"),
    *_ABSENT,
)
DECLINES = Fact(
    text=(
        *_ABSENT,
        *("no thanks", "no thank you", "say no", "turn down", "turn it down", "rain check", "tied up"),
        *_each("a|another|prior|previous|scheduling", "conflict|clash|commitment|engagement"),
        *("conflicts with", "clashes with", "am busy", "I'm busy", "already booked", "double booked"),
    ),
    unless=_I_ACCEPT,
)
ACCEPTS = Fact(
    text=(
        *("yes", "accept*", "confirmed", "confirming", "I confirm", "to confirm", "can confirm", "agreed"),
        *("I agree", "works", "work for me", "suits", "ok", "okay", "sure", "absolutely", "of course"),
        *_each("sounds|is|s|be", "good|great|fine|perfect|lovely"),
        *_each("see you", "then|there|on|at|tomorrow"),
        *_each("can|will|ll|will be able to|ll be able to|am able to|I'm able to", _COME),
        *_each("happy to|glad to|love to|delighted to|pleased to", f"{_COME}|meet"),
        *_each("am|I'm", f"free|available|{_COMING}"),
        *_each("be", f"there|{_COMING}"),
        *("count me in", "can do", "it's a deal", "looking forward", "look forward"),
    ),
    unless=_I_REFUSE,
)
