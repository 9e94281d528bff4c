"""An episode that a person plays, from its start or from any step of a recorded one."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar, cast

from orchard_gym.core.errors import Fault, ForkError, InputError
from orchard_gym.core.functions import base_of, get_tasks, oracle_action
from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.stopping import Stopped
from orchard_gym.rollouts import replaying
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.env_thread import EnvThread, wait_closed
from orchard_gym.rollouts.episodes import Recorder, episode_seed, has_ended
from orchard_gym.rollouts.faults import as_fault
from orchard_gym.rollouts.shared_folder import add_episode, open_shared
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import Trace

T = TypeVar("T")

_AGENT = {"name": "human"}
_SETTINGS: dict[str, object] = {"agent": _AGENT}


def recipe_to_play(env: str, kwargs: dict[str, Any], noise: Sequence[str] = ()) -> EnvRecipe:
    recipe = EnvRecipe.of(env, kwargs, default_split="test")
    return recipe.with_noise(noise) if noise else recipe


def check_folder(out: Path) -> None:
    """So that a wrong one is refused before anybody plays."""
    open_shared(out, _SETTINGS).close()


class Game:
    """Its trace outlasts its env, so one that was closed can still be read, and forked to go on.

    Attributes:
        notices: How the replay of a fork differed from the record.
    """

    trace: Trace

    def __init__(self, recipe: EnvRecipe) -> None:
        self.recipe = recipe
        self.notices: list[str] = []
        self.saved_as: int | None = None
        self.is_closed = False
        self.last_used = time.monotonic()
        self._images: dict[str, bytes] = {}
        self._recorder = Recorder(recipe.to_json(), _AGENT, self._keep)
        self._thread = EnvThread(recipe.make)
        self._saving = threading.Lock()

    @classmethod
    def new(cls, recipe: EnvRecipe, task_id: str | None, seed: int) -> "Game":
        """With the episode's seed that `eval --seed` would give. Without an id, the seed picks the task."""
        game = cls(recipe)

        def start(env: AnyEnv) -> None:
            chosen = task_id or (tasks := get_tasks(env)).ids[seed % len(tasks)]
            game._begin(env, chosen, episode_seed(seed, chosen, 0), None)

        return game._started(start)

    @classmethod
    def fork(cls, recipe: EnvRecipe, recorded: Trace, steps: int) -> "Game":
        """Replay its first steps."""
        if recorded.start is None:
            raise InputError("This episode never started, so there is nothing to fork.")
        if (recorded.harness or {}).get("where") == "workspace" and steps:
            raise InputError("A harness worked in this episode's sandbox, outside its steps. Fork at step 0.")
        if not 0 <= steps <= (most := len(recorded.steps) - _ends_in_a_step(recorded)):
            raise InputError(f"This episode forks after 0 to {most} steps, not {steps}.")
        game = cls(recipe)
        return game._started(lambda env: game._replay(env, recorded, steps))

    def act(self, action: str) -> None:
        self._on_env(lambda env: self._step(env, action, time.monotonic() - self.last_used))
        if has_ended(self.trace):
            self.close()

    def hint(self) -> str:
        return self._on_env(oracle_action)

    def save(self, out: Path) -> int:
        """Returns its `repeat` there."""
        if not has_ended(self.trace):
            raise InputError("Only an episode that has ended can be saved. Finish it first.")
        with self._saving:
            if self.saved_as is None:
                add_episode(stored := self.trace.model_copy(), out, _SETTINGS)
                self.saved_as = stored.repeat
        return self.saved_as

    def close(self) -> None:
        self.is_closed = True
        wait_closed([self._thread.close()])

    def _on_env(self, work: Callable[[AnyEnv], T]) -> T:
        if self.is_closed:
            raise InputError("This episode is over, or its env was closed. Fork it to go on.")
        try:
            return cast(T, self._thread.submit(work).result())
        except (Stopped, CancelledError):
            raise InputError("The env was closed during this step. Fork the episode to go on.") from None
        finally:
            self.last_used = time.monotonic()

    def _started(self, start: Callable[[AnyEnv], None]) -> "Game":
        try:
            self._on_env(start)
        except BaseException:
            self.close()
            raise
        if has_ended(self.trace):
            self.close()
        return self

    def _keep(self, png: bytes) -> str:
        self._images[name := image_name(png)] = png
        return name

    def _begin(self, env: AnyEnv, task_id: str, seed: int, start: dict[str, Any] | None) -> None:
        self.trace = self._recorder.unplayed(base_of(env)._taskset, task_id, seed, 0)
        self.trace._images = self._images
        self._recorder.begin(self.trace, env, start)

    def _step(self, env: AnyEnv, action: str, seconds: float) -> None:
        trace = self.trace
        if has_ended(trace):  # by a request that came just before
            raise InputError("This episode is over. Fork it to go on.")
        try:
            self._recorder.add_step(trace, env, action, seconds)
        except InputError:
            raise
        except Exception as error:
            fault = error if isinstance(error, Fault) else as_fault(error)
            trace.fault, trace.reason = fault.code, str(fault)
        trace.reward = 0.0 if trace.fault else trace.reward
        trace.seconds = round(sum(step.agent_seconds + step.env_seconds for step in trace.steps), 4)

    def _replay(self, env: AnyEnv, recorded: Trace, steps: int) -> None:
        assert recorded.start is not None
        base = base_of(env)
        task = base._taskset.get(recorded.task_id)
        if task.digest != recorded.task_digest:
            raise InputError(f"The task {task.id} has changed since this episode was recorded.")
        if base._is_live(task) and steps:
            raise ForkError(
                "This episode ran on a live site or server, where its actions would happen again."
            )
        self._begin(env, recorded.task_id, recorded.seed, recorded.start.info)
        source = {"agent": recorded.agent.get("name"), "steps": steps}
        self.trace.agent = _AGENT | ({"forked_from": source} if steps else {})
        for action, step in zip(replaying.actions_of(recorded.steps[:steps]), recorded.steps, strict=False):
            if not has_ended(self.trace):
                self._step(env, action, step.agent_seconds)
        assert self.trace.start is not None
        old, new = [recorded.start, *recorded.steps[:steps]], [self.trace.start, *self.trace.steps]
        name_today = replaying.renamer(recorded)
        if difference := replaying.first_difference(old, new, text=base._text_repeats, name_today=name_today):
            self.notices.append(f"The replay went another way than the record, at {difference}")


def _ends_in_a_step(trace: Trace) -> bool:
    return bool(trace.steps) and (trace.steps[-1].terminated or trace.steps[-1].truncated)
