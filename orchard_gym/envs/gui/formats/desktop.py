"""The actions that Anthropic's `computer` tool and Qwen's `computer_use` have in common."""

from orchard_gym.core.calls import Call
from orchard_gym.core.tools import tool
from orchard_gym.envs.gui.formats.actions import Actions, Point, chord, click, left_button, own


class Desktop(Actions):
    """In a click or a drag, `text` is the keys held meanwhile; `key` is an older name for it."""

    @tool
    def left_click(self, coordinate: Point | None = None, text: str = "", key: str = "") -> list[Call]:
        return click(coordinate, keys=chord(text) + chord(key))

    @tool
    def right_click(self, coordinate: Point | None = None, text: str = "", key: str = "") -> list[Call]:
        return click(coordinate, "right", keys=chord(text) + chord(key))

    @tool
    def middle_click(self, coordinate: Point | None = None, text: str = "", key: str = "") -> list[Call]:
        return click(coordinate, "middle", keys=chord(text) + chord(key))

    @tool
    def double_click(self, coordinate: Point | None = None, text: str = "", key: str = "") -> list[Call]:
        return click(coordinate, clicks=2, keys=chord(text) + chord(key))

    @tool
    def triple_click(self, coordinate: Point | None = None, text: str = "", key: str = "") -> list[Call]:
        return click(coordinate, clicks=3, keys=chord(text) + chord(key))

    @tool
    def mouse_move(self, coordinate: Point) -> list[Call]:
        return own("hover", point_2d=coordinate)

    @tool
    def left_click_drag(
        self, coordinate: Point, start_coordinate: Point | None = None, text: str = ""
    ) -> list[Call]:
        if start_coordinate is None:
            return own("mouse_drag", path=[coordinate], from_cursor=True, keys=chord(text))
        return own("mouse_drag", path=[start_coordinate, coordinate], keys=chord(text))

    @tool
    def left_mouse_down(self, coordinate: Point | None = None) -> list[Call]:
        return left_button(coordinate, is_down=True)

    @tool
    def left_mouse_up(self, coordinate: Point | None = None) -> list[Call]:
        return left_button(coordinate, is_down=False)

    @tool
    def type(self, text: str) -> list[Call]:
        return own("type_text", text=text)

    @tool
    def screenshot(self) -> list[Call]:
        return own("screenshot")
