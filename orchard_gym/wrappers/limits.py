"""Limits on wall-clock time and on simulated time."""

import math
import time
from typing import ClassVar

from orchard_gym.core import seam
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import AnyEnv, Info, Limit, Observation
from orchard_gym.wrappers.base import SIMULATED_TIME, WALL_CLOCK, Options, Seconds, Wrapper

_ROUNDING = 1e-6  # of a difference between epoch times


class LimitOptions(Options):
    score_at_limit: bool
    tell: bool


class _TimeOptions(LimitOptions):
    seconds: Seconds


def notice(count: int, unit: str) -> Message:
    return {"role": "notification", "content": f"You have {count} {unit}{'s' * (count != 1)} left."}


class _TimeLimit(Wrapper):
    _name: ClassVar[str]

    def __init__(
        self, env: AnyEnv, seconds: float, *, score_at_limit: bool = False, tell: bool = False
    ) -> None:
        super().__init__(env)
        options = self._checked(_TimeOptions, seconds=seconds, score_at_limit=score_at_limit, tell=tell)
        self._seconds = options.seconds
        self._idle_hooks = () if tell else ("_on_messages", "_on_observation")
        reason = f"The limit of {self._seconds:g} seconds of {self._name.replace('_', ' ')} was reached."
        self._limit = Limit(self._name, reason, score_at_limit)


class WallClockLimit(_TimeLimit):
    """End the episode after some real time, counted from the first observation. See docs/wrappers.md.

    A call that is running then is interrupted, and an action that comes later is not run.

    Args:
        seconds: For the agent's thinking and the env's steps together.
        score_at_limit: Verify the work at the limit, instead of giving 0.
        tell: End each observation with the seconds that are left.
    """

    _name = "wall_clock"
    _layer = WALL_CLOCK
    _end = math.inf
    _told: int | None = None

    def _on_opening(self, messages: list[Message]) -> None:
        self._end = time.monotonic() + self._seconds

    def _before_action(self, action: str) -> None:
        if seam.recorded.get() is not None:  # a replay has all the time it needs
            self._end = math.inf
        if (episode := self._base._episode) and self._end < episode.deadline:
            episode.deadline = self._end

    def _limit_reached(self) -> Limit | None:
        return self._limit if time.monotonic() >= self._end else None

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        if self._base._running_episode().submitted:
            return messages
        left = math.ceil(min(max(self._end - time.monotonic(), 0), self._seconds))
        self._told = int((seam.recorded.get() or {}).get("seconds_left", left))
        return [*messages, notice(self._told, "second")]

    def _on_observation(self, obs: Observation, info: Info) -> None:
        if self._told is not None:
            info["seconds_left"], self._told = self._told, None


class SimulatedTimeLimit(_TimeLimit):
    """End the episode once the world's own clock has run for some time. See docs/wrappers.md.

    Args:
        seconds: Simulated, from when the agent got its task.
        score_at_limit: Verify the work at the limit, instead of giving 0.
        tell: End each observation with the simulated seconds that are left.
    """

    _name = "simulated_time"
    _layer = SIMULATED_TIME

    def __init__(
        self, env: AnyEnv, seconds: float, *, score_at_limit: bool = False, tell: bool = False
    ) -> None:
        super().__init__(env, seconds, score_at_limit=score_at_limit, tell=tell)
        self._clock = self._needs_clock()
        self._due = self._seconds
        if self._base._stops_at_timers:
            self._idle_hooks = [*self._idle_hooks, "_limit_reached"]

    def _on_due(self) -> bool:
        self._base._running_episode().reach(self._limit)
        return True

    def _limit_reached(self) -> Limit | None:
        return self._limit if self._clock.elapsed_time() >= self._due - _ROUNDING else None

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        if self._base._running_episode().submitted:
            return messages
        left = max(math.ceil(self._due - _ROUNDING - self._clock.elapsed_time()), 0)
        return [*messages, notice(left, "simulated second")]
