"""Facts that somebody told the user and later corrected. The records hold the corrected ones."""

from dataclasses import dataclass
from itertools import cycle

from orchard_gym.envs.claw.clock import MINUTE
from orchard_gym.envs.claw.mobile.universe.dates import time_text
from orchard_gym.envs.claw.mobile.universe.dice import Dice
from orchard_gym.envs.claw.mobile.universe.people import Cast, Person
from orchard_gym.envs.claw.mobile.universe.schedule import Event
from orchard_gym.envs.claw.mobile.universe.town import Town
from orchard_gym.envs.claw.mobile.universe.words import LETTERS, NAMES, TALK


@dataclass(frozen=True)
class Statement:
    sender: Person
    time: float
    subject: str
    text: str


def stale_facts(
    dice: Dice, count: int, town: Town, cast: Cast, events: list[Event]
) -> dict[str, list[Statement]]:
    """Up to `count` pairs of each kind, by the app that carries them. Marks the events that moved."""
    statements: dict[str, list[Statement]] = {"Emails": [], "Messages": [], "Chats": []}
    apps = cycle(dice.shuffled(list(statements)))

    def tell(kind: str, sender: Person, words: dict[str, str]) -> float:
        times = (dice.days_ago(30, 13), dice.days_ago(12, 2))
        lines = zip(times, LETTERS["stale_subjects"][kind], dice.pick(TALK["stale"][kind]), strict=True)
        statements[next(apps)] += [
            Statement(sender, time, subject.format_map(words), text.format_map(words))
            for time, subject, text in lines
        ]
        return times[1]

    upcoming = [event for event in events if event.start > dice.now and event.attendees]
    for event in dice.shuffled(upcoming)[:count]:
        old = time_text(event.start + dice.pick((-60, -30, 30, 60)) * MINUTE)
        event.settled = tell(
            "time", event.attendees[0], event.words | {"old": old, "new": event.words["time"]}
        )
    movers = [person for person in cast.people if person.role in ("friend", "colleague")]
    for person in dice.sample(movers, count):
        old = f"{town.address()}, {person.record['city_living']}"
        tell("address", person, {"old": old, "new": person.record["address"]})
    workers = [person for person in movers if person.record["job"] in NAMES["jobs"]]
    for person in dice.sample(workers, count):
        old = dice.pick([job for job in NAMES["jobs"] if job != person.record["job"]])
        tell("job", person, {"old": old.lower(), "new": person.record["job"].lower()})
    return statements
