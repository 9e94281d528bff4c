"""One episode's browser: a window, and any dialog in front of it."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchard_gym.core.errors import Fault
from orchard_gym.core.interrupting import OutOfTime
from orchard_gym.envs.gui.browser import halting, pacing
from orchard_gym.envs.gui.browser.channel import CommandFailed
from orchard_gym.envs.gui.browser.chromium import Chromium
from orchard_gym.envs.gui.browser.cover import Cover, Design
from orchard_gym.envs.gui.browser.dialog import Dialog
from orchard_gym.envs.gui.browser.origins import BLANK
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.browser.view import View
from orchard_gym.envs.gui.browser.window import DialogOpened, Settings, Window
from orchard_gym.envs.gui.steps import ScriptError


@dataclass(frozen=True)
class Sight:
    """Attributes:
    tabs: Each one's title and URL. `active` is a position among them.
    dialog: The kind and the text of one that is open.
    cut: The row at which the screenshot breaks off, and the grey that fills the rest.
    """

    png: bytes
    view: View
    tabs: list[tuple[str, str]]
    active: int
    dialog: tuple[str, str] | None
    cut: tuple[int, int] | None = None


class Browser:
    """Attributes:
    view: As of the last look.
    """

    def __init__(self, chromium: Chromium, settings: Settings, *, with_tree: bool) -> None:
        self.window = Window(chromium, settings)
        self.dialog: Dialog | None = None
        self.view = View()
        self._with_tree = with_tree
        self._page_png = b""
        self._titles: dict[Tab, str] = {}

    @property
    def front(self) -> Window:
        return self.dialog.window if self.dialog else self.window

    @property
    def cover(self) -> Cover | None:
        return self.front.active.cover

    def can_cover(self) -> bool:
        """Not in the middle of a gesture or a load."""
        window, tab = self.window, self.window.active
        is_busy = window.dialog or window.mouse.is_pressed or tab.drag or tab.is_loading
        if not (is_busy or tab.cover or tab.url == BLANK):
            with self.reading(), contextlib.suppress(ScriptError):
                return bool(tab.top.ask("canCover"))
        return False

    def put_up(self, design: Design) -> None:
        tab = self.window.active
        tab.cover = Cover(tab, design)
        self._update_cover()

    def after_loading(self, seconds: float) -> float:
        """Let a loading screen have its share of these seconds, and return the rest."""
        return self.cover.absorb(seconds) if self.cover else seconds

    def uncover(self) -> bool:
        """Says whether there was anything to remove."""
        covers = [tab.cover for tab in self.window.tabs if tab.cover]
        for cover in covers:
            cover.remove()
        return bool(covers)

    def _update_cover(self) -> None:
        with self.reading():
            if self.cover:
                self.cover.update()

    def open(self, url: str) -> Tab:
        tab = self.window.active

        def go() -> None:
            if problem := self.window.navigate(url):
                why = " ".join(self.window.notes).replace("sites.", "sites; add it to `allow`.")
                raise Fault(f"{url} cannot be opened: {why or f'{problem}.'}", code="site_unavailable")

        self.act(go)
        return tab

    @contextlib.contextmanager
    def afresh(self, url: str) -> Iterator[Tab]:
        """The page as a new visitor gets it, in a context of its own."""
        settings = dataclasses.replace(self.window.settings, before_write=None)
        with contextlib.closing(Browser(self.window.channel.chromium, settings, with_tree=False)) as other:
            other.window.dismisses_dialogs = True
            yield other.open(url)

    def act(self, give_input: Callable[[], None], *, settles: bool = True) -> None:
        """A dialog, or a tab that closes, cuts the input short, as it would a person's."""
        with self.reading():
            self.front.prepare()
            with contextlib.suppress(CommandFailed):
                give_input()
            if settles:
                pacing.settle(self.front)
                if self.window.open_asked_tabs():
                    pacing.settle(self.window)
            if self.dialog and (answer := self.dialog.answer) is not None:
                self._close_dialog()
                self.window.answer_dialog(**answer)
                pacing.settle(self.window)
        self._update_cover()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with contextlib.suppress(DialogOpened):
            yield
        if self.window.dialog and not self.dialog:
            self.window.mouse.let_go()
            self.dialog = Dialog(self.window, self.window.dialog[1], self._page_png)
            self.dialog.show()

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        channels = self.window.channel, self.front.channel
        try:
            try:
                for channel in channels:
                    channel.deadline = deadline
                yield
            finally:
                for channel in channels:
                    channel.deadline = math.inf
        except OutOfTime:
            with self.reading():
                halting.halt(self.front)
            raise

    def look(self) -> Sight:
        with self.reading():
            return self._look()
        return self._look()  # at the dialog that has just opened

    def dismiss_dialogs(self) -> None:
        """From now on, so that the page can be read."""
        self.window.dismisses_dialogs = True
        self._close_dialog()
        self.window.answer_dialog(accept=False)

    def close(self) -> None:
        self._close_dialog()
        self.window.close()
        self._page_png = b""  # the rest holds cycles, and waits for the garbage collector

    def _look(self) -> Sight:
        window = self.window
        window.channel.drain()
        self._update_cover()
        png = pacing.screenshot(self.front)
        view = self.view = View.of(self.front.active, with_tree=self._with_tree)
        if not self.dialog:
            self._page_png = png
            self._titles = {
                tab: view.title if tab is window.active else _title(tab) for tab in list(window.tabs)
            }
            window.keyboard.clipboard = window.keyboard.clipboard if view.copied is None else view.copied
        active = window.active
        tabs = [(self._titles.get(tab, ""), tab.url) for tab in window.tabs]
        dialog = (self.dialog.kind, self.dialog.message) if self.dialog else None
        return Sight(png, view, tabs, window.tabs.index(active), dialog)

    def _close_dialog(self) -> None:
        if self.dialog:
            self.dialog.window.close()
            self.dialog = None


def _title(tab: Tab) -> str:
    try:
        return "" if tab.is_loading else str(tab.top.ask("title"))
    except ScriptError:
        return ""
