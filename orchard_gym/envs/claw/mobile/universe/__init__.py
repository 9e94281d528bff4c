"""Seeded universes: one person whose contacts, mail, chats, calendar and belongings agree with each other.

Where a message and a record disagree, a later message corrects it: the record is the current truth.
"""

from dataclasses import dataclass

from orchard_gym.envs.claw.mobile.universe import desk
from orchard_gym.envs.claw.mobile.universe.chats import messaging
from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.housing import housing
from orchard_gym.envs.claw.mobile.universe.mail import mailbox
from orchard_gym.envs.claw.mobile.universe.people import Cast
from orchard_gym.envs.claw.mobile.universe.rides import cabs
from orchard_gym.envs.claw.mobile.universe.schedule import schedule
from orchard_gym.envs.claw.mobile.universe.shop import Shop
from orchard_gym.envs.claw.mobile.universe.sizes import COUNTS, Size
from orchard_gym.envs.claw.mobile.universe.stale import stale_facts
from orchard_gym.envs.claw.mobile.universe.town import Town

__all__ = ["Size", "Universe", "generate"]


@dataclass(frozen=True)
class Universe:
    """Shared between scenarios, so nothing in it may be changed."""

    seed: int
    size: Size
    now: float
    user: Record
    people: tuple[Record, ...]
    places: tuple[str, ...]
    states: dict[str, Record]


def generate(seed: int, size: Size) -> Universe:
    """The universe of a seed and a size, the same in every process."""
    if size not in COUNTS:
        raise ValueError(f"{size!r} is not a universe size. Use one of: {', '.join(COUNTS)}.")
    counts, dice = COUNTS[size], Dice(f"{size} {seed}")
    town = Town(dice)
    cast = Cast(dice, counts, town)
    events = schedule(dice, counts, town, cast)
    stale = stale_facts(dice, counts.stale, town, cast, events)
    shop = Shop(dice, counts)
    flats, city = housing(dice, counts, town.city)
    user, people = cast.user.record, tuple(person.record for person in cast.people)
    states = {
        "Contacts": {
            "view_limit": 10,
            "contacts": {record["contact_id"]: record for record in (user, *people)},
        },
        "Emails": mailbox(dice, counts, cast, events, shop, stale["Emails"]),
        "Messages": messaging("Messages", dice, counts, cast, events, stale["Messages"]),
        "Chats": messaging("Chats", dice, counts, cast, events, stale["Chats"]),
        "Calendar": {"events": {event.record["event_id"]: event.record for event in events}},
        "RentAFlat": flats,
        "City": city,
        "Shopping": shop.state,
        "Cabs": cabs(dice, counts.rides, user["address"], events),
        "Files": desk.files(dice, counts.files, cast, events, shop),
        "Reminders": desk.reminders(dice, counts.reminders, events),
        "Todo": desk.board(dice, counts.cards, cast),
        "Notes": desk.notes(dice, counts.notes, cast, events),
    }
    places = tuple(place for venues in town.venues.values() for place in venues)
    return Universe(seed, size, dice.now, user, people, places, states)
