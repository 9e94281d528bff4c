"""Something that lies over a tab's page and takes its input: a pop-up, a banner or a loading screen."""

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from orchard_gym.envs.gui.steps import ScriptError

if TYPE_CHECKING:
    from orchard_gym.envs.gui.browser.tab import Tab


@dataclass(frozen=True)
class Design:
    """Plain values, for page/cover.js.

    Attributes:
        style: The style sheet's variables.
        panes: The first shows first. A button's `leads_to` is another pane, or None where it closes.
        seconds: After which a loading screen goes by itself.
    """

    style: dict[str, str]
    panes: list[dict[str, Any]]
    closes_on_escape: bool = False
    seconds: float | None = None


class Cover:
    """What input does to it shows only at `update`, so that the rest of a gesture cannot reach the page."""

    def __init__(self, tab: "Tab", design: Design) -> None:
        self._tab, self._design, self._site = tab, design, urlsplit(tab.url).netloc
        self._pane = 0
        self._next: int | None = 0
        self._pressed = -1
        self._seconds_left = design.seconds

    def on_mouse(self, kind: str, button: str, point: tuple[float, float]) -> None:
        if button == "left" and kind != "mouseMoved" and self._draw():
            hit = self._tab.top.ask("coverButtonAt", *map(int, point))
            if kind == "mouseReleased" and hit == self._pressed >= 0:
                self._next = self._design.panes[self._pane]["buttons"][hit]["leads_to"]
            self._pressed = hit if kind == "mousePressed" else -1

    def on_key(self, name: str) -> None:
        if name == "Escape" and self._design.closes_on_escape:
            self._next = None

    def absorb(self, seconds: float) -> float:
        """Returns those of the seconds that come after loading, and so are the page's."""
        if self._seconds_left is None:
            return seconds
        loading = min(seconds, self._seconds_left)
        self._seconds_left = round(self._seconds_left - loading, 6)
        if not self._seconds_left:
            self._next = None
        return seconds - loading

    def update(self) -> None:
        """It follows the tab to the site's other pages."""
        if self._next is not None and urlsplit(self._tab.url).netloc == self._site:
            self._pane = self._next
            if self._draw():
                return
        self.remove()

    def remove(self) -> None:
        self._tab.cover = None
        with contextlib.suppress(ScriptError):
            self._tab.top.ask("hideCover")

    def _draw(self) -> bool:
        try:
            return bool(self._tab.top.ask("showCover", self._design.style, self._design.panes[self._pane]))
        except ScriptError:
            return False
