"""Real mouse events, HTML drag and drop among them."""

from orchard_gym.envs.gui.browser.keyboard import Keyboard
from orchard_gym.envs.gui.browser.tab import Tab

Point = tuple[float, float]

_BUTTONS = {"left": 1, "right": 2, "middle": 4}


class Mouse:
    def __init__(self, keyboard: Keyboard, position: Point) -> None:
        self.position = position
        self._keyboard = keyboard
        self._held: list[str] = []

    @property
    def is_pressed(self) -> bool:
        return bool(self._held)

    def move(self, tab: Tab, point: Point) -> None:
        self.position = point
        if tab.drag:
            self._drag(tab, "dragOver")
            return
        self._send(tab, "mouseMoved", self._held[0] if self._held else "none")
        if self._held:
            tab.evaluate("0")  # a drag that this move began is reported before the answer
            if tab.drag:
                self._drag(tab, "dragEnter")

    def down(self, tab: Tab, button: str, count: int = 1) -> None:
        if button not in self._held:
            self._held.append(button)
            self._send(tab, "mousePressed", button, count)

    def up(self, tab: Tab, button: str, count: int = 1) -> None:
        self._held = [held for held in self._held if held != button]
        if tab.drag:
            self._drag(tab, "dragOver")  # only a target that has had one takes the drop
            self._drag(tab, "drop")
            tab.drag = None
        else:
            self._send(tab, "mouseReleased", button, count)

    def let_go(self) -> None:
        """A dialog took the rest of a gesture."""
        self._held = []

    def wheel(self, tab: Tab, right: float, down: float) -> bool:
        """Whether anything moved. What a frame cannot scroll goes to the page around it."""
        if tab.cover:
            return False
        turn = {"right": right, "down": down, "keys": [key.name for key in self._keyboard.held]}
        frame, (x, y), outer = tab.top, self.position, []
        while "frame" in (answer := frame.ask("wheel", {"x": x, "y": y, **turn})):
            outer.append((frame, x, y))
            frame, x, y = frame.child(answer["frame"]), answer["x"], answer["y"]
        return answer["moved"] or any(
            frame.ask("wheel", {"x": x, "y": y, "isChained": True, **turn})["moved"]
            for frame, x, y in reversed(outer)
        )

    def _send(self, tab: Tab, kind: str, button: str, count: int = 0) -> None:
        if tab.cover:
            tab.cover.on_mouse(kind, button, self.position)
            return
        tab.call(
            "Input.dispatchMouseEvent",
            type=kind,
            button=button,
            buttons=sum(_BUTTONS[held] for held in self._held),
            clickCount=count,
            force=0.5 if self._held else 0,
            **self._where(),
        )

    def _drag(self, tab: Tab, kind: str) -> None:
        tab.call("Input.dispatchDragEvent", type=kind, data=tab.drag, **self._where())

    def _where(self) -> dict[str, float]:
        return {"x": self.position[0], "y": self.position[1], "modifiers": self._keyboard.modifiers}
