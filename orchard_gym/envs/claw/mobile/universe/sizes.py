"""How much of everything a universe has."""

from dataclasses import dataclass
from typing import Literal

Size = Literal["small", "medium", "full"]


@dataclass(frozen=True)
class Counts:
    contacts: int  # with the user; old friends fill what the circles leave
    family: int
    services: int
    neighbours: int
    projects: tuple[int, int]  # how many, and the contacts in each
    clubs: tuple[int, int]
    look_alikes: tuple[int, int, int]  # pairs that share a first name, share a last name, differ by a letter
    events: int
    daily_events: tuple[int, int]  # the least and most on each of the coming days
    stale: int  # corrected facts of each kind
    emails: int
    messages: int  # over both apps
    direct: int  # conversations in each app
    products: int
    orders: int
    codes: int
    flats: int
    zips: int
    rides: int
    files: int
    reminders: int
    cards: int
    notes: int


# fmt: off
COUNTS: dict[Size, Counts] = {
    "small": Counts(
        contacts=20, family=4, services=3, neighbours=1, projects=(2, 3), clubs=(1, 3),
        look_alikes=(2, 2, 1), events=45, daily_events=(1, 2), stale=2, emails=25, messages=150,
        direct=7, products=20, orders=6, codes=3, flats=20, zips=5, rides=6, files=20,
        reminders=4, cards=10, notes=7,
    ),
    "medium": Counts(
        contacts=50, family=7, services=5, neighbours=3, projects=(3, 5), clubs=(3, 4),
        look_alikes=(4, 3, 2), events=100, daily_events=(1, 4), stale=4, emails=60, messages=1320,
        direct=22, products=132, orders=10, codes=6, flats=40, zips=8, rides=12, files=80,
        reminders=7, cards=20, notes=14,
    ),
    "full": Counts(
        contacts=150, family=12, services=7, neighbours=6, projects=(8, 8), clubs=(6, 7),
        look_alikes=(10, 8, 4), events=300, daily_events=(2, 4), stale=9, emails=180, messages=3960,
        direct=70, products=400, orders=18, codes=10, flats=120, zips=12, rides=30, files=240,
        reminders=12, cards=45, notes=32,
    ),
}
# fmt: on
