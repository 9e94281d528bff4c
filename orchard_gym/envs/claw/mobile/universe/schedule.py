"""The calendar."""

from dataclasses import dataclass

from orchard_gym.envs.claw.clock import DAY, HOUR, MINUTE
from orchard_gym.envs.claw.mobile.universe.dates import day_text, is_weekend, time_text
from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.people import Cast, Circle, Person
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.town import Town
from orchard_gym.envs.claw.mobile.universe.words import EVENTS

# Each part of a day holds one event at most, so none overlap.
_HOURS = {
    "early": (7, 9),
    "morning": (9, 12),
    "lunch": (12, 14),
    "afternoon": (14, 16),
    "late": (16, 18),
    "evening": (18, 22),
}
_QUARTER = 15 * MINUTE
_PAST, _SOON, _LATER = range(-56, 0), range(15), range(15, 29)


@dataclass(eq=False)
class Event:
    record: Record
    start: float
    end: float
    attendees: list[Person]
    circle: Circle | None
    words: dict[str, str]  # for templates
    settled: float = 0  # when its time last changed; ordinary talk of it comes later

    def time_before(self, dice: Dice) -> float:
        """A past time at which to look forward to it."""
        latest = min(self.start - HOUR, dice.now)
        return dice.past(max(latest - 12 * DAY, self.settled + HOUR), latest)

    def time_after(self, dice: Dice) -> float:
        """A past time at which to look back on it."""
        return dice.past(self.end + HOUR, self.end + 3 * DAY)

    def is_well_past(self, dice: Dice) -> bool:
        return self.end < dice.now - DAY


def schedule(dice: Dice, counts: Counts, town: Town, cast: Cast) -> list[Event]:
    """Every event, earliest first."""
    planner = _Planner(dice, town, cast)
    quotas = _quotas(dice, counts)
    # The coming days go first, to have the pick of the events that happen once.
    events = [event for day, quota in quotas.items() for event in planner.day(dice.today + day * DAY, quota)]
    return sorted(events, key=lambda event: event.start)


def _quotas(dice: Dice, counts: Counts) -> dict[int, int]:
    """How many events each day has, by its distance from today."""
    quotas = {day: dice.randint(*counts.daily_events) for day in _SOON}
    left = counts.events - sum(quotas.values())
    for days, share in ((_LATER, left // 6), (_PAST, left - left // 6)):
        openings = [day for day in days for _ in range(3 if is_weekend(dice.today + day * DAY) else 5)]
        for day in dice.sample(openings, share):
            quotas[day] = quotas.get(day, 0) + 1
    return quotas


class _Planner:
    def __init__(self, dice: Dice, town: Town, cast: Cast) -> None:
        self._dice, self._town = dice, town
        self._is_local = cast.is_local
        self._circles = {"project": cast.projects, "club": cast.clubs, "family": [cast.family]}
        self._roles: dict[str, list[Person]] = {}
        for person in filter(cast.is_local, cast.people):
            self._roles.setdefault(person.role, []).append(person)
        known = {"nobody", *self._circles, *self._roles}
        kinds = [kind for kind in EVENTS["kinds"] if kind["with"] in known for _ in range(kind["weight"])]
        self._weekday_kinds = [kind for kind in kinds if not kind.get("weekend")]
        self._weekend_kinds = [kind for kind in kinds if kind.get("tag") not in ("Work", "Health")]
        self._titles: set[str] = set()

    def day(self, midnight: int, quota: int) -> list[Event]:
        dice = self._dice
        kinds = self._weekend_kinds if is_weekend(midnight) else self._weekday_kinds
        events: dict[str, Event] = {}
        titles: set[str] = set()
        while len(events) < quota:
            kind = dice.pick(kinds)
            part = dice.pick(kind["hours"])
            opens, closes = (midnight + hour * HOUR for hour in _HOURS[part])
            if part in events or (midnight == dice.today and opens <= dice.now + 2 * HOUR):
                continue
            circle, attendees = self._company(kind["with"])
            words = {"name": attendees[0].name, "circle": attendees[0].circle} if attendees else {}
            words |= {"circle": circle.name} if circle else {}
            title = dice.pick(kind["titles"]).format_map(words)
            if title in (self._titles if midnight >= dice.today or kind.get("once") else titles):
                continue
            titles.add(title)
            self._titles.add(title)
            length = dice.pick(range(kind["minutes"][0], kind["minutes"][1] + 1, 15)) * MINUTE
            start = float(dice.pick(range(opens, closes - length + 1, _QUARTER)))
            record = {
                "event_id": dice.new_id(),
                "title": title,
                "start_datetime": start,
                "end_datetime": start + length,
                "tag": (circle and circle.tag) or kind["tag"],
                "description": dice.pick(kind["about"]).format_map(words),
                "location": (circle and circle.venue) or dice.pick(self._town.venues[kind["venue"]]),
                "attendees": [person.name for person in attendees],
            }
            events[part] = Event(record, start, start + length, attendees, circle, _words(record))
        return list(events.values())

    def _company(self, who: str) -> tuple[Circle | None, list[Person]]:
        dice = self._dice
        if who in self._circles:
            circle = dice.pick(self._circles[who])
            members = list(filter(self._is_local, circle.members))
            return circle, dice.sample(members, dice.randint(2, min(5, len(members))))
        return None, [] if who == "nobody" else [dice.pick(self._roles[who])]


def _words(record: Record) -> dict[str, str]:
    return {
        "title": record["title"],
        "day": day_text(record["start_datetime"]),
        "time": time_text(record["start_datetime"]),
        "end": time_text(record["end_datetime"]),
        "place": record["location"],
        "venue": record["location"].split(",")[0],
        "attendees": ", ".join(record["attendees"]),
    }
