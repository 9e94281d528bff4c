"""The units in which an agent gives points."""

import functools
import math
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from orchard_gym.core.errors import InputError, ToolError

Coordinates = Literal["pixels", "normalized", "resized"]

_NORMALIZED = 1000
# Qwen2.5-VL's image processor, as its checkpoints configure it.
_PATCH = 28
_FEWEST_PATCHES = 4
_MOST_PATCHES = 16384


@dataclass(frozen=True)
class Screen:
    """A viewport, and how the agent measures it.

    Attributes:
        width: In pixels, as is `height`.
        coordinates: `pixels`; `normalized`, from 0 to 1000 on each axis; or `resized`, the pixels of the
            screenshot once Qwen2.5-VL has resized it to multiples of 28.
    """

    width: int
    height: int
    coordinates: Coordinates = "pixels"

    def __post_init__(self) -> None:
        if self.coordinates not in typing.get_args(Coordinates):
            raise InputError(f"coordinates must be pixels, normalized or resized, not {self.coordinates!r}.")

    @functools.cached_property
    def size(self) -> tuple[int, int]:
        """Width and height in the agent's units."""
        if self.coordinates == "normalized":
            return _NORMALIZED, _NORMALIZED
        if self.coordinates == "resized":
            return _resized(self.width, self.height)
        return self.width, self.height

    def to_pixels(self, point: Sequence[float]) -> tuple[float, float]:
        """Where in the viewport an agent's point is. The far edge counts as the last pixel."""
        (x, y), (across, down) = point, self.size
        if not (0 <= x <= across and 0 <= y <= down):
            raise ToolError(
                f"The point [{x}, {y}] is off the screen: x goes from 0 to {across} and y from 0 to {down}."
            )
        return _to_pixel(x, across, self.width), _to_pixel(y, down, self.height)

    def from_pixels(self, point: Sequence[float]) -> list[float]:
        """The point that an agent would give to hit this pixel; whole numbers where those are enough."""
        (x, y), (across, down) = point, self.size
        return [_from_pixel(x, across, self.width), _from_pixel(y, down, self.height)]


def _to_pixel(value: float, units: int, pixels: int) -> float:
    return float(min(value * pixels / units, pixels - 1))


def _from_pixel(position: float, units: int, pixels: int) -> float:
    pixel = math.floor(position)
    middle = (pixel + 0.5) * units / pixels
    for whole in (math.floor(middle), math.ceil(middle)):
        if math.floor(_to_pixel(whole, units, pixels)) == pixel:
            return whole
    return round(middle, 1)


def _resized(width: int, height: int) -> tuple[int, int]:
    # The order of operations is the processor's: a rounding error here is a whole patch.
    patches = [max(round(side / _PATCH), 1) for side in (width, height)]
    if math.prod(patches) > _MOST_PATCHES:
        excess = math.sqrt(width * height / (_MOST_PATCHES * _PATCH**2))
        patches = [max(math.floor(side / excess / _PATCH), 1) for side in (width, height)]
    elif math.prod(patches) < _FEWEST_PATCHES:
        lack = math.sqrt(_FEWEST_PATCHES * _PATCH**2 / (width * height))
        patches = [math.ceil(side * lack / _PATCH) for side in (width, height)]
    return patches[0] * _PATCH, patches[1] * _PATCH
