"""Anthropic's `browser` toolset: the members that a user could do with a mouse and keyboard."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import pydantic

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import BadCall, tool
from orchard_gym.envs.gui.formats.actions import (
    NOTCH,
    Actions,
    Amount,
    Direction,
    Number,
    Point,
    chord,
    click,
    left_button,
    own,
    wheel,
)

_TAB = re.compile(r"(?:tab[-_ ]?)?([0-9]{1,6})")


class _Spot(pydantic.BaseModel):
    type: Literal["coordinate"] = "coordinate"
    x: Number
    y: Number

    @property
    def point(self) -> Point:
        return self.x, self.y


class _Ref(pydantic.BaseModel):
    """An element by the id that the env lists it with."""

    type: Literal["ref"] = "ref"
    ref: str = pydantic.Field(pattern=r"^(ref_)?[0-9]{1,6}$")

    @property
    def element(self) -> int:
        return int(self.ref.removeprefix("ref_"))


class Keyboard(Actions):
    """The members that the `computer` toolset has too."""

    @tool
    def key(self, text: str, repeat: pydantic.PositiveInt = 1) -> list[Call]:
        if not text:
            raise BadCall("No key is named.")
        chords = " ".join(text.split()).replace(" + ", "+").split() or [text]
        return own("press_keys", keys=chords, presses=repeat)

    @tool
    def hold_key(self, text: str, duration: Amount) -> list[Call]:
        return own("hold_keys", keys=chord(text), seconds=duration)

    @tool
    def wait(self, duration: Amount | None = None) -> list[Call]:
        return own("wait", seconds=duration)


class Browser(Keyboard):
    def translate(self, name: object, arguments: Mapping[str, Any]) -> list[Call]:
        rest = {"from_" if key == "from" else key: value for key, value in arguments.items()}
        tab = rest.pop("tab_id", None)
        calls = super().translate(name, rest)
        if tab is None and name != "switch_tab":
            return calls
        if not (number := _TAB.fullmatch(str(tab))):
            raise BadCall(f"tab_id must be the number that a tab is listed with, not {str(tab)[:100]!r}.")
        return own("switch_tab", tab_index=int(number[1])) + calls

    @tool
    def left_click(self, target: _Spot | _Ref, modifiers: str = "") -> list[Call]:
        return _click(target, modifiers)

    @tool
    def right_click(self, target: _Spot | _Ref, modifiers: str = "") -> list[Call]:
        return _click(target, modifiers, "right")

    @tool
    def middle_click(self, target: _Spot | _Ref, modifiers: str = "") -> list[Call]:
        return _click(target, modifiers, "middle")

    @tool
    def double_click(self, target: _Spot | _Ref, modifiers: str = "") -> list[Call]:
        return _click(target, modifiers, clicks=2)

    @tool
    def triple_click(self, target: _Spot | _Ref, modifiers: str = "") -> list[Call]:
        return _click(target, modifiers, clicks=3)

    @tool
    def hover(self, target: _Spot | _Ref) -> list[Call]:
        return own("hover", element=target.element) if isinstance(target, _Ref) else self.mouse_move(target)

    @tool
    def mouse_move(self, target: _Spot) -> list[Call]:
        return own("hover", point_2d=target.point)

    @tool
    def left_click_drag(self, from_: _Spot, target: _Spot) -> list[Call]:
        return own("mouse_drag", path=[from_.point, target.point])

    @tool
    def left_mouse_down(self, target: _Spot) -> list[Call]:
        return left_button(target.point, is_down=True)

    @tool
    def left_mouse_up(self, target: _Spot) -> list[Call]:
        return left_button(target.point, is_down=False)

    @tool
    def scroll(self, target: _Spot, scroll_direction: Direction, scroll_amount: Amount = 3) -> list[Call]:
        return wheel(scroll_direction, scroll_amount * NOTCH, target.point)

    @tool
    def type(self, text: str) -> list[Call]:
        return own("type_text", text=text)

    @tool
    def screenshot(self) -> list[Call]:
        return own("screenshot")

    @tool
    def navigate(self, url: str) -> list[Call]:
        if url == "reload":
            return own("press_keys", keys=["F5"])
        return own(f"go_{url}") if url in ("back", "forward") else own("goto_url", url=url)

    @tool
    def list_tabs(self) -> list[Call]:
        return own("screenshot")  # every observation lists them

    @tool
    def new_tab(self) -> list[Call]:
        return own("new_tab")

    @tool
    def switch_tab(self) -> list[Call]:
        return []  # `tab_id` does it, as for any member

    @tool
    def close_tab(self) -> list[Call]:
        return own("close_tab")


def _click(target: _Spot | _Ref, modifiers: str, button: str = "left", clicks: int = 1) -> list[Call]:
    if isinstance(target, _Spot):
        return click(target.point, button, clicks, chord(modifiers))
    if modifiers:
        raise BadCall("A click with modifiers needs a coordinate as its target.")
    return own("click", element=target.element, button=button, clicks=clicks)
