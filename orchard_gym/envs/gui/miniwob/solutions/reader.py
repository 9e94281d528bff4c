"""What a solver may know of a page: its instruction, and its displayed elements."""

import json
import re
from typing import Any, NamedTuple

from orchard_gym.envs.gui.steps import Page, ScriptError


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    def at(self, across: float = 0.5, down: float = 0.5) -> tuple[float, float]:
        return self.left + across * self.width, self.top + down * self.height


class Reader:
    """Lists are in the order that `Target.nth` counts in."""

    def __init__(self, page: Page) -> None:
        self.evaluate = page.evaluate

    @property
    def instruction(self) -> str:
        return self.text("#query")

    def asked(self, pattern: str) -> tuple[str, ...]:
        if found := re.search(pattern, self.instruction):
            return found.groups()
        raise ScriptError(f"{self.instruction!r} does not match {pattern!r}.")

    @property
    def quoted(self) -> list[str]:
        return re.findall(r'"(.*?)"', self.instruction)

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in re.findall(r"-?\d+", self.instruction)]

    def each(self, css: str, expression: str) -> list[Any]:
        """The value of JavaScript for each displayed match, which it knows as `it`."""
        shown = "it => it.checkVisibility({visibilityProperty: true})"
        matches = f"[...document.querySelectorAll({json.dumps(css)})].filter({shown})"
        return list(self.evaluate(f"{matches}.map(it => {expression})"))

    def count(self, css: str) -> int:
        return len(self.each(css, "0"))

    def texts(self, css: str) -> list[str]:
        return [" ".join(text.split()) for text in self.each(css, "it.textContent")]

    def text(self, css: str) -> str:
        return next(iter(self.texts(css)), "")

    def boxes(self, css: str) -> list[Box]:
        found = self.each(css, "it.getBoundingClientRect().toJSON()")
        return [Box(*(box[side] for side in Box._fields)) for box in found]

    def box(self, css: str) -> Box:
        return self.boxes(css)[0]

    def colours(self, css: str) -> list[tuple[int, ...]]:
        """Backgrounds, as red, green and blue."""
        found = self.each(css, "getComputedStyle(it).backgroundColor")
        return [tuple(map(int, re.findall(r"\d+", colour)[:3])) for colour in found]

    def span_of(self, css: str, start: int, end: int) -> tuple[tuple[float, float], tuple[float, float]]:
        """Where to press and release to select these characters of the first match's text."""
        rects = self.each(
            css,
            f"[{start}, {end - 1}].map(at => {{ const range = new Range();"
            "range.setStart(it.firstChild, at); range.setEnd(it.firstChild, at + 1);"
            "return range.getBoundingClientRect().toJSON() })",
        )[0]
        first, last = (Box(*(rect[side] for side in Box._fields)) for rect in rects)
        return first.at(0), last.at(1)
