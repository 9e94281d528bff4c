"""Put text into whatever has the focus."""

import contextlib
import re
from datetime import datetime

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.gui.browser import pacing
from orchard_gym.envs.gui.browser.keys import chord
from orchard_gym.envs.gui.browser.mouse import Point
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.browser.window import Window

_DATES = ("%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d", "%m-%d-%Y", "%m%d%Y")
_TIMES = ("%H:%M", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p")
# By type of field: an example, what is read beside it, and how that is written.
_PICKED = {
    "date": ("2025-03-31", _DATES, "%Y-%m-%d"),
    "time": ("14:30", _TIMES, "%H:%M"),
    "datetime-local": (
        "2025-03-31T14:30",
        tuple(f"{date}{gap}{time}" for date in _DATES for gap in (" ", ", ") for time in _TIMES),
        "%Y-%m-%dT%H:%M",
    ),
    "month": ("2025-03", ("%m/%Y",), "%Y-%m"),
    "week": ("2025-W14", (), ""),
    "color": ("#1a73e8", (), ""),
}
_MAX_SETTLED_LINES = 20


def write(window: Window, text: str) -> str:
    tab = window.active
    field = tab.top.ask_innermost("focusedField")
    kind = field["kind"]
    if kind == "select":
        return select(tab, text, None)
    if kind in _PICKED:
        _enter(tab, kind, text.strip())
        if text.endswith("\n"):
            window.keyboard.press(tab, chord(["Enter"]))
    elif kind == "text":
        if not field["isEmpty"]:
            window.keyboard.press(tab, chord(["Control+a"]))
            window.keyboard.press(tab, chord(["Backspace"]))
        _type(window, text, "\n", may_leave=not field["hasLines"])
    elif kind == "read-only":
        raise ToolError("The focused field is read-only.")
    else:
        raise ToolError("No field has the focus. Click one first, or use press_keys.")
    return "Wrote."


def type_text(window: Window, text: str) -> None:
    """At the caret, with no clearing. A whole date goes into a date field as one."""
    field = window.active.top.ask_innermost("focusedField")
    if field["kind"] in _PICKED and text.strip():
        with contextlib.suppress(ToolError):
            _enter(window.active, field["kind"], text.strip())
            text = text[len(text.rstrip()) :]
    _type(window, text, "\n\t", may_leave=not field.get("hasLines"))


def select(tab: Tab, option: str, point: Point | None) -> str:
    x, y = point or (None, None)
    answer = tab.top.ask_innermost("selectOption", x=x, y=y, option=option)
    match answer.get("problem"):
        case "none":
            place = "there" if point else "in focus"
            raise ToolError(f"There is no drop-down list {place}. If it only looks like one, click it open.")
        case "disabled":
            raise ToolError("That list is disabled.")
        case "unknown":
            raise ToolError(f"There is no option {option[:200]!r}. The options are: {answer['labels'][:300]}")
    return f"{'Selected' if answer['isSelected'] else 'Unselected'} {answer['label']!r}."


def _type(window: Window, text: str, keys: str, *, may_leave: bool) -> None:
    parts = re.split(f"([{keys}])", text.replace("\r\n", "\n").replace("\r", "\n"))
    for number, part in enumerate(parts):
        if number % 2 == 0:
            window.keyboard.type(window.active, part)
            continue
        window.keyboard.press(window.active, chord([part]))
        if may_leave and part == "\n" and any(parts[number + 1 :]):
            if number > 2 * _MAX_SETTLED_LINES:
                raise ToolError(f"Stopped after {_MAX_SETTLED_LINES} lines, as the field takes only one.")
            pacing.settle(window)  # it may have opened another page


def _enter(tab: Tab, kind: str, text: str) -> None:
    example, readable, written = _PICKED[kind]
    for form in readable:
        with contextlib.suppress(ValueError):
            if (moment := datetime.strptime(text, form)).year >= 1000 and (
                len(text) == 8 or form != "%m%d%Y"
            ):
                text = moment.strftime(written)
                break
    if not tab.top.ask_innermost("enterValue", value=text)["isValid"]:
        raise ToolError(f"This field takes a value such as {example}.")
