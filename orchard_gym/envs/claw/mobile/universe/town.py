"""The user's city: its addresses and venues."""

from orchard_gym.envs.claw.mobile.universe.dice import Dice
from orchard_gym.envs.claw.mobile.universe.words import NAMES

_STREETS = [f"{name} {kind}" for name in NAMES["streets"] for kind in NAMES["street_kinds"]]


class Town:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._streets = dice.deck(_STREETS)
        self._taken: list[str] = []
        self.home: list[str] = dice.pick(NAMES["homes"])  # city, country, nationality, dialling code
        self.city = self.home[0]
        self.company: str = dice.pick(NAMES["companies"])
        self.venues = {
            kind: [f"{name}, {self.address()}" for name in dice.sample(names, min(3, len(names)))]
            for kind, names in (NAMES["venues"] | {"office": [f"{self.company} Head Office"]}).items()
        }

    def address(self, street: str = "") -> str:
        """A free `12 Some Street`. Numbers have two digits, so that no address is part of another."""
        street = street or next(self._streets)
        while (address := f"{self._dice.randint(10, 99)} {street}") in self._taken:
            pass
        self._taken.append(address)
        return address
