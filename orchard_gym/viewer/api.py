"""What the page may ask for. Each route takes one JSON object, and gives one or an image."""

import functools
from collections.abc import Callable
from typing import Any

import pydantic

from orchard_gym.core.calls import FINISH
from orchard_gym.core.errors import InputError
from orchard_gym.core.team_ids import TEAMS
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.traces.format import Trace
from orchard_gym.viewer import episodes, optimisations, runs, trust
from orchard_gym.viewer.claw import writing
from orchard_gym.viewer.claw.drafts import Draft, DraftEvent
from orchard_gym.viewer.claw.history import Histories, History
from orchard_gym.viewer.game import Game, recipe_to_play
from orchard_gym.viewer.games import Games, find_tasks
from orchard_gym.viewer.index import Key
from orchard_gym.viewer.shelf import PLAYED, NotFound, Shelf
from orchard_gym.wrappers.presets import PRESETS


class Address(pydantic.BaseModel):
    """Of an episode in a run, or of one that is being played."""

    run: str = "."
    task: str = ""
    repeat: int = 0
    copy_: int = pydantic.Field(default=0, alias="copy")
    game: str = ""

    @property
    def key(self) -> Key:
        return Key(self.task, self.repeat, self.copy_)


class Choice(pydantic.BaseModel):
    env: str
    arguments: dict[str, Any] = {}
    noise: list[str] = []

    def recipe(self) -> EnvRecipe:
        return recipe_to_play(self.env, self.arguments, self.noise)


class Api:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self.games, self._histories = shelf, Games(), Histories()
        self.routes: dict[str, Callable[[Any], Any]] = {
            name.removeprefix("on_"): functools.partial(_call, pydantic.validate_call(getattr(self, name)))
            for name in dir(self)
            if name.startswith("on_")
        }

    # Runs.

    def on_shelf(self) -> Any:
        return runs.listing(self.shelf)

    def on_run(self, run: str, filter: runs.Filter, revision: str = "") -> Any:
        return runs.overview(self.shelf, run, filter, revision)

    def on_compare(self, first: str, second: str) -> Any:
        return runs.comparison(self.shelf, (first, second))

    def on_optimisation(self, name: str) -> Any:
        return optimisations.present(self.shelf, name)

    # An episode.

    def on_episode(self, at: Address, filter: runs.Filter | None = None) -> Any:
        shown = episodes.present(self._trace(at), functools.partial(self.on_image, at))
        if at.game:
            game = self.games.get(at.game)
            return shown | {"notices": game.notices, "is_closed": game.is_closed, "saved_as": game.saved_as}
        keys = [row.key for row in runs.select(self.shelf.run(at.run), filter or runs.Filter())]
        place = keys.index(at.key) if at.key in keys else -2
        near = [keys[each]._asdict() if 0 <= each < len(keys) else None for each in (place - 1, place + 1)]
        return shown | {
            "notices": [],
            "title": self.shelf.title(at.run),
            "previous": near[0],
            "next": near[1],
        }

    def on_image(self, at: Address, name: str) -> bytes:
        if at.game:
            return self.games.get(at.game).trace.png(name)
        return self.shelf.image(at.run, name)

    def on_history(self, at: Address, consent: bool = False) -> Any:
        return self._history(at, consent).present(hides_oracle=bool(at.game))

    def on_apps(self, at: Address, step: int, app: str = "", consent: bool = False) -> Any:
        return self._history(at, consent).apps_at(step, app)

    # Playing.

    def on_choices(self) -> Any:
        envs = [{"id": name, "tasksets": trust.TASKSETS[trust.domain_of({"id": name})]} for name in _ENVS]
        return {"envs": envs, "noise": list(PRESETS), "games": self.games.listing()}

    def on_tasks(self, choice: Choice, search: str = "") -> Any:
        return find_tasks(choice.recipe(), search)

    def on_play(self, choice: Choice, task: str, seed: int = 0) -> Any:
        return {"game": self.games.add(Game.new(choice.recipe(), task, seed))}

    def on_fork(self, at: Address, steps: int, consent: bool = False) -> Any:
        trace = self._trace(at)
        if at.game:
            recipe = self.games.get(at.game).recipe
        else:
            recipe = trust.recipe_for(trace.env, self.shelf, has_consent=consent)
        return {"game": self.games.add(Game.fork(recipe, trace, steps))}

    def on_act(self, game: str, steps: int, action: str | None) -> Any:
        """`steps` is how many the page has seen. No action means to finish."""
        if steps != len((played := self.games.get(game)).trace.steps):
            raise InputError("The episode has gone on in another tab. Reload this one.")
        played.act(FINISH if action is None else action)
        return self.on_episode(Address(game=game))

    def on_hint(self, game: str) -> Any:
        return {"action": self.games.get(game).hint()}

    def on_save(self, game: str) -> Any:
        played = self.games.get(game)
        return {
            "run": PLAYED,
            "task": played.trace.task_id,
            "repeat": played.save(self.shelf.to_write(PLAYED)),
        }

    # Writing a scenario.

    def on_universes(self) -> Any:
        return writing.universes()

    def on_open_draft(self, name: str) -> Any:
        return writing.reopen(self.shelf, name)

    def on_preview(self, draft: Draft) -> Any:
        return writing.preview(self.shelf, draft)

    def on_draft_apps(self, draft: Draft, app: str = "") -> Any:
        return writing.apps(self.shelf, draft, app)

    def on_act_out(self, draft: Draft, event: DraftEvent) -> Any:
        return writing.act_out(self.shelf, draft, event)

    def on_save_draft(self, draft: Draft, replace: bool = False) -> Any:
        return writing.save(self.shelf, draft, replace=replace)

    def _trace(self, at: Address) -> Trace:
        if at.game:
            return self.games.get(at.game).trace
        if (trace := self.shelf.run(at.run).trace(at.key)) is None:
            raise NotFound(f"{self.shelf.title(at.run)} has no episode of {at.task} (repeat {at.repeat}).")
        return trace

    def _history(self, at: Address, consent: bool) -> History:
        return self._histories.of(self._trace(at), self.shelf, has_consent=consent or bool(at.game))


_ENVS = (*trust.TASKSETS, *TEAMS)


def _call(route: Callable[..., Any], request: Any) -> Any:
    if not isinstance(request, dict):
        raise InputError("A request is a JSON object.")
    return route(**request)
