"""A family is a function that sets one job in a shop, whose records it may first rearrange."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin.scoring import Change
from orchard_gym.envs.gui.django_admin.shop import Shop

Difficulty = Literal["easy", "medium", "hard"]


@dataclass(frozen=True, kw_only=True)
class Job:
    """Attributes:
    changes: All that may happen to the database.
    answer: What `done` must be told, if the prompt asks a question.
    """

    prompt: str
    changes: Sequence[Change] = ()
    answer: str | None = None
    solution: Sequence[Call]
    near_misses: Mapping[str, Sequence[Call]]
    cheats: Mapping[str, Sequence[Call]]


@dataclass(frozen=True)
class Family:
    """Attributes:
    held_out: Whether it is in the test split only.
    """

    make: Callable[[Shop], Job]
    difficulty: Difficulty
    held_out: bool

    @property
    def name(self) -> str:
        return self.make.__name__.replace("_", "-")


def family(difficulty: Difficulty, *, held_out: bool = False) -> Callable[[Callable[[Shop], Job]], Family]:
    return lambda make: Family(make, difficulty, held_out)
