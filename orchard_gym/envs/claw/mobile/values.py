"""Days and times for requests, and the facts that a family asks of a text."""

import datetime
import re
from collections.abc import Iterable
from typing import Self

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.clock import moment, stamp
from orchard_gym.envs.claw.verifier.facts import Fact, Facts
from orchard_gym.envs.claw.verifier.mentions import MONTHS, WEEKDAYS, Text, words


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
        weekday, month = WEEKDAYS[self.weekday()].title(), MONTHS[self.month - 1].title()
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
    return min((Day(year, month, day) for year in years), key=lambda date: abs(date - today))


def time_in(text: str) -> Clock:
    """The last time of day that a text names."""
    return Clock(*divmod(max(max(Text(text).times).readings), 60))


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


def only(answers: str | Iterable[str], among: Iterable[str], may: Iterable[Fact | str] = ()) -> Facts:
    """These names, and none of the other candidates."""
    answers = [answers] if isinstance(answers, str) else list(answers)
    right = set(map(words, answers))
    return says(*answers, may=may, never=[name for name in dict.fromkeys(among) if words(name) not in right])


_ABSENT = (
    *(
        f"{verb} {what}"
        for verb in ("not", "unable to", "not able to", "not be able to", "no longer")
        for what in ("make", "attend", "come", "join", "go", "do")
    ),
    *("not be there", "not be attending", "not be joining", "not be coming", "not be going", "not coming"),
    *(
        "not available",
        "unavailable",
        "not be available",
        "no longer able",
        "not free",
        "not work",
        "declin*",
    ),
    *("miss", "skip", "have to pass", "regret*", "send my apologies", "drop out", "pull out"),
)
CANCELLED = any_of(
    *("cancel*", "called off", "call off", "calling off", "call it off", "is off", "s off", "scrap*"),
    *(
        "not going ahead",
        "not go ahead",
        "not be going ahead",
        "not happening",
        "not be happening",
        "not happen",
    ),
    *(
        "not take place",
        "not be taking place",
        "not taking place",
        "no longer",
        "removed",
        "postpon*",
        *_ABSENT,
    ),
)
DECLINES = any_of(
    *_ABSENT, "no thanks", "no thank you", "sorry", "unfortunately", "conflict*", "clash*", "busy"
)
ACCEPTS = any_of(
    *(
        "yes",
        "accept*",
        "confirm*",
        "works",
        "work for me",
        "suits",
        "fine",
        "good",
        "great",
        "perfect",
        "ok",
        "okay",
    ),
    *(
        "sure",
        "see you",
        "count me in",
        "be there",
        "can make",
        "can attend",
        "can come",
        "can join",
        "can do",
    ),
    *(
        "will attend",
        "will come",
        "will join",
        "ll attend",
        "ll come",
        "ll join",
        "be attending",
        "be joining",
    ),
    *("happy to", "glad to", "love to", "delighted", "looking forward", "look forward", "agree*"),
    *("am free", "m free", "am available", "m available", "m in", "deal", "booked"),
)
