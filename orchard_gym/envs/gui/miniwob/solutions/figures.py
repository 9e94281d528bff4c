"""The coloured shapes, letters and digits that several pages draw."""

from typing import NamedTuple

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader

FIGURES = "#area svg > :not([fill=none])"
_SHAPES = {"rect": "rectangle", "circle": "circle", "polygon": "triangle"}


class Figure(NamedTuple):
    size: str
    colour: str
    kind: str  # shape, letter or digit
    name: str  # the shape's, or the character itself

    def fits(self, description: str) -> bool:
        return set(description.split()) <= {*self, "item"}


def figures_on(page: Reader) -> list[Figure]:
    size = "parseFloat(it.getAttribute('font-size')) || it.getBBox().width"
    return [
        Figure(
            "large" if pixels > 15 else "small",
            colour,
            "shape" if tag in _SHAPES else "digit" if text.isdigit() else "letter",
            _SHAPES.get(tag, text),
        )
        for tag, text, colour, pixels in page.each(
            FIGURES, f"[it.tagName, it.textContent, it.getAttribute('fill'), {size}]"
        )
    ]
