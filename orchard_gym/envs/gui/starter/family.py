"""A family is a function that draws one exercise: a page, a goal, and ways to reach and to miss it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import Draw
from orchard_gym.envs.gui.starter.fields import Field

Difficulty = Literal["easy", "medium", "hard"]


@dataclass(frozen=True)
class View:
    """One page. Its template gets `content`, the stored `state` and the address's `query`, but no goal.

    Attributes:
        is_bare: Whether it is shown in a frame, without the site around it.
    """

    template: str
    title: str
    subtitle: str
    content: Mapping[str, Any]
    is_bare: bool = False


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """Attributes:
    more_views: By path.
    fields: All that the application stores.
    goal: The values that must change. Every other must end as it began.
    answer: What `done` must be told, if the prompt asks a question.
    """

    prompt: str
    view: View
    more_views: Mapping[str, View] = field(default_factory=dict)
    fields: Sequence[Field] = ()
    goal: Mapping[str, str] = field(default_factory=dict)
    answer: str | None = None
    solution: Sequence[Call]
    near_misses: Mapping[str, Sequence[Call]]
    cheats: Mapping[str, Sequence[Call]] = field(default_factory=dict)


Maker = Callable[[Draw], Exercise]


@dataclass(frozen=True)
class Family:
    """Attributes:
    held_out: Whether it is in the test split only.
    """

    make: Maker
    skill: str
    difficulty: Difficulty
    held_out: bool

    @property
    def name(self) -> str:
        return self.make.__name__.replace("_", "-")


def family(skill: str, difficulty: Difficulty, *, held_out: bool = False) -> Callable[[Maker], Family]:
    return lambda make: Family(make, skill, difficulty, held_out)
