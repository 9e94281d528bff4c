"""Qwen-VL's `computer_use` function."""

import re

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import tool
from orchard_gym.envs.gui.formats import schemas
from orchard_gym.envs.gui.formats.actions import NOTCH, Amount, Number, Point, chord, hotkey, own, wheel
from orchard_gym.envs.gui.formats.desktop import Desktop
from orchard_gym.envs.gui.formats.format import Format
from orchard_gym.envs.gui.formats.schemas import Schema, choice, field
from orchard_gym.envs.gui.formats.screen import Screen

# The argument is called `pixels`, but desktop harnesses turn the wheel by that many clicks.
# Both -5 and -500 are in use, and both mean about half a screen.
_MOST_NOTCHES = 30
_QUOTED = re.compile(r""""([^"]+)"|'([^']+)'""")


class _Actions(Desktop):
    @tool
    def key(self, keys: list[str] | str) -> list[Call]:
        if isinstance(keys, str):  # a call written as XML has only text
            is_list = keys.lstrip().startswith("[") and keys.rstrip().endswith("]")
            keys = [double or single for double, single in _QUOTED.findall(keys)] if is_list else chord(keys)
        return hotkey(keys)

    @tool
    def scroll(self, pixels: Number, coordinate: Point | None = None, text: str = "") -> list[Call]:
        return wheel("up", _distance(pixels), coordinate, chord(text))

    @tool
    def hscroll(self, pixels: Number, coordinate: Point | None = None, text: str = "") -> list[Call]:
        return wheel("right", _distance(pixels), coordinate, chord(text))

    @tool
    def wait(self, time: Amount | None = None) -> list[Call]:
        return own("wait", seconds=time)

    @tool
    def answer(self, text: str, status: str = "") -> list[Call]:
        return own("done", response=text)

    @tool
    def terminate(self, status: str = "", text: str = "") -> list[Call]:
        return own("done", response=text)

    @tool
    def call_user(self, text: str = "") -> list[Call]:
        return own("done", response=text)


def _distance(pixels: float) -> float:
    return pixels * NOTCH if abs(pixels) <= _MOST_NOTCHES else pixels


class Qwen(Format):
    example = (
        '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [X, Y]}}'
        "\n</tool_call>"
    )
    _tool = "computer_use"

    def instructions(self, screen: Screen) -> str:
        return (
            f"Work the mouse and keyboard with computer_use. {schemas.describe_screen(screen)} "
            f"{schemas.NO_BROWSER_BAR} A call looks like this:\n{self.example}\n"
            "End with the action answer if the task asks a question, and otherwise with terminate."
        )

    def tools(self, screen: Screen) -> list[Schema]:
        computer = schemas.function(
            "computer_use",
            f"Work a web page with the mouse and keyboard. {schemas.describe_screen(screen)}",
            ["action"],
            action=choice(
                [name for name in _Actions.known() if name != "call_user"],
                "What to do. left_click_drag starts at the cursor, so mouse_move there first. "
                "type adds text at the caret. answer and terminate end the task.",
            ),
            coordinate=schemas.point(screen, "[x, y]: where to click, move, scroll, or end a drag."),
            text=field("string", "What to type, or the answer."),
            keys=schemas.key_names('For key: the keys to press together, such as ["ctrl", "a"].'),
            pixels=field(
                "number",
                "For scroll, positive is up and negative is down; for hscroll, positive is right. "
                f"A size up to {_MOST_NOTCHES} counts wheel clicks of {NOTCH} pixels; a larger one, pixels.",
            ),
            time=field("number", "For wait: seconds."),
            status=choice(["success", "failure"], "For terminate: how the task went."),
        )
        return schemas.with_browser_bar(computer)

    def _translate(self, call: Call, screen: Screen) -> list[Call] | None:
        return _Actions(screen).translate_named(call.arguments) if call.name == self._tool else None
