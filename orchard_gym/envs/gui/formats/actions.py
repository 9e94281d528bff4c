"""A format's actions are `@tool` methods that return the env's calls. These are their common parts."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pydantic

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import BadCall, Tool, tools_of
from orchard_gym.envs.gui.browser.keys import MODIFIERS, key_named
from orchard_gym.envs.gui.formats.screen import Screen

NOTCH = 100  # pixels for one click of the wheel

Number = Annotated[float, pydantic.Field(ge=-1e9, le=1e9)]
Amount = Annotated[float, pydantic.Field(ge=0, le=1e9)]
Point = tuple[Number, Number]
Direction = Literal["up", "down", "left", "right"]


class Actions:
    """A vocabulary of actions on one screen."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen

    @classmethod
    def known(cls) -> Mapping[str, Tool]:
        return tools_of(cls)  # type: ignore[arg-type]

    def translate(self, name: object, arguments: Mapping[str, Any]) -> list[Call]:
        """The env's calls for one action. `BadCall` says what is wrong with it."""
        known = self.known()
        if not isinstance(name, str) or name not in known:
            fault = "The call names no action" if name is None else f"There is no action {str(name)[:100]!r}"
            raise BadCall(f"{fault}. The actions are: {', '.join(known)}.")
        action = known[name]
        # One schema serves all actions, and some models fill in every field of it.
        given = {
            key: value
            for key, value in arguments.items()
            if value is not None and (key in action.argument_names or value not in ("", []))
        }
        calls: list[Call] = getattr(self, name)(**action.check(given))
        return calls

    def translate_named(self, arguments: Mapping[str, Any], key: str = "action") -> list[Call]:
        """Likewise, where one of the arguments names the action."""
        return self.translate(
            arguments.get(key), {name: arguments[name] for name in arguments if name != key}
        )


def own(name: str, **arguments: Any) -> list[Call]:
    """One call of the env's, without the arguments that were not given."""
    return [Call(name, {key: _plain(value) for key, value in arguments.items() if value not in (None, [])})]


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def click(
    point: Point | None, button: str = "left", clicks: int = 1, keys: list[str] | None = None
) -> list[Call]:
    return own("mouse_click", point_2d=point, button=button, clicks=clicks, keys=keys)


def wheel(
    direction: Direction, pixels: float, point: Point | None, keys: list[str] | None = None
) -> list[Call]:
    axis = "down" if direction in ("up", "down") else "right"
    distance = pixels if direction == axis else -pixels
    return own("mouse_wheel", **{axis: distance}, point_2d=point, keys=keys)


def left_button(point: Point | None, *, is_down: bool) -> list[Call]:
    return (own("hover", point_2d=point) if point else []) + own("mouse_button", is_down=is_down)


def hotkey(keys: list[str]) -> list[Call]:
    if not keys:
        raise BadCall("No key is named.")
    if len(set(keys)) == len(keys):
        return own("press_keys", keys=keys, is_hotkey=len(keys) > 1)
    # A key cannot go down twice at once, so ["SHIFT", "DOWN", "DOWN"] is two presses.
    held = [key for key in keys if "+" not in key and key_named(key).name in MODIFIERS]
    return own("press_keys", keys=["+".join([*held, key]) for key in keys if key not in held] or keys)


def chord(text: str) -> list[str]:
    """The keys of `ctrl+shift`; the last may be `+` itself."""
    keys = [key.strip() for key in text.split("+") if key.strip()]
    return [*keys, "+"] if text.endswith("+") else keys
