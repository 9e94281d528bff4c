"""A task's source of chance, and the invented people and places that it draws from."""

import datetime
import random
from collections.abc import Sequence
from typing import TypeVar

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.look import draw_look
from orchard_gym.envs.gui.steps import goto

T = TypeVar("T")


def listed(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


_FIRST_NAMES = listed(
    "Ada, Amir, Anika, Bea, Bruno, Carmen, Chidi, Dana, Diego, Elif, Emeka, Farah, Felix, Greta, Hana, Hugo, "
    "Imani, Ivan, Jonas, Jun, Kavya, Kofi, Lena, Luca, Maya, Mateo, Nadia, Noel, Olga, Omar, Petra, Priya, "
    "Quinn, Rafael, Rosa, Sami, Sofia, Tariq, Tessa, Uma, Viktor, Wendy, Xavier, Yara, Yusuf, Zoe"
)
_LAST_NAMES = listed(
    "Abara, Alvarez, Bakker, Berg, Castillo, Chandra, Dahl, Demir, Eze, Farouk, Fontaine, Gallo, Haddad, "
    "Holm, Ito, Ivanova, Jansen, Kaplan, Kimura, Lindqvist, Lopes, Mbeki, Moreau, Nakamura, Novak, Okafor, "
    "Ortega, Pavlov, Quiroga, Rahman, Rossi, Sandoval, Sato, Tanaka, Thorne, Ueda, Varga, Weiss, Yilmaz, Zhou"
)
CITIES = listed(
    "Accra, Amsterdam, Athens, Auckland, Bangkok, Barcelona, Berlin, Boston, Brussels, Cairo, Calgary, "
    "Chicago, Copenhagen, Dakar, Delhi, Denver, Dublin, Geneva, Hanoi, Helsinki, Istanbul, Jakarta, Kyoto, "
    "Lagos, Lima, Lisbon, London, Madrid, Manila, Melbourne, Milan, Montreal, Mumbai, Nairobi, Osaka, Oslo, "
    "Paris, Prague, Quito, Riga, Santiago, Seattle, Seoul, Singapore, Stockholm, Taipei, Toronto, Vienna, "
    "Warsaw, Zurich"
)
COMPANIES = listed(
    "Amberfield Foods, Amberfield Tools, Birchgate Labs, Birchgate Media, Coppervale Books, "
    "Coppervale Cycles, Dunmoor Design, Dunmoor Textiles, Elmharbor Coffee, Elmharbor Optics, "
    "Foxhollow Audio, Foxhollow Farms"
)
TEAMS = listed("Design, Engineering, Finance, Legal, Marketing, Operations, Research, Sales")
MONTHS = listed(
    "January, February, March, April, May, June, July, August, September, October, November, December"
)
TODAY = datetime.date(2025, 6, 10)  # as on a scene's clock


class Draw(random.Random):
    def __init__(self, task_id: str) -> None:
        super().__init__(f"starter-v1/{task_id}")
        self.look = draw_look(self)

    @property
    def reload(self) -> Call:
        return goto(self.look.url)

    def one(self, *options: T) -> T:
        return self.choice(options)

    def some(self, pool: Sequence[T], least: int, most: int | None = None) -> tuple[T, ...]:
        """In random order."""
        return tuple(self.sample(pool, self.randint(least, most or least)))

    def shuffled(self, items: Sequence[T]) -> tuple[T, ...]:
        return self.some(items, len(items))

    def other(self, pool: Sequence[T], *taken: T) -> T:
        return self.choice([item for item in pool if item not in taken])

    def people(self, count: int) -> tuple[str, ...]:
        """No two share a first name."""
        return tuple(f"{first} {self.choice(_LAST_NAMES)}" for first in self.some(_FIRST_NAMES, count))

    def person(self) -> str:
        return self.people(1)[0]

    def look_alikes(self, pattern: str, stems: Sequence[str], endings: Sequence[str]) -> tuple[str, ...]:
        """Six names, each of which shares a half with some of the others."""
        chosen = self.some(endings, self.one(2, 3))
        return self.shuffled(
            [pattern.format(stem, ending) for stem in self.some(stems, 6 // len(chosen)) for ending in chosen]
        )

    def day(self, earliest: int, latest: int) -> datetime.date:
        """So many days from today."""
        return TODAY + datetime.timedelta(self.randint(earliest, latest))

    def spoken(self, day: datetime.date) -> str:
        month = MONTHS[day.month - 1]
        return self.one(long_date(day), f"{day.day} {month} {day.year}", f"{month[:3]} {day.day}, {day.year}")


def long_date(day: datetime.date) -> str:
    return f"{MONTHS[day.month - 1]} {day.day}, {day.year}"


def email_of(person: str, domain: str = "example.com") -> str:
    return f"{person.lower().replace(' ', '.')}@{domain}"
