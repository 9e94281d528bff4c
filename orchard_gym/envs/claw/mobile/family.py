"""A family: one function that stages a task, and another that solves it knowing only the request."""

import inspect
import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from orchard_gym.envs.claw.app import App, Record
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, Unfit
from orchard_gym.envs.claw.mobile.universe import Universe
from orchard_gym.envs.claw.scenario import WAIT, Event, Installed, Scenario, references

Category = Literal["search", "execution", "adaptability", "time", "ambiguity"]
Difficulty = Literal["easy", "medium", "hard"]

_CLASS_NAMES = {
    "Contacts": "Contacts",
    "Emails": "EmailClientV2",
    "Messages": "MessagingAppV2",
    "Chats": "MessagingAppV2",
    "Calendar": "CalendarV2",
    "RentAFlat": "RentAFlat",
    "Shopping": "Shopping",
    "Cabs": "CabApp",
    "City": "CityApp",
    "Files": "Files",
    "Reminders": "Reminders",
    "Todo": "Todo",
    "Notes": "Notes",
}
_APPS: dict[str, type[App]] = {name: CLASSES[class_name] for name, class_name in _CLASS_NAMES.items()}
_ALWAYS = {
    "AgentUserInterface": Installed(CLASSES["AgentUserInterface"], {"messages": []}),
    "SystemApp": Installed(CLASSES["SystemApp"], {}),
}
_DRAWS = 60


def installed(states: Mapping[str, Record], names: Iterable[str] = ()) -> dict[str, Installed]:
    """A universe's apps, or the named ones, with the two that every scenario has."""
    return _ALWAYS | {name: Installed(_APPS[name], states[name]) for name in names or _APPS}


@dataclass
class Family:
    """Attributes:
    apps: The apps on offer; all of them if none is named.
    held_out: Whether it is in the test split only.
    """

    name: str
    category: Category
    difficulty: Difficulty
    apps: tuple[str, ...]
    held_out: bool
    stage: Callable[[Stage], None]
    solve: Callable[..., None] | None = None

    def solver(self, solve: Callable[..., None]) -> Callable[..., None]:
        """Takes a `Solver` and the values that the request names. Its docstring is the task's hint."""
        self.solve = solve
        return solve

    def make(self, number: int, universe: Universe) -> tuple[Scenario, Stage]:
        for draw in range(_DRAWS):
            stage = Stage(universe, random.Random(f"{self.name} {number} {draw}"), ambiguous=number % 2 == 1)
            try:
                self.stage(stage)
                return self._solved(f"{self.name}/{number}", stage), stage
            except Unfit:
                continue
        raise Unfit(f"{self.name}/{number}")

    def _solved(self, task_id: str, stage: Stage) -> Scenario:
        assert self.solve is not None
        known = {event.id for event in stage.events}
        labels = {name for event in stage.events for name in references(event.arguments)} - known
        draft = Scenario(
            id=task_id,
            apps=installed(stage.states, self.apps),
            events=[*stage.events, *(Event(id=label, kind="oracle", tool=WAIT) for label in sorted(labels))],
            start=stage.now,
            seed=stage.rng.getrandbits(31),
            hints=(" ".join((inspect.getdoc(self.solve) or "").split()),),
            tags=(self.category, self.difficulty, self.name),
        )
        solver = Solver(draft, stage.told)
        self.solve(solver, **stage.told[0])
        return replace(
            draft, events=[*(event for event in stage.events if event.kind != "oracle"), *solver.events]
        )


FAMILIES: dict[str, Family] = {}


def family(
    category: Category, difficulty: Difficulty, *apps: str, held_out: bool = False
) -> Callable[[Callable[[Stage], None]], Family]:
    """Register a staging function as a family of its name."""

    def register(stage: Callable[[Stage], None]) -> Family:
        name = stage.__name__.replace("_", "-")
        if name in FAMILIES:
            raise ValueError(f"Two families are called {name}.")
        FAMILIES[name] = Family(name, category, difficulty, apps, held_out, stage)
        return FAMILIES[name]

    return register
