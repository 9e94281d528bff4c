"""`ScreenNoise`."""

from collections.abc import Collection, Sequence

import gymnasium as gym
import numpy as np

from orchard_gym.core.capabilities import Screen, Strike
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.wrappers.base import WORLD
from orchard_gym.wrappers.degrading import degraded
from orchard_gym.wrappers.noise import Noise

_IMAGE = ("image",)


class ScreenNoise(Noise):
    """Pop-ups and cookie banners block the page, it loads slowly, and images are poor. See docs/wrappers.md.

    Args:
        rate: The chance for each observation.
        kinds: Some of `popup`, `banner`, `slow` and `image`; by default all that suit.
        level: 1 to 3: how hard they are to dismiss, how long a load takes, and how poor an image is.
    """

    _source = "screen"
    _all_kinds = ("popup", "banner", "slow", "image")
    _layer = WORLD

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.1, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
        self._has_screen = isinstance(self._base, Screen)
        self._images = _image_keys(self._base)
        self._flaws: list[Strike] | None = None  # of the next image, once they are drawn

    def _suited_kinds(self) -> Collection[str]:
        if isinstance(self._base, Screen):
            return self._all_kinds
        if not _image_keys(self._base):
            raise self._unsuited("it has no screen, and no image in its observation.")
        return _IMAGE

    def _why_not(self, kind: str) -> str:
        return f"{kind} noise needs a browser's page."

    def _prepare(self, length: int) -> int:
        self._flaws = None
        self._takes_steps = self._expected_kinds != set(_IMAGE)
        return 0

    def _on_reset(self) -> None:
        super()._on_reset()
        self._after_action()

    def _after_action(self) -> None:
        if self._dials:
            self._draw_all(may_obstruct=self._has_screen)

    def _draw_all(self, *, may_obstruct: bool) -> None:
        screen: Screen = self._base  # type: ignore[assignment]
        self._flaws = []
        for dial in self._dials:
            if dial.rng.random() >= dial.rate:
                continue
            strike = self._strike(dial, (*screen._obstacle_kinds(), *_IMAGE) if may_obstruct else _IMAGE)
            if strike and strike.kind != "image":
                screen._obstruct(strike)
                self._note(strike)
                strike = None if strike.detail else self._strike(dial, _IMAGE)
            if strike and not self._flaws:  # one on top of another would not be legible
                self._flaws.append(strike)

    def _on_observation(self, obs: Observation, info: Info) -> None:
        if self._dials:
            if self._flaws is None:  # the episode has ended
                self._draw_all(may_obstruct=False)
            for strike in self._flaws or ():
                for key in self._images:
                    obs[key], detail = degraded(obs[key], strike.level, strike.rng)
                    strike.detail = f"The {key} has {detail}."
                    self._note(strike)
            self._flaws = None


def _image_keys(env: AnyEnv) -> list[str]:
    spaces = env.observation_space.items() if isinstance(env.observation_space, gym.spaces.Dict) else ()
    return [
        key
        for key, space in spaces
        if isinstance(space, gym.spaces.Box)
        and space.dtype == np.uint8
        and len(space.shape) >= 2
        and space.shape[2:] in ((), (1,), (3,), (4,))
        and space.high.min() == 255  # a grid of codes is no picture
    ]
