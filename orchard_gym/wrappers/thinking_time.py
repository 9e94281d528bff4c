"""`ThinkingTime`."""

import time
from typing import Annotated

import pydantic

from orchard_gym.core import seam
from orchard_gym.core.background import resolve
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.wrappers.base import THINKING, Options, Wrapper

_KEY = "thinking_seconds"


class _Options(Options):
    seconds: Annotated[float, pydantic.Field(ge=0, le=1e6)] | None
    scale: Annotated[float, pydantic.Field(gt=0, le=1e6)]


class ThinkingTime(Wrapper):
    """Let the world go on while the agent thinks. Calls then take their own time too. See docs/wrappers.md.

    Args:
        seconds: A fixed time for each step. By default, the real time since the last observation.
        scale: Simulated seconds for each real one.
    """

    _layer = THINKING  # after a wall-clock limit has set the step's deadline

    def __init__(self, env: AnyEnv, seconds: float | None = None, *, scale: float = 1.0) -> None:
        super().__init__(env)
        self._clock = self._needs_clock()
        options = self._checked(_Options, seconds=seconds, scale=scale)
        if seconds is not None and scale != 1:
            raise InputError("ThinkingTime: scale is for measured time, so it cannot go with seconds.")
        self._fixed, self._scale = options.seconds, options.scale
        self._idle_hooks = () if seconds is None else ("_on_observation",)
        self._shown_at = time.monotonic()
        self._measured: float | None = None

    def _before_action(self, action: str) -> None:
        if (seconds := self._fixed) is None:
            recorded = seam.recorded.get()
            seconds = self._measured = (
                float(recorded[_KEY])
                if recorded and _KEY in recorded
                else (time.monotonic() - self._shown_at) * self._scale * 1000 // 1 / 1000
            )
        if seconds:
            resolve(self._clock.advance_time(seconds), self._base._call_deadline())

    def _on_observation(self, obs: Observation, info: Info) -> None:
        if self._measured is not None:
            info[_KEY], self._measured = self._measured, None
        self._shown_at = time.monotonic()
