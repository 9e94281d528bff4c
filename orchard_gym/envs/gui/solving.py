"""The part of `GUIEnv` that gives a task's solution, and the attempts that must fail."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import Task
from orchard_gym.envs.gui import attempts
from orchard_gym.envs.gui.scene import SceneTaskset
from orchard_gym.envs.gui.steps import Script
from orchard_gym.envs.gui.visiting import VisitingEnv


class SolvingEnv(VisitingEnv):
    def _solution(self, task: Task) -> None:
        return None

    def _oracle_action(self) -> Call:
        episode = self._running_episode()
        if (call := self._running.oracle_call()) is None:
            raise InputError(f"Task {episode.task.id} has no reference solution.")
        return call

    def _solution_length(self, task: Task) -> int | None:
        """One that reads the page as it goes has no length beforehand, so the limit stands in."""
        solution = self._running.scene.solution()
        if callable(solution):
            return self._taskset_steps() // 15
        return None if solution is None else len(solution)

    def _near_misses(self, task: Task) -> Mapping[str, Any]:
        from_file = {
            f"near miss {number}": self._in_own_units(self._read_actions(task, actions))
            for number, actions in enumerate(task.near_misses, 1)
        }
        return self._playable({**from_file, **self._running.scene.near_misses()})

    def _known_cheats(self, task: Task) -> dict[str, Any]:
        return {} if self._is_live(task) else self._playable(attempts.known_cheats(self._running.scene))

    def _playable(self, scripts: Mapping[str, Script]) -> dict[str, Callable[[], Iterator[str]]]:
        def actions(script: Script) -> Iterator[str]:
            return attempts.actions_of(script, self._running)

        return {name: functools.partial(actions, script) for name, script in scripts.items()}

    def _taskset_steps(self) -> int:
        return (self._taskset if isinstance(self._taskset, SceneTaskset) else SceneTaskset).max_steps

    @staticmethod
    def _in_own_units(calls: list[Call]) -> list[Call]:
        """A file's points are pixels, whatever the agent's are. The pilot converts those that are tuples."""

        def marked(name: str, value: Any) -> Any:
            is_point = isinstance(value, list) and len(value) == 2 and {*map(type, value)} <= {int, float}
            return tuple(value) if name.endswith("point_2d") and is_point else value

        return [
            Call(call.name, {name: marked(name, value) for name, value in call.arguments.items()})
            for call in calls
        ]
