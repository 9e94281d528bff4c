"""Full names that are never part of one another, some of them easy to confuse."""

from orchard_gym.envs.claw.mobile.universe.dice import Dice
from orchard_gym.envs.claw.mobile.universe.words import NAMES
from orchard_gym.envs.claw.strangers import folded

Name = tuple[str, str, str]  # gender, first name, last name
_GENDERS = ("Female", "Male")


def slug(text: str) -> str:
    """For a file's name."""
    return folded(text).replace("'", "").replace(" ", "-")


class Namer:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._firsts = {gender: dice.deck(NAMES[gender]) for gender in _GENDERS}
        self._lasts = dice.deck(NAMES["last"])
        self._taken: list[str] = []

    def new(self, gender: str = "", first: str = "", last: str = "") -> Name:
        """A free name, with the parts that are given."""
        gender = gender or self._dice.pick(_GENDERS)
        while True:
            name = (gender, first or next(self._firsts[gender]), last or next(self._lasts))
            text = folded(f"{name[1]} {name[2]}")
            if not any(text in other or other in text for other in self._taken):
                self._taken.append(text)
                return name

    def look_alikes(self, same_first: int, same_last: int, near: int) -> list[Name]:
        """That many pairs of each kind."""
        names: list[Name] = []
        for gender, one, other in self._dice.sample(NAMES["near"], near):
            names += [name := self.new(gender, one), self.new(gender, other, name[2])]
        for _ in range(same_first):
            names += [name := self.new(), self.new(name[0], name[1])]
        for _ in range(same_last):
            names += [name := self.new(), self.new(last=name[2])]
        return names
