"""`ScreenNoise`."""

from collections.abc import Sequence

from orchard_gym.core.seam import AnyEnv
from orchard_gym.wrappers.base import WORLD
from orchard_gym.wrappers.noise import Noise


class ScreenNoise(Noise):
    _source = "screen"
    _all_kinds = ("popup", "banner", "slow", "image")
    _layer = WORLD

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.1, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
