"""Reference solutions: tool calls whose points are looked up on the page when their turn comes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from orchard_gym.core.calls import Call


class Page(Protocol):
    """A tab, for scenes and solutions to read."""

    @property
    def url(self) -> str: ...

    def evaluate(self, expression: str) -> Any:
        """The value of JavaScript in the top frame, as JSON. Raises `ScriptError` if it throws."""

    def resolve(self, promise: str) -> Any:
        """Likewise for the plain value that a promise gives. Time passes meanwhile, so not for solutions."""


class ScriptError(Exception):
    """JavaScript threw, or its page is gone."""


@dataclass(frozen=True)
class Target:
    """An element, which may be in shadow DOM or in a frame of the same origin. It is scrolled to if need be.

    Attributes:
        text: Only elements with this text or accessible name, spacing aside. Of nested ones, the innermost.
        nth: Which of the displayed matches.
        at: Where in its box, as shares of the width and height. By default, an uncovered middle.
    """

    css: str
    text: str | None = None
    nth: int = 0
    at: tuple[float, float] | None = None


Place = Target | str | tuple[float, float]  # a string is a selector; a pair is in viewport pixels
Script = Sequence[Call] | Callable[[Page], Iterable[Call]]  # a generator reads the active tab between steps


def _place(place: Place) -> Target | tuple[float, float]:
    return Target(place) if isinstance(place, str) else place


def click(place: Place, **options: Any) -> Call:
    return Call("click", {"point_2d": _place(place), **options})


def hover(place: Place) -> Call:
    return Call("hover", {"point_2d": _place(place)})


def drag(start: Place, end: Place) -> Call:
    return Call("drag", {"start_point_2d": _place(start), "end_point_2d": _place(end)})


def select(place: Place, option: str) -> Call:
    return Call("select_option", {"point_2d": _place(place), "option": option})


def write(message: str) -> Call:
    return Call("write", {"message": message})


def fill(place: Place, message: str) -> list[Call]:
    return [click(place), write(message)]


def press(*keys: str, presses: int = 1) -> Call:
    """Keys one after another. `Control+a` is one hotkey."""
    return Call("press_keys", {"keys": list(keys)} | ({"presses": presses} if presses > 1 else {}))


def goto(url: str) -> Call:
    return Call("goto_url", {"url": url})


def done(response: str = "Done.") -> Call:
    return Call("done", {"response": response})
