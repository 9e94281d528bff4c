"""Makes an image worse, but moves nothing in it and leaves small text legible."""

import io
import random
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Pixels = NDArray[np.uint8]
# Gets a strength from 0 to 1. Returns the image, and what was done to it.
Flaw = Callable[[Image.Image, float, random.Random], tuple[Image.Image, str]]


def degraded(pixels: Pixels, level: int, rng: random.Random) -> tuple[Pixels, str]:
    """A copy of a grey, RGB or RGBA image, and what was done to it."""
    result = pixels.copy()
    colours = np.atleast_3d(result)[..., :3]
    image = Image.fromarray(colours if colours.shape[2] == 3 else colours[..., 0])
    # At most one that costs sharpness: two would wipe out small text.
    flaws = [rng.choice(_OF_TONE), rng.choice(_OF_DETAIL)]
    details = []
    for flaw in [rng.choice(flaws)] if level == 1 else flaws:
        image, detail = flaw(image, rng.uniform(level - 0.7, level) / 3, rng)
        details.append(detail)
    colours[:] = np.atleast_3d(np.asarray(image))
    return result, " and ".join(details)


def _compress(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    quality, file = round(55 - 40 * strength), io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file, formats=["JPEG"]), f"JPEG artefacts (quality {quality})"


def _blur(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    radius = 0.4 + 0.4 * strength
    return image.filter(ImageFilter.GaussianBlur(radius)), f"blur ({radius:.1f} px)"


def _shrink(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    scale = 0.92 - 0.25 * strength
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    small = image.resize(size, Image.Resampling.BICUBIC)
    return small.resize(image.size, Image.Resampling.BICUBIC), f"lower resolution ({scale:.0%})"


def _grain(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    reach = round(5 + 17 * strength)
    pixels = np.atleast_3d(np.asarray(image)).astype(np.int16)
    specks = np.random.default_rng(rng.getrandbits(64))
    pixels += specks.integers(-reach, reach + 1, (image.height, image.width, 1), np.int16)
    grainy = pixels.clip(0, 255).astype(np.uint8)
    return Image.fromarray(grainy if image.mode == "RGB" else grainy[..., 0]), f"grain (±{reach})"


def _tint(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    """Slight, since a task may name a colour."""
    losses = rng.sample((1, rng.random(), 0), 3) if image.mode == "RGB" else [1]
    gains = [1 - (0.03 + 0.09 * strength) * loss for loss in losses]
    return image.point([round(value * gain) for gain in gains for value in range(256)]), "a colour cast"


def _fade(image: Image.Image, strength: float, rng: random.Random) -> tuple[Image.Image, str]:
    """Nothing is clipped, so pale lines stay."""
    share, (towards, detail) = 0.05 + 0.2 * strength, rng.choice(((0, "dimming"), (255, "washed-out tones")))
    table = [round(value + (towards - value) * share) for value in range(256)]
    return image.point(table * len(image.getbands())), detail


_OF_DETAIL: tuple[Flaw, ...] = (_compress, _blur, _shrink)
_OF_TONE: tuple[Flaw, ...] = (_grain, _tint, _fade)
