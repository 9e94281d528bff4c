"""Key names, as models write them, and what a US keyboard sends for each."""

import re
import string
from typing import NamedTuple

from orchard_gym.core.errors import ToolError

MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}


class Key(NamedTuple):
    """Attributes:
    name: A character, or a name such as `Enter`.
    number: The legacy `keyCode`.
    """

    name: str
    code: str = ""
    number: int = 0
    needs_shift: bool = False

    @property
    def text(self) -> str:
        return "\r" if self.name == "Enter" else self.name if len(self.name) == 1 else ""


_NAMED = {
    **{"Backspace": 8, "Tab": 9, "Enter": 13, "Shift": 16, "Control": 17, "Alt": 18, "Pause": 19},
    **{"CapsLock": 20, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36},
    **{"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "PrintScreen": 44},
    **{"Insert": 45, "Delete": 46, "Meta": 91, "ContextMenu": 93},
    **{f"F{number}": 111 + number for number in range(1, 13)},
}
_SIGNS = {
    **{";:": ("Semicolon", 186), "=+": ("Equal", 187), ",<": ("Comma", 188), "-_": ("Minus", 189)},
    **{".>": ("Period", 190), "/?": ("Slash", 191), "`~": ("Backquote", 192), "[{": ("BracketLeft", 219)},
    **{"\\|": ("Backslash", 220), "]}": ("BracketRight", 221), "'\"": ("Quote", 222)},
    **{f"{digit}{sign}": (f"Digit{digit}", 48 + digit) for digit, sign in enumerate(")!@#$%^&*(")},
    **{letter.lower() + letter: (f"Key{letter}", ord(letter)) for letter in string.ascii_uppercase},
}
_KEYS = {
    " ": Key(" ", "Space", 32),
    **{name: Key(name, name + "Left" * (name in MODIFIERS), number) for name, number in _NAMED.items()},
    **{
        pair[shift]: Key(pair[shift], *where, bool(shift))
        for pair, where in _SIGNS.items()
        for shift in (0, 1)
    },
}
_SHIFTED = {pair[0]: pair[1] for pair in _SIGNS}
_ALIASES = {
    **{name.lower(): name for name in _NAMED},
    **{code.lower(): pair[0] for pair, (code, _) in _SIGNS.items()},
    **{side.lower(): f"Arrow{side}" for side in ("Left", "Up", "Right", "Down")},
    **{f"{side.lower()}arrow": f"Arrow{side}" for side in ("Left", "Up", "Right", "Down")},
    **dict.fromkeys(("ctrl", "controlormeta"), "Control"),
    **dict.fromkeys(("cmd", "command", "super", "win", "windows"), "Meta"),
    **{"option": "Alt", "return": "Enter", "esc": "Escape", "del": "Delete", "ins": "Insert"},
    **{"pgup": "PageUp", "prior": "PageUp", "pgdn": "PageDown", "next": "PageDown", "menu": "ContextMenu"},
    **{
        "space": " ",
        "spacebar": " ",
        "plus": "+",
        "add": "+",
        "subtract": "-",
        "grave": "`",
        "apostrophe": "'",
    },
    **{"\n": "Enter", "\r": "Enter", "\t": "Tab"},
}


def character_key(character: str) -> Key:
    return _KEYS.get(_ALIASES.get(character, character)) or Key(character)


def shifted(key: Key) -> Key:
    return _KEYS[_SHIFTED[key.name]] if key.name in _SHIFTED else key


def key_named(name: str) -> Key:
    if len(name) == 1 and (name.isprintable() or name in _ALIASES):
        return character_key(name)
    plain = re.sub(r"[\s_-]", "", name.lower())
    # Either side's modifier, and the number pad's keys, count as the plain ones.
    bare = re.sub(
        r"^(?:kp|numpad)(.+)|(shift|control|ctrl|alt|meta|super)(?:left|right|l|r)$", r"\1\2", plain
    )
    if found := _ALIASES.get(plain) or _ALIASES.get(bare) or (bare.isdecimal() and len(bare) == 1 and bare):
        return character_key(found)
    raise ToolError(
        f"There is no key {name[:50]!r}. Use a character, or a name such as Enter, Tab or ArrowDown."
    )


def chord(names: list[str]) -> list[Key]:
    """Keys that go down together, each of which may be written as `Control+a`."""
    parts = [
        part for name in names for part in (re.split(r"(?<=[^+])\+(?=.)", name) if len(name) > 1 else [name])
    ]
    keys = [key_named(part) for part in parts]
    if len(keys) == 1:
        return keys
    # `CTRL+A` means the key, not the capital letter.
    keys = [_KEYS[key.name.lower()] if key.code.startswith("Key") else key for key in keys]
    return sorted(dict.fromkeys(keys), key=lambda key: key.name not in MODIFIERS)
