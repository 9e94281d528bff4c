"""The agent's tools. Each sends its input and returns; the caller then lets the page settle."""

import itertools
import re
from typing import Annotated, Literal
from urllib.parse import urljoin, urlsplit

from pydantic import Field

from orchard_gym.core.errors import ToolError
from orchard_gym.core.messages import well_formed
from orchard_gym.core.tools import BadCall, tool
from orchard_gym.envs.gui import fields
from orchard_gym.envs.gui.browser import pacing
from orchard_gym.envs.gui.browser.keys import MODIFIERS, Key, chord, key_named
from orchard_gym.envs.gui.browser.mouse import Point
from orchard_gym.envs.gui.browser.origins import BLANK, origin_of
from orchard_gym.envs.gui.browser.session import Browser
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.browser.view import View
from orchard_gym.envs.gui.browser.window import MAX_TABS, Window
from orchard_gym.envs.gui.formats import Screen

Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Clicks = Annotated[int, Field(ge=1, le=3)]
Text = Annotated[str, Field(max_length=20_000)]
Seconds = Annotated[float, Field(ge=0, le=60)]
Button = Literal["left", "right", "middle"]

_MAX_PRESSES = 500
_MOVE_SECONDS = 0.02  # between the moves of a drag: many widgets follow the mouse on a timer
_MAX_URL = 8192
_HOST_FIRST = re.compile(r"([\w-]+\.)+(?!html?\b|php\b)\w+(:\d+)?([/?#]|$)|localhost(:\d+)?([/?#]|$)")


