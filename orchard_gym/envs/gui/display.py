"""What the agent is shown, which under `ToolNoise` is not always what the browser shows."""

import dataclasses
from dataclasses import dataclass

from orchard_gym.envs.gui.browser.session import Sight
from orchard_gym.envs.gui.browser.view import View


@dataclass
class Display:
    """It holds nothing of the browser's, so a fork copies it.

    Attributes:
        before: What was shown one step earlier.
        lags: Whether the next is to be the same again.
        cut: As in `Sight`, for the next.
        is_evidence: Whether the next tells what became of a call, so that nothing may hide it.
    """

    shown: Sight
    before: Sight
    lags: bool = False
    cut: tuple[int, int] | None = None
    is_evidence: bool = False

    @classmethod
    def of(cls, sight: Sight) -> "Display":
        return cls(_detached(sight), _detached(sight))

    @property
    def is_taken(self) -> bool:
        return self.lags or self.is_evidence or self.cut is not None

    def show(self, sight: Sight) -> None:
        self.before = self.shown
        if not self.lags:
            self.shown = _detached(sight, self.cut)
        self.lags, self.cut, self.is_evidence = False, None, False


def look_alike(one: Sight, other: Sight) -> bool:
    return (one.png, one.cut, one.tabs, one.active) == (other.png, other.cut, other.tabs, other.active)


def _detached(sight: Sight, cut: tuple[int, int] | None = None) -> Sight:
    return dataclasses.replace(sight, view=View(sight.view.nodes), cut=cut)
