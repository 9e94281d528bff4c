"""What all of our wrappers share."""

import inspect
from typing import Annotated, Any

import gymnasium as gym
import pydantic
from gymnasium.envs.registration import EnvSpec

from orchard_gym.core.capabilities import Clock
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.seam import AnyEnv, ToolWrapper
from orchard_gym.core.tools import explain

# From the world outwards, so that the order of a stack changes nothing.
WORLD, USER, TOOLS, NAMES, TEAM, WALL_CLOCK, SIMULATED_TIME, THINKING, TOKENS = range(1, 10)

Seconds = Annotated[float, pydantic.Field(gt=0, le=1e9)]


class Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, allow_inf_nan=False, frozen=True, extra="forbid")


class Unsuited(InputError):
    """The wrapper makes no sense for the env."""


class Wrapper(ToolWrapper, gym.utils.RecordConstructorArgs):
    """Checks its arguments, and records them so that an `EnvSpec` rebuilds it."""

    _base: ToolEnv
    _needs_reset = True

    def __init__(self, env: AnyEnv) -> None:
        base_of(env)
        ToolWrapper.__init__(self, env)
        self._saved_kwargs: dict[str, Any] = {}

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        self._cached_spec = None  # settings change between episodes
        return super().spec

    def _checked(self, model: type[Options], /, **options: Any) -> Any:
        # A schedule's or a sweep's numbers are often NumPy's.
        plain = {name: each.item() if _is_numpy_scalar(each) else each for name, each in options.items()}
        try:
            checked = model(**plain)
        except pydantic.ValidationError as error:
            raise InputError(f"{type(self).__name__}: {explain(error)}.") from None
        self._saved_kwargs = self._saved_kwargs | {name: getattr(checked, name) for name in plain}
        return checked

    def _unsuited(self, why: str) -> Unsuited:
        return Unsuited(f"{type(self).__name__} makes no sense for {type(self._base).__name__}: {why}")

    def _needs_clock(self) -> Clock:
        if not isinstance(self._base, Clock):
            raise self._unsuited(
                "it has no simulated time, which takes elapsed_time and advance_time methods."
            )
        if inspect.iscoroutinefunction(self._base.elapsed_time):
            raise InputError(f"{type(self._base).__name__}.elapsed_time cannot be async.")
        return self._base


def _is_numpy_scalar(value: object) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
