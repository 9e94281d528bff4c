"""Anthropic's computer use: the single `computer` tool, and the `computer` and `browser` toolsets."""

import typing
from collections.abc import Mapping
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import tool
from orchard_gym.envs.gui.formats import schemas
from orchard_gym.envs.gui.formats.actions import NOTCH, Actions, Amount, Direction, Point, chord, own, wheel
from orchard_gym.envs.gui.formats.anthropic_browser import Browser, Keyboard
from orchard_gym.envs.gui.formats.desktop import Desktop
from orchard_gym.envs.gui.formats.format import Format
from orchard_gym.envs.gui.formats.replies import ENV_TOOLS
from orchard_gym.envs.gui.formats.schemas import Schema, choice, field
from orchard_gym.envs.gui.formats.screen import Screen


class _Computer(Keyboard, Desktop):
    @tool
    def scroll(
        self,
        scroll_direction: Direction,
        scroll_amount: Amount = 3,
        coordinate: Point | None = None,
        text: str = "",
    ) -> list[Call]:
        return wheel(scroll_direction, scroll_amount * NOTCH, coordinate, chord(text))

    @tool
    def cursor_position(self) -> list[Call]:
        return own("cursor_position")


_TOOLSETS: Mapping[str, type[Actions]] = {"computer": _Computer, "browser": Browser}


class Anthropic(Format):
    example = (
        '<tool_call>{"name": "computer", "arguments": {"action": "left_click", "coordinate": [X, Y]}}'
        "</tool_call>"
    )
    _tool = "computer"
    _ends_with_text = True

    def instructions(self, screen: Screen) -> str:
        return (
            f"Work the mouse and keyboard with the computer tool. {schemas.describe_screen(screen)} "
            f"{schemas.NO_BROWSER_BAR} Every result comes with a new screenshot. "
            "A reply with no tool call ends the task, and its text is your answer."
        )

    def tools(self, screen: Screen) -> list[Schema]:
        computer = schemas.function(
            "computer",
            f"Work a web page with the mouse and keyboard. {schemas.describe_screen(screen)}",
            ["action"],
            action=choice(_Computer.known(), "What to do. type adds text at the caret."),
            coordinate=schemas.point(screen, "[x, y]: where to click, move, scroll, or end a drag."),
            start_coordinate=schemas.point(screen, "[x, y]: where left_click_drag starts."),
            text=field(
                "string",
                "For type, the text. For key and hold_key, keys such as Return or ctrl+a. "
                "For a click, drag or scroll, keys to hold meanwhile.",
            ),
            repeat=field("integer", "For key: how many times."),
            scroll_direction=choice(typing.get_args(Direction), "For scroll: the side to see more of."),
            scroll_amount=field("integer", f"For scroll: wheel clicks, of {NOTCH} pixels each."),
            duration=field("number", "For wait and hold_key: seconds."),
        )
        return schemas.with_browser_bar(computer)

    def _translate(self, call: Call, screen: Screen) -> list[Call] | None:
        if call.name in _TOOLSETS:
            return _TOOLSETS[call.name](screen).translate_named(call.arguments)
        toolset = _toolset_of(call.name, call.arguments)
        return toolset(screen).translate(call.name, call.arguments) if toolset else None


def _toolset_of(name: str, arguments: Mapping[str, Any]) -> type[Actions] | None:
    """Whose member a call is. A chat endpoint passes on the member's name without the toolset's."""
    is_browser = name not in _Computer.known() or arguments.keys() & {"target", "tab_id"}
    toolset = Browser if is_browser else _Computer
    if name not in toolset.known():
        return None
    # Some members share a name with one of the env's tools, but never an argument.
    is_member = name not in ENV_TOOLS or arguments.keys() & {*toolset.known()[name].argument_names, "tab_id"}
    return toolset if is_member else None
