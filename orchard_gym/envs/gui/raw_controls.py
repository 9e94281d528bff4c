"""Tools that are never offered. An `action_format` translates to them where the offered ones differ."""

from typing import Annotated, Literal

from pydantic import Field

from orchard_gym.core.messages import well_formed
from orchard_gym.core.tools import tool
from orchard_gym.envs.gui import fields
from orchard_gym.envs.gui.browser.keys import chord
from orchard_gym.envs.gui.controls import Button, Clicks, Controls, Pair, Seconds, Text

Held = Annotated[list[str], Field(max_length=8)]
Distance = Annotated[float, Field(ge=-1e9, le=1e9)]


class RawControls(Controls):
    @tool
    def type_text(self, text: Text) -> str:
        fields.type_text(self._window, well_formed(text))
        return "Typed."

    @tool
    def mouse_click(
        self,
        point_2d: Pair | None = None,
        button: Button | Literal["back", "forward"] = "left",
        clicks: Clicks = 1,
        keys: Held | None = None,
    ) -> str:
        if button in ("back", "forward"):
            return self._go(-1 if button == "back" else 1)
        point = self._point(point_2d, None) or self._window.mouse.position
        with self._window.keyboard.holding(self._tab, chord(keys or [])):
            self._move(point)
            self._click(button, clicks)
        return "Clicked."

    @tool
    def mouse_drag(
        self,
        path: Annotated[list[Pair], Field(min_length=1, max_length=200)],
        from_cursor: bool = False,
        keys: Held | None = None,
    ) -> str:
        points = [self._window.mouse.position] * from_cursor + [self._screen.to_pixels(each) for each in path]
        with self._window.keyboard.holding(self._tab, chord(keys or [])):
            self._drag(points, steps=max(12 // len(points), 1))
        return "Dragged."

    @tool
    def mouse_button(self, is_down: bool, button: Button = "left") -> str:
        mouse = self._window.mouse
        (mouse.down if is_down else mouse.up)(self._tab, button)
        return "Pressed the button." if is_down else "Released the button."

    @tool
    def mouse_wheel(
        self, right: Distance = 0, down: Distance = 0, point_2d: Pair | None = None, keys: Held | None = None
    ) -> str:
        point = self._point(point_2d, None) or self._window.mouse.position
        with self._window.keyboard.holding(self._tab, chord(keys or [])):
            self._move(point)
            return self._wheel(right, down)

    @tool
    def hold_keys(self, keys: Held, seconds: Seconds) -> str:
        with self._window.keyboard.holding(self._tab, chord(keys)):
            self._window.wait(seconds)
        return "Pressed."

    @tool
    def cursor_position(self) -> str:
        return f"The mouse is at {self._screen.from_pixels(self._window.mouse.position)}."

    @tool
    def screenshot(self) -> str:
        return "Here is the screen."

    @tool
    def go_forward(self) -> str:
        return self._go(1)