class Controls:
    """Attributes:
    view: What the agent last saw, for `element` to refer to.
    """

    def __init__(self, browser: Browser, screen: Screen) -> None:
        self.view = View()
        self._browser, self._screen = browser, screen

    @tool
    def click(
        self,
        point_2d: Pair | None = None,
        clicks: Clicks = 1,
        button: Button = "left",
        element: int | None = None,
    ) -> str:
        """Click at a point.

        Args:
            point_2d: [x, y].
            clicks: 2 for a double click.
            element: An element's id, in place of the point.
        """
        self._move(self._required(point_2d, element))
        self._click(button, clicks)
        return "Clicked."

    @tool
    def hover(self, point_2d: Pair | None = None, element: int | None = None) -> str:
        """Move the mouse to a point, or to an element by its id."""
        self._move(self._required(point_2d, element))
        return "Moved the mouse."

    @tool
    def drag(
        self,
        start_point_2d: Pair | None = None,
        end_point_2d: Pair | None = None,
        steps: Annotated[int, Field(ge=1, le=100)] = 10,
        start_element: int | None = None,
        end_element: int | None = None,
    ) -> str:
        """Press the mouse at one point or element, move it to another in `steps` moves, and release it."""
        start = self._required(start_point_2d, start_element, "start_")
        self._drag([start, self._required(end_point_2d, end_element, "end_")], steps)
        return "Dragged."

    @tool
    def write(self, message: Text) -> str:
        """Replace the text of the focused field; click the field first. Write a date as YYYY-MM-DD."""
        return fields.write(self._window, well_formed(message))

    @tool
    def press_keys(
        self, keys: list[str] | str, is_hotkey: bool = False, presses: Annotated[int, Field(ge=1, le=100)] = 1
    ) -> str:
        """Press keys one after another.

        Args:
            keys: Characters, or names such as Enter, Tab, Escape, Backspace, ArrowDown, PageUp and Control.
            is_hotkey: Hold the keys together, as for ["Control", "a"].
            presses: How many times.
        """
        names = [keys] if isinstance(keys, str) else keys
        chords = ([chord(names)] if is_hotkey else [chord([name]) for name in names]) * presses
        if not names or sum(map(len, chords)) > _MAX_PRESSES:
            raise BadCall(f"Give from 1 to {_MAX_PRESSES} key presses.")
        for number, pressed in enumerate(chords, 1):
            self._press(pressed)
            if number < len(chords) and (pressed[-1].name == "Enter" or len(pressed) > 1):
                pacing.settle(self._window)  # it may have opened another page
        return "Pressed."

    @tool
    def select_option(self, option: str, point_2d: Pair | None = None, element: int | None = None) -> str:
        """Choose an option, by its text, in the drop-down list at a point or element, or the focused one."""
        return fields.select(self._tab, option, self._point(point_2d, element))

    @tool
    def scroll(
        self,
        direction: Literal["up", "down", "left", "right"] = "down",
        amount: Annotated[float, Field(gt=0, le=100)] = 0.5,
        point_2d: Pair | None = None,
        element: int | None = None,
    ) -> str:
        """Scroll what is at a point or element, or in the middle of the screen.

        Args:
            amount: As a share of the screen's height or width.
        """
        width, height = self._window.settings.viewport
        across, down = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}[direction]
        self._move(self._point(point_2d, element) or (width // 2, height // 2))
        return self._wheel(round(across * amount * width), round(down * amount * height))

    @tool
    def wait(self, seconds: Seconds = 3) -> str:
        """Let time pass."""
        pacing.pass_time(self._window, self._browser.after_loading(seconds))
        return f"Waited {seconds:g} seconds."

    @tool
    def goto_url(self, url: str) -> str:
        """Open an address in this tab."""
        window = self._main
        url = _absolute(well_formed(url.strip()), window.active.url)
        if url != BLANK and not window.settings.origins.allows(url):
            raise ToolError(f"{url[:200]} is outside this task's sites.")
        problem = window.navigate(url)
        return f"The page did not load ({problem})." if problem else "Opened."

    @tool
    def go_back(self) -> str:
        """Go back one page in this tab."""
        return self._go(-1)

    @tool
    def new_tab(self) -> str:
        """Open a blank tab and switch to it."""
        if len(self._main.tabs) >= MAX_TABS:
            raise ToolError(f"At most {MAX_TABS} tabs can be open.")
        self._main.open_tab()
        return "Opened a tab."

    @tool
    def switch_tab(self, tab_index: int) -> str:
        """Switch to a tab. The first is 0."""
        tabs = self._main.tabs
        if not 0 <= tab_index < len(tabs):
            raise ToolError(f"There is no tab {tab_index}. They go from 0 to {len(tabs) - 1}.")
        self._main.activate(tabs[tab_index])
        return f"Switched to tab {tab_index}."

    @tool
    def close_tab(self) -> str:
        """Close this tab, and switch to the one used before it."""
        if len(self._main.tabs) == 1:
            raise ToolError("The only tab cannot be closed.")
        self._main.close_tab(self._main.active)
        return "Closed the tab."

    @tool
    def done(self, response: str = "") -> str:
        """Finish, and have the work checked. Give the answer as `response`, if the task asks for one."""
        return "Sent."

    @property
    def _window(self) -> Window:
        return self._browser.front

    @property
    def _tab(self) -> Tab:
        return self._window.active

    @property
    def _main(self) -> Window:
        if self._browser.dialog:
            raise ToolError("A dialog is open. Answer it first.")
        self._browser.window.is_frozen = False  # no cover blocks the browser's own controls
        return self._browser.window

    def _point(self, point: Pair | None, element: int | None, prefix: str = "") -> Point | None:
        if element is None:
            return None if point is None else self._screen.to_pixels(point)
        if point is not None:
            raise BadCall(f"Give {prefix}point_2d or {prefix}element, not both.")
        try:
            found = self.view.point_of(self._tab, element)
        except KeyError:
            raise ToolError(f"There is no element {element} on the screen.") from None
        if found is None:
            raise ToolError(f"Element {element} is no longer on the screen.")
        return found

    def _required(self, point: Pair | None, element: int | None, prefix: str = "") -> Point:
        if (found := self._point(point, element, prefix)) is None:
            raise BadCall(f"Give {prefix}point_2d as [x, y], or {prefix}element.")
        return found

    def _move(self, point: Point) -> None:
        self._window.mouse.move(self._tab, point)

    def _click(self, button: str, clicks: int) -> None:
        tab, mouse = self._tab, self._window.mouse
        for count in range(1, clicks + 1):
            mouse.down(tab, button, count)
            mouse.up(tab, button, count)
            if tab.is_loading:
                break

    def _drag(self, path: list[Point], steps: int) -> None:
        window, tab = self._window, self._tab
        window.mouse.move(tab, path[0])
        window.wait(_MOVE_SECONDS)
        window.mouse.down(tab, "left")
        for (x, y), (to_x, to_y) in itertools.pairwise(path):
            for step in range(1, steps + 1):
                window.mouse.move(tab, (x + (to_x - x) * step / steps, y + (to_y - y) * step / steps))
                window.wait(_MOVE_SECONDS)
        window.wait(0.1)
        window.mouse.up(tab, "left")

    def _wheel(self, right: float, down: float) -> str:
        moved = self._window.mouse.wheel(self._tab, right, down)
        return "Scrolled." if moved else "Nothing there scrolls that way."

    def _press(self, keys: list[Key]) -> None:
        """Some hotkeys are the browser's own, and a headless one has none."""
        if keys[-1].name in MODIFIERS or not (name := _BROWSER_HOTKEYS.get(frozenset(keys))):
            self._window.keyboard.press(self._tab, keys)
        elif name in ("back", "forward"):
            self._go(-1 if name == "back" else 1)
        elif name == "reload":
            self._main.active.call("Page.reload")
        elif name in ("next", "previous"):
            tabs = self._main.tabs
            self.switch_tab((tabs.index(self._tab) + (1 if name == "next" else -1)) % len(tabs))
        else:
            getattr(self, name)()

    def _go(self, step: int) -> str:
        tab = self._main.active
        history = tab.call("Page.getNavigationHistory")
        entries, index = history["entries"], history["currentIndex"] + step
        if not 0 <= index < len(entries) or (index == 0 and entries[0]["url"] == BLANK):
            raise ToolError(f"There is no {'earlier' if step < 0 else 'later'} page.")
        tab.call("Page.navigateToHistoryEntry", entryId=entries[index]["id"])
        return f"Went {'back' if step < 0 else 'forward'}."


_BROWSER_HOTKEYS = {
    frozenset(map(key_named, keys.replace("Ctrl", control).split("+"))): name
    for control in ("Control", "Meta")
    for keys, name in {
        **{"Alt+Left": "back", "Alt+Right": "forward", "F5": "reload", "Ctrl+r": "reload"},
        **{"Ctrl+t": "new_tab", "Ctrl+w": "close_tab", "Ctrl+Tab": "next", "Ctrl+Shift+Tab": "previous"},
    }.items()
}


def _absolute(typed: str, current: str) -> str:
    """As an address bar reads it, but a path is on the current site. Only http and https pass."""
    try:
        if _HOST_FIRST.match(typed):
            is_here = urlsplit(f"//{typed}").netloc == urlsplit(current).netloc
            typed = f"{urlsplit(current).scheme if is_here else 'https'}://{typed}"
        url = typed if typed == BLANK else urljoin(current, typed)
        if url != BLANK:
            origin_of(url)
        if typed and len(url) <= _MAX_URL:
            return url
    except ValueError:
        pass
    raise ToolError(f"{typed[:200]!r} is refused. Give an http or https address.")
