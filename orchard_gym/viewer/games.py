"""The episodes that are being played in the viewer, and the tasks to choose from."""

import contextlib
import itertools
import secrets
import threading
import time
from typing import Any

from orchard_gym.core.functions import get_tasks
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.viewer.episodes import outcome_of
from orchard_gym.viewer.game import Game
from orchard_gym.viewer.shelf import NotFound

MAX_OPEN, IDLE_SECONDS = 8, 1800  # of envs, which hold sandboxes and browsers
_TASKS_SHOWN = 12


class Games:
    def __init__(self) -> None:
        self._games: dict[str, Game] = {}
        self._lock = threading.Lock()

    def add(self, game: Game) -> str:
        with self._lock:
            self._games[name := secrets.token_hex(4)] = game
        self.close_unused()
        return name

    def get(self, name: str) -> Game:
        if name not in self._games:
            raise NotFound("There is no such episode. Unsaved ones last only as long as the viewer runs.")
        return self._games[name]

    def listing(self) -> list[dict[str, Any]]:
        return [
            {"game": name, "task": game.trace.task_id, "steps": len(game.trace.steps)}
            | {"outcome": outcome_of(game.trace), "is_saved": game.saved_as is not None}
            for name, game in reversed(list(self._games.items()))
        ]

    def close_unused(self) -> None:
        with self._lock:
            still_open = [game for game in self._games.values() if not game.is_closed]
        for place, game in enumerate(sorted(still_open, key=lambda game: -game.last_used)):
            if place >= MAX_OPEN or time.monotonic() - game.last_used > IDLE_SECONDS:
                game.close()

    def close(self) -> None:
        for game in list(self._games.values()):
            game.close()


def find_tasks(recipe: EnvRecipe, words: str) -> dict[str, Any]:
    """By id alone, since some tasksets make each task only when it is asked for."""
    with contextlib.closing(recipe.make()) as env:
        tasks = get_tasks(env)
        ids = [task_id for task_id in tasks.ids if words.lower() in task_id.lower()]
        shown = map(tasks.taskset.get, itertools.islice(ids, _TASKS_SHOWN))
        return {
            "matches": len(ids),
            "tasks": [{"id": task.id, "prompt": task.prompt[:400], "tags": task.tags} for task in shown],
        }
