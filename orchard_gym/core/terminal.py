"""Draw an episode's transcript as terminal text or as a video frame."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

Transcript = Sequence[tuple[str, str]]

# By role: the line's prefix, its ANSI colour and its colour in a frame.
_STYLES = {
    "user": ("", 36, (125, 207, 255)),
    "agent": ("> ", 32, (158, 206, 106)),
    "tool": ("", 39, (208, 213, 228)),
    "notification": ("! ", 33, (224, 175, 104)),
    "verdict": ("= ", 35, (187, 154, 247)),
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WIDTH, _HEIGHT, _MARGIN, _LINE_HEIGHT, _COLUMNS = 960, 544, 12, 17, 110
_ROWS = (_HEIGHT - 2 * _MARGIN) // _LINE_HEIGHT


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot drive the viewer's terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def to_ansi(transcript: Transcript) -> str:
    return "".join(
        f"\x1b[{_STYLES[role][1]}m{_STYLES[role][0]}{printable(text).rstrip()}\x1b[0m\n"
        for role, text in transcript
    )


@functools.cache
def _font() -> Any:
    from PIL import ImageFont

    for name in ("DejaVuSansMono.ttf", "LiberationMono-Regular.ttf", "Menlo.ttc", "consola.ttf"):
        try:
            return ImageFont.truetype(name, 14)
        except OSError:
            continue
    return ImageFont.load_default(14)


def to_image(transcript: Transcript) -> np.ndarray[Any, Any]:
    """The last screenful."""
    from PIL import Image, ImageDraw

    rows: list[tuple[str, tuple[int, int, int]]] = []
    for role, text in transcript[-_ROWS:]:
        prefix, _, colour = _STYLES[role]
        for line in (prefix + printable(text)).expandtabs(4).rstrip().split("\n"):
            rows += [(line[start : start + _COLUMNS], colour) for start in range(0, len(line) or 1, _COLUMNS)]
    image = Image.new("RGB", (_WIDTH, _HEIGHT), (26, 27, 38))
    draw = ImageDraw.Draw(image)
    for number, (line, colour) in enumerate(rows[-_ROWS:]):
        draw.text((_MARGIN, _MARGIN + number * _LINE_HEIGHT), line, fill=colour, font=_font())
    return np.array(image)
