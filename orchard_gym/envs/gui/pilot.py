"""Turns a script's steps into calls with real points."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError, describe
from orchard_gym.envs.gui.browser.session import Browser
from orchard_gym.envs.gui.formats import Screen
from orchard_gym.envs.gui.noise import dismissing
from orchard_gym.envs.gui.steps import Script, ScriptError, Target, done

_DIRECTIONS = (("left", "right"), ("up", "down"))
# In a generator, a `next` that finds nothing becomes a `RuntimeError`.
_SURPRISES = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class _ActivePage:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser

    @property
    def url(self) -> str:
        return self._browser.front.active.url

    def evaluate(self, expression: str) -> Any:
        return self._browser.front.active.evaluate(expression)

    def resolve(self, promise: str) -> Any:
        raise ScriptError("A solution may not let time pass by itself.")


class Pilot:
    """It moves on only when the call that it gave has run, so a call that was lost is given again."""

    def __init__(self, script: Script, browser: Browser, screen: Screen) -> None:
        self._script, self._browser, self._screen = script, browser, screen
        self._steps: Iterator[Call] | None = None
        self._step: Call | None = None
        self._given: Call | None = None  # for the step itself, and not to scroll to it

    def next_call(self) -> Call:
        if self._browser.view.is_covered:
            self._given = None
            return dismissing.next_call(self._browser.view, self._screen)
        try:
            self._step = step = self._step or self._next_step()
            self._given = None
            arguments = dict(step.arguments)
            for name, place in step.arguments.items():
                if isinstance(place, Target):
                    if "scroll" in (found := self._aim(place)):
                        return self._scroll(**found["scroll"])
                    place = tuple(found["point"])
                if isinstance(place, tuple):
                    arguments[name] = self._screen.from_pixels(place)
        except ScriptError as error:
            raise InputError(f"The solution cannot read the page: {error}") from None
        self._given = Call(step.name, arguments)
        return self._given

    def saw(self, call: Call) -> None:
        if call == self._given:
            self._step = self._given = None

    def _next_step(self) -> Call:
        try:
            if self._steps is None:
                self._steps = iter(
                    self._script(_ActivePage(self._browser)) if callable(self._script) else self._script
                )
            return next(self._steps, done())
        except InputError:
            raise
        except _SURPRISES as error:
            # Other actions have left the page as the script does not expect it.
            raise ScriptError(describe(error)) from error

    def _aim(self, target: Target) -> dict[str, Any]:
        tab = self._browser.front.active
        found: dict[str, Any] = tab.top.ask("aim", asdict(target))
        if "problem" in found:
            raise InputError(f"The solution's {target} is {found['problem']} at {tab.url}.")
        return found

    def _scroll(self, point: list[float], axis: int, distance: int) -> Call:
        size = (self._screen.width, self._screen.height)[axis]
        return Call(
            "scroll",
            {
                "direction": _DIRECTIONS[axis][distance > 0],
                "amount": min(round(abs(distance) / size, 3), 100),
                "point_2d": self._screen.from_pixels(point),
            },
        )
