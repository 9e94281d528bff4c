"""What the noise wrappers share: their settings, their draws, and the bounds on what noise may cost."""

import math
import random
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, ClassVar, NamedTuple

import pydantic

from orchard_gym.core import seam
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv
from orchard_gym.wrappers.base import Options, Wrapper

MAX_LEVEL = 3


class _Settings(Options):
    rate: Annotated[float, pydantic.Field(ge=0, le=1)] = 0
    level: Annotated[int, pydantic.Field(ge=1, le=MAX_LEVEL)] = 1


class Dial(NamedTuple):
    """One wrapper's settings, as they are for the running episode."""

    rate: float
    kinds: tuple[str, ...]
    level: int
    rng: random.Random


class Noise(Wrapper):
    """`rate`, `kinds` and `level` can be set at any time, and hold from the next `reset`.

    Of several wrappers of one class, the outermost acts for all, so that their bounds hold together.

    Attributes:
        _source: Its name in `info["noise"]` and for `eval --noise`.
        _takes_steps: Whether its noise can cost the agent steps.
        _dials: Empty where it does nothing in this episode.
    """

    _source: ClassVar[str]
    _all_kinds: ClassVar[tuple[str, ...]]
    _takes_steps = True
    _makes_noise = True

    def __init__(self, env: AnyEnv, *, rate: float, kinds: Sequence[str] | None, level: int) -> None:
        super().__init__(env)
        self._dials: list[Dial] = []
        self._steps_left: float = 0
        self._possible = [kind for kind in self._all_kinds if kind in self._suited_kinds()]
        self.rate, self.kinds, self.level = rate, kinds, level

    @property
    def rate(self) -> float:
        return self._saved_kwargs["rate"]  # type: ignore[no-any-return]

    @rate.setter
    def rate(self, rate: float) -> None:
        self._checked(_Settings, rate=rate)

    @property
    def level(self) -> int:
        return self._saved_kwargs["level"]  # type: ignore[no-any-return]

    @level.setter
    def level(self, level: int) -> None:
        self._checked(_Settings, level=level)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Set to `None`, they are all that suit the env."""
        return tuple(self._saved_kwargs["kinds"] or self._possible)

    @kinds.setter
    def kinds(self, kinds: Sequence[str] | None) -> None:
        names = [kinds] if isinstance(kinds, str) else kinds
        if names is not None:
            known = ", ".join(self._all_kinds)
            if not isinstance(names, Collection) or isinstance(names, Mapping) or not len(names):
                raise InputError(f"{type(self).__name__}: kinds must be a list of some of {known}.")
            for name in names:
                if name not in self._all_kinds:
                    raise InputError(f"{type(self).__name__} has no kind {name!r}. Its kinds: {known}.")
                if name not in self._possible:
                    raise self._unsuited(f"{self._why_not(name)} It can do: {', '.join(self._possible)}.")
            names = [kind for kind in self._all_kinds if kind in names]
        self._saved_kwargs = self._saved_kwargs | {"kinds": names}

    # What a subclass writes.

    def _suited_kinds(self) -> Collection[str]:
        """Raises `self._unsuited(…)` if there are none."""
        return self._all_kinds

    def _why_not(self, kind: str) -> str:
        return f"it has no {kind} noise."

    def _prepare(self, length: int) -> int:
        """Forget the last episode, and get ready for one with `_dials`, of which there may be none.

        Returns how many steps the reference, of `length` calls, now takes for care's sake alone.
        """
        return 0

    # What a subclass uses.

    @property
    def _expected_kinds(self) -> set[str]:
        return {kind for dial in self._dials for kind in dial.kinds}

    @property
    def _injected(self) -> list[dict[str, str]]:
        """In the running step, by all wrappers."""
        assert self._base._episode is not None
        return self._base._episode.noise

    def _strike(self, dial: Dial, options: Collection[str]) -> Strike | None:
        kinds = [kind for kind in dial.kinds if kind in options]
        return Strike(dial.rng.choice(kinds), dial.level, dial.rng, self._afford) if kinds else None

    def _afford(self, steps: int) -> bool:
        if steps and (steps > self._steps_left or not self._base._take_delay(steps)):
            return False
        self._steps_left -= steps / self._draws_in_step
        return True

    @property
    def _draws_in_step(self) -> int:
        """They share the cost, or one step of many idle calls would use up an episode's noise."""
        return 1

    def _note(self, strike: Strike, **more: str) -> None:
        if strike.detail:
            self._injected.append(
                {"source": self._source, "kind": strike.kind, "detail": strike.detail, **more}
            )

    # Hooks.

    def _on_reset(self) -> None:
        stack = [each for each in seam.active_hooks(self._base).wrappers if isinstance(each, Noise)]
        if self is stack[0]:
            _start(stack)


def _start(stack: list[Noise]) -> None:
    """Noise may take half of the steps that a careful reference solution leaves spare, shared equally."""
    leaders = {wrapper._source: wrapper for wrapper in stack}
    for wrapper in stack:
        wrapper._dials, wrapper._steps_left = [], 0
    for wrapper in stack:
        if wrapper.rate:
            leaders[wrapper._source]._dials.append(
                Dial(wrapper.rate, wrapper.kinds, wrapper.level, wrapper._rng)
            )
    env = stack[0]._base
    length = env._solution_length(env._running_episode().task) or 0
    spare = (env._max_steps or math.inf) - length - 1 - sum(wrapper._prepare(length) for wrapper in stack)
    sharers = [wrapper for wrapper in stack if wrapper._dials and wrapper._takes_steps]
    for wrapper in sharers:
        if spare < 0:  # no room even for care
            wrapper._dials = []
            wrapper._prepare(length)
        else:
            wrapper._steps_left = (
                spare if spare == math.inf else max(spare / 2 / len(sharers), spare // len(sharers) > 0)
            )
