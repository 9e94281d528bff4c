"""A solver is a generator of steps. Told to slip, it makes one mistake, and is then the near miss."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.steps import Script, Target, click

Steps = Iterator[Call]
Play = Callable[[Reader, bool], Steps]

SUBMIT = click(Target("#area button", "Submit"))


@dataclass(frozen=True)
class Solver:
    play: Play
    slip: str | None

    def script(self, *, slips: bool) -> Script:
        return lambda page: self.play(Reader(page), slips)


SOLVERS: dict[str, Solver] = {}


def solves(*families: str, slip: str | None) -> Callable[[Play], Play]:
    """`slip` names the near miss, if the page has a wrong answer."""

    def add(play: Play) -> Play:
        SOLVERS.update(dict.fromkeys(families, Solver(play, slip)))
        return play

    return add


def click_first(css: str, fits: Iterable[bool], slips: bool) -> Steps:
    """The first match that fits, or as a slip the first that does not. There may be none."""
    for nth, does_fit in enumerate(fits):
        if does_fit != slips:
            yield click(Target(css, nth=nth))
            return


def click_text(page: Reader, css: str, text: str, slips: bool) -> Steps:
    return click_first(css, [each == text for each in page.texts(css)], slips)


def typed(text: str, slips: bool) -> str:
    return text + text[-1] if slips else text


def wait(seconds: float) -> Call:
    return Call("wait", {"seconds": seconds})


def scroll_to_end(css: str, direction: str) -> Call:
    return Call("scroll", {"direction": direction, "amount": 20, "point_2d": Target(css)})
