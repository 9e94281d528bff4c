"""UI-TARS: `Thought: ...` and then `Action: click(start_box='(x,y)')`."""

import re
import typing
from collections.abc import Mapping
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.core.tools import BadCall, tool
from orchard_gym.envs.gui.formats import schemas
from orchard_gym.envs.gui.formats.action_lines import read_action_lines
from orchard_gym.envs.gui.formats.actions import (
    Actions,
    Direction,
    Point,
    click,
    hotkey,
    left_button,
    own,
    wheel,
)
from orchard_gym.envs.gui.formats.format import Format, check_points
from orchard_gym.envs.gui.formats.replies import ENV_TOOLS, Reply
from orchard_gym.envs.gui.formats.schemas import Schema, choice, field
from orchard_gym.envs.gui.formats.screen import Screen

_SCROLL = 500  # pixels; the model gives only a direction
_MOST_SCROLLED = 0.7  # of the viewport, so that nothing passes unseen in a small one
_WAIT = 5

_SYNONYMS = {
    "left_single": "click",
    "left_click": "click",
    "double_click": "left_double",
    "right_click": "right_single",
    "move_to": "hover",
    "select": "drag",
    "go_back": "navigate_back",
}
_POINTS = {
    **dict.fromkeys(("point", "start_point", "start_box"), "start_box"),
    **dict.fromkeys(("end_point", "end_box"), "end_box"),
}
_POINT_MARKUP = re.compile(r"</?(?:point|bbox)>|<\|box_(?:start|end)\|>|[()\[\],]")
_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]+)?")
_TWO_WORD_KEY = re.compile(r"\b(page|arrow) (?=(?:up|down|left|right)\b)", re.IGNORECASE)


class _Actions(Actions):
    def translate(self, name: object, arguments: Mapping[str, Any]) -> list[Call]:
        given: dict[str, Any] = {}
        for key, value in arguments.items():
            if _POINTS.get(key) in given:
                raise BadCall(f"{key} repeats a point that is already given.")
            given[_POINTS.get(key, key)] = _point(key, value) if key in _POINTS else value
        return super().translate(_SYNONYMS.get(str(name), name), given)

    @tool
    def click(self, start_box: Point) -> list[Call]:
        return click(start_box)

    @tool
    def left_double(self, start_box: Point) -> list[Call]:
        return click(start_box, clicks=2)

    @tool
    def right_single(self, start_box: Point) -> list[Call]:
        return click(start_box, "right")

    @tool
    def hover(self, start_box: Point) -> list[Call]:
        return own("hover", point_2d=start_box)

    @tool
    def drag(self, start_box: Point, end_box: Point) -> list[Call]:
        return own("mouse_drag", path=[start_box, end_box])

    @tool
    def mouse_down(self, start_box: Point | None = None) -> list[Call]:
        return left_button(start_box, is_down=True)

    @tool
    def mouse_up(self, start_box: Point | None = None) -> list[Call]:
        return left_button(start_box, is_down=False)

    @tool
    def scroll(self, direction: Direction, start_box: Point | None = None) -> list[Call]:
        side = self.screen.height if direction in ("up", "down") else self.screen.width
        return wheel(direction, min(_SCROLL, round(side * _MOST_SCROLLED)), start_box)

    @tool
    def hotkey(self, key: str) -> list[Call]:
        return hotkey(_TWO_WORD_KEY.sub(r"\1", key).replace(" + ", " ").split())

    @tool
    def type(self, content: str) -> list[Call]:
        return own("type_text", text=content)

    @tool
    def wait(self) -> list[Call]:
        return own("wait", seconds=_WAIT)

    @tool
    def navigate(self, content: str) -> list[Call]:
        return own("goto_url", url=content)

    @tool
    def navigate_back(self) -> list[Call]:
        return own("go_back")

    @tool
    def switch_tab(self, tab_index: int) -> list[Call]:
        return own("switch_tab", tab_index=tab_index)

    @tool
    def close_tab(self) -> list[Call]:
        return own("close_tab")

    @tool
    def finished(self, content: str = "") -> list[Call]:
        return own("done", response=content)

    @tool
    def call_user(self, content: str = "") -> list[Call]:
        return own("done", response=content)


