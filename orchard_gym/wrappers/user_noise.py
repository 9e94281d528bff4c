"""`UserNoise`."""

from collections.abc import Sequence

from orchard_gym.core.seam import AnyEnv
from orchard_gym.wrappers.base import USER
from orchard_gym.wrappers.noise import Noise


class UserNoise(Noise):
    _source = "user"
    _all_kinds = ("ambiguous", "inconsistent", "redundant")
    _layer = USER

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.5, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
