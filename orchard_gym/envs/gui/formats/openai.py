"""OpenAI's computer use: `computer_call` items, and the same actions through a function."""

from typing import Annotated, Any, Literal

import pydantic

from orchard_gym.core.calls import Call
from orchard_gym.core.json_calls import as_list
from orchard_gym.core.tools import BadCall, tool
from orchard_gym.envs.gui.formats import schemas
from orchard_gym.envs.gui.formats.actions import Actions, Amount, Number, Point, click, hotkey, own
from orchard_gym.envs.gui.formats.format import Format
from orchard_gym.envs.gui.formats.replies import COMPUTER_CALL
from orchard_gym.envs.gui.formats.schemas import Schema, choice, field
from orchard_gym.envs.gui.formats.screen import Screen

_NAMES = (COMPUTER_CALL, "computer", "computer_use", "computer_use_preview")


class _Spot(pydantic.BaseModel):
    x: Number
    y: Number


class _Actions(Actions):
    @tool
    def click(
        self,
        x: Number,
        y: Number,
        button: Literal["left", "right", "wheel", "middle", "back", "forward"] = "left",
        keys: list[str] | None = None,
    ) -> list[Call]:
        return click((x, y), "middle" if button == "wheel" else button, keys=keys)

    @tool
    def double_click(
        self, x: Number, y: Number, button: Literal["left"] = "left", keys: list[str] | None = None
    ) -> list[Call]:
        return click((x, y), clicks=2, keys=keys)

    @tool
    def move(self, x: Number, y: Number) -> list[Call]:
        return own("hover", point_2d=(x, y))

    @tool
    def drag(
        self,
        path: Annotated[list[_Spot | Point], pydantic.Field(min_length=2)],
        keys: list[str] | None = None,
    ) -> list[Call]:
        points = [(spot.x, spot.y) if isinstance(spot, _Spot) else spot for spot in path]
        return own("mouse_drag", path=points, keys=keys)

    @tool
    def scroll(
        self, x: Number, y: Number, scroll_x: Number = 0, scroll_y: Number = 0, keys: list[str] | None = None
    ) -> list[Call]:
        across, down = self.screen.size  # distances are in the same units as points
        return own(
            "mouse_wheel",
            right=scroll_x * self.screen.width / across,
            down=scroll_y * self.screen.height / down,
            point_2d=(x, y),
            keys=keys,
        )

    @tool
    def keypress(self, keys: list[str]) -> list[Call]:
        return hotkey(keys)

    @tool
    def type(self, text: str) -> list[Call]:
        return own("type_text", text=text)

    @tool
    def wait(self, ms: Amount = 1000) -> list[Call]:
        return own("wait", seconds=ms / 1000)

    @tool
    def screenshot(self) -> list[Call]:
        return own("screenshot")


class OpenAI(Format):
    example = (
        '<tool_call>{"name": "computer", "arguments": {"type": "click", "button": "left", "x": X, "y": Y}}'
        "</tool_call>"
    )
    _tool = "computer"
    _ends_with_text = True

    def instructions(self, screen: Screen) -> str:
        return (
            f"Work the mouse and keyboard with the computer tool. {schemas.describe_screen(screen)} "
            f"{schemas.NO_BROWSER_BAR} Every result comes with a new screenshot. "
            "A reply with no tool call ends the task and its text is your answer, "
            "so do not stop to ask for confirmation."
        )

    def tools(self, screen: Screen) -> list[Schema]:
        def spot() -> Schema:
            return {
                axis: field("integer", "Where to click, move or scroll.", minimum=0, maximum=size)
                for axis, size in zip("xy", screen.size, strict=True)
            }

        step = {"type": "object", "properties": spot(), "required": ["x", "y"]}
        computer = schemas.function(
            "computer",
            f"Work a web page with the mouse and keyboard. {schemas.describe_screen(screen)}",
            ["type"],
            type=choice(_Actions.known(), "What to do. Give only the fields that it needs."),
            **spot(),
            button=choice(["left", "right", "wheel", "back", "forward"], "For click."),
            path=field("array", "For drag: the points from start to end.", items=step, minItems=2),
            scroll_x=field("integer", "For scroll: the distance; positive is right."),
            scroll_y=field("integer", "For scroll: the distance; positive is down."),
            keys=schemas.key_names("For keypress, keys to press together; with the mouse, keys to hold."),
            text=field("string", "For type: what to add at the caret."),
        )
        return schemas.with_browser_bar(computer)

    def _translate(self, call: Call, screen: Screen) -> list[Call] | None:
        if call.name not in _NAMES:
            return None
        actions = _Actions(screen)
        return [
            own_call
            for action in _batch(call.arguments)
            for own_call in actions.translate_named(action, "type" if "type" in action else "action")
        ]


def _batch(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """A call's actions: under `actions`, under `action`, or the arguments themselves."""
    given = {key: value for key, value in arguments.items() if value not in (None, [])}
    batch = [given]
    if given.keys() in ({"actions"}, {"action"}) and not isinstance(given.get("action"), str):
        batch = as_list(*given.values())
    if not all(isinstance(action, dict) for action in batch):
        raise BadCall('Each action must be an object with a "type".')
    return batch
