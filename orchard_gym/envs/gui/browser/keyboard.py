"""Real key events, and the context's own clipboard."""

import contextlib
from collections.abc import Iterator, Sequence

from orchard_gym.envs.gui.browser.keys import MODIFIERS, Key, character_key, shifted
from orchard_gym.envs.gui.browser.tab import Tab

_KEY_BY_KEY = 300  # characters; of longer text, all but the last arrives at once
# Named outright, so that Control and Meta both work on every system.
_COMMANDS = {"a": "selectAll", "c": "copy", "v": "paste", "x": "cut", "y": "redo", "z": "undo", "Z": "redo"}


class Keyboard:
    def __init__(self) -> None:
        self.held: list[Key] = []
        self.clipboard = ""

    @property
    def modifiers(self) -> int:
        return sum({MODIFIERS.get(key.name, 0) for key in self.held})

    def press(self, tab: Tab, keys: Sequence[Key]) -> None:
        with self.holding(tab, keys):
            pass

    @contextlib.contextmanager
    def holding(self, tab: Tab, keys: Sequence[Key]) -> Iterator[None]:
        before = len(self.held)
        try:
            for key in keys:
                self.held.append(key)
                self._send(tab, key, is_down=True)
            yield
            while len(self.held) > before:
                self._send(tab, self.held.pop(), is_down=False)
        finally:
            del self.held[before:]

    def type(self, tab: Tab, line: str) -> None:
        if tab.cover:
            return
        if len(line) > _KEY_BY_KEY:
            tab.call("Input.insertText", text=line[:-1])
            line = line[-1]
        for character in line:
            if character.isprintable():
                self.press(tab, [character_key(character)])
            else:
                tab.call("Input.insertText", text=character)

    def _send(self, tab: Tab, key: Key, *, is_down: bool) -> None:
        if tab.cover:
            tab.cover.on_key(key.name)
            return
        modifiers = self.modifiers
        key = shifted(key) if modifiers & MODIFIERS["Shift"] else key
        is_shortcut = modifiers & (MODIFIERS["Control"] | MODIFIERS["Meta"])
        command = _COMMANDS.get(key.name) if is_down and is_shortcut else None
        text = key.text if is_down and not modifiers & ~MODIFIERS["Shift"] else ""
        if is_down and (command == "paste" or key.name in ("V", "Insert")) and modifiers:
            self._exchange_clipboard(tab)
        tab.call(
            "Input.dispatchKeyEvent",
            type="keyDown" if text else "rawKeyDown" if is_down else "keyUp",
            key=key.name,
            code=key.code,
            windowsVirtualKeyCode=key.number,
            text=text,
            modifiers=modifiers | MODIFIERS["Shift"] * key.needs_shift,
            commands=[command] if command else [],
        )
        if command in ("copy", "cut"):
            self._exchange_clipboard(tab)

    def _exchange_clipboard(self, tab: Tab) -> None:
        self.clipboard = tab.top.ask_innermost("exchangeClipboard", text=self.clipboard)["text"]