def _point(name: str, value: object) -> list[float] | None:
    """A point in any of the models' notations, or the middle of a box."""
    words = _POINT_MARKUP.sub(" ", str(value)).split()
    if value is None or not words:
        return None
    if len(words) not in (2, 4) or not all(map(_NUMBER.fullmatch, words)):
        raise BadCall(f"{name} must be a point such as '(120,45)', not {str(value)[:100]!r}.")
    numbers = [float(word) for word in words]
    return [(numbers[0] + numbers[-2]) / 2, (numbers[1] + numbers[-1]) / 2]


class UITars(Format):
    example = "Thought: what you will do, and why\nAction: click(start_box='(X,Y)')"

    def instructions(self, screen: Screen) -> str:
        spot = "'<|box_start|>(x,y)<|box_end|>'"
        return (
            f"Reply in this form, and write nothing after the action:\n{self.example}\n\n"
            f"{schemas.describe_screen(screen)} The actions:\n"
            f"click(start_box={spot})\n"
            f"left_double(start_box={spot})\n"
            f"right_single(start_box={spot})\n"
            f"hover(start_box={spot})\n"
            f"drag(start_box={spot}, end_box={spot})\n"
            f"scroll(start_box={spot}, direction='down')  # or up, left, right: the side to see more of\n"
            "hotkey(key='ctrl a')  # one key, or several with spaces between\n"
            "type(content='text')  # adds at the caret; \\n presses Enter, and \\' is a quote\n"
            f"wait()  # {_WAIT} seconds\n"
            "navigate(content='address')\n"
            "navigate_back()\n"
            "switch_tab(tab_index=0)\n"
            "close_tab()\n"
            "finished(content='answer')  # ends the task"
        )

    def tools(self, screen: Screen) -> list[Schema]:
        """The same actions as functions, so that a model which is shown both sees one vocabulary."""

        def action(name: str, description: str, **properties: Schema) -> Schema:
            return schemas.function(name, description, properties, **properties)

        def spot() -> Schema:
            return schemas.point(screen, "[x, y]")

        return [
            action("click", "Click.", start_box=spot()),
            action("left_double", "Double-click.", start_box=spot()),
            action("right_single", "Right-click.", start_box=spot()),
            action("hover", "Move the mouse.", start_box=spot()),
            action("drag", "Drag from one point to another.", start_box=spot(), end_box=spot()),
            action(
                "scroll",
                "Turn the mouse wheel.",
                start_box=spot(),
                direction=choice(typing.get_args(Direction), "The side to see more of."),
            ),
            action("hotkey", "Press keys together.", key=field("string", "Such as 'ctrl a'.")),
            action("type", "Type at the caret.", content=field("string", "A line break presses Enter.")),
            action("wait", "Let a few seconds pass."),
            action("navigate", "Open an address in this tab.", content=field("string", "The address.")),
            action("navigate_back", "Go to the page before this one."),
            action("switch_tab", "Show another tab.", tab_index=field("integer", "The tab's number.")),
            action("close_tab", "Close this tab."),
            action("finished", "End the task.", content=field("string", "The answer, if one is asked for.")),
        ]

    def _calls_in_text(self, reply: Reply, screen: Screen) -> list[Call]:
        written, rest = read_action_lines(reply.text)
        if not written:
            reply.is_plain &= rest == reply.text
            reply.text = rest
            return super()._calls_in_text(reply, screen)
        reply.is_plain = False
        if written[0].problem:
            return written
        try:  # all or none, since each counts on the ones before it
            actions = _Actions(screen)
            calls = []
            for call in written:
                is_added = call.name in reply.added_tools and self._translate(call, screen) is None
                calls += [call] if is_added else actions.translate(call.name, call.arguments)
            check_points(calls, screen)
        except ToolError as error:
            return [Call(written[0].name, problem=str(error))]
        return calls

    def _translate(self, call: Call, screen: Screen) -> list[Call] | None:
        # A function that shares its name with one of the env's tools is told by how it gives a point.
        is_env_tool = call.name in ENV_TOOLS and not call.arguments.keys() & _POINTS
        if is_env_tool or _SYNONYMS.get(call.name, call.name) not in _Actions.known():
            return None
        return _Actions(screen).translate(call.name, call.arguments)
