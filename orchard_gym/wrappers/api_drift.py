"""`ApiDrift`."""

from collections.abc import Sequence

from orchard_gym.core.seam import AnyEnv
from orchard_gym.wrappers.base import NAMES
from orchard_gym.wrappers.noise import Noise


class ApiDrift(Noise):
    _source = "drift"
    _all_kinds = ("names", "descriptions", "arguments")
    _layer = NAMES

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.5, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
