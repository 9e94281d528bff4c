"""`og.make_async`: an env for an event loop."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self

import gymnasium as gym

from orchard_gym.core.calls import FINISH
from orchard_gym.core.forking import fork
from orchard_gym.core.functions import finish
from orchard_gym.core.seam import AnyEnv, Front, Info, Observation, StepResult
from orchard_gym.core.stopping import Stopped
from orchard_gym.rollouts.env_recipe import Wrappers, maker_for
from orchard_gym.rollouts.env_thread import EnvThread, closed_in_time, is_built_in


def make_async(id: str | type, *, wrappers: Wrappers = (), **kwargs: Any) -> "AsyncEnv":
    """An env whose `reset`, `step`, `finish`, `fork` and `close` are awaited. See docs/training.md.

    Args:
        id: An env id, `swe`, `gui`, `claw`, `module:Class` or a `ToolEnv` class.
        wrappers: Functions from an env to an env, innermost first.
        **kwargs: For the env.
    """
    return AsyncEnv(maker_for(id, wrappers, kwargs))


class AsyncEnv(Front):
    """Runs its env on a thread of its own. A call that is cancelled still runs, until `close`."""

    def __init__(self, make_env: Callable[[], AnyEnv]) -> None:
        self._thread = EnvThread(make_env)
        self._env = self._thread.submit(lambda env: env).result()
        self.observation_space, self.action_space = self._env.observation_space, self._env.action_space
        self._unheard: Future[StepResult] | None = None

    async def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        self._unheard = None
        result: tuple[Observation, Info] = await _awaited(
            self._thread.submit(lambda env: env.reset(seed=seed, options=options))
        )
        return result

    async def step(self, action: Any) -> StepResult:
        return await self._step(finish if action is FINISH else lambda env: env.step(action))

    async def finish(self) -> StepResult:
        """End the episode now and score the work as it stands."""
        return await self._step(finish)

    async def fork(self) -> "AsyncEnv":
        """An independent copy of the running episode."""
        # Wrapped at once, so that it is closed also if nobody waits for it any more.
        branch: AsyncEnv = await _awaited(
            self._thread.submit(lambda env: AsyncEnv(functools.partial(_same, fork(env))))
        )
        return branch

    async def close(self) -> None:
        """Stop a running call, and release the env."""
        await closed_in_time([self._thread.close()])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _ask(self, question: Callable[[AnyEnv], Any]) -> Any:
        if is_built_in(self._env) and not self._unheard:  # spares the loop a wait
            return question(self._env)
        return self._thread.submit(question).result()

    async def _step(self, take_step: Callable[[AnyEnv], StepResult]) -> StepResult:
        unheard, self._unheard = self._unheard, None
        future = self._thread.submit(_step_unless_ended, take_step, unheard)
        try:
            result: StepResult = await _awaited(future)
        except asyncio.CancelledError:
            self._unheard = future
            raise
        return result


def _same(env: AnyEnv) -> AnyEnv:
    return env


def _step_unless_ended(
    env: AnyEnv, take_step: Callable[[AnyEnv], StepResult], unheard: Future[StepResult] | None
) -> StepResult:
    """If a cancelled step ended the episode, its reward would be lost."""
    if unheard and not unheard.exception() and any(unheard.result()[2:4]):
        return unheard.result()
    return take_step(env)


async def _awaited(future: Future[Any]) -> Any:
    try:
        return await asyncio.wrap_future(future)
    except Stopped:
        raise gym.error.ClosedEnvironmentError("The env was closed during this call.") from None
