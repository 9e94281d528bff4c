"""Where on a screenshot an action points, whatever the format and the units that it was written in."""

import struct
from collections.abc import Callable
from typing import Any, TypeGuard

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError, ToolError
from orchard_gym.core.png import SIGNATURE
from orchard_gym.envs.gui.formats import FORMATS, Screen
from orchard_gym.traces.format import Seen


class Reader:
    def __init__(self, env: dict[str, Any], png: Callable[[str], bytes]) -> None:
        options = kwargs if isinstance(kwargs := env.get("kwargs"), dict) else {}
        self._png = png
        self._format = FORMATS.get(str(options.get("action_format")))
        self._coordinates = options.get("coordinates") or (
            self._format.coordinates if self._format else "pixels"
        )
        self._screen: Screen | None = None

    def _screen_of(self, seen: Seen) -> Screen | None:
        """An episode's screenshots are all of one size, which the first that can be read gives."""
        if self._screen is None and seen.image:
            try:
                png = self._png(seen.image)
                width, height = struct.unpack(">II", png[16:24])
                if png.startswith(SIGNATURE) and width and height:
                    self._screen = Screen(width, height, self._coordinates)
            except (InputError, OSError, struct.error):
                return None
        return self._screen

    def units(self, seen: Seen) -> dict[str, Any] | None:
        """The screen's width and height in pixels, and as the agent measures them."""
        screen = self._screen_of(seen)
        return screen and {"pixels": (screen.width, screen.height), "agent": screen.size}  # type: ignore[return-value]

    def calls_in(self, action: str | None, before: Seen) -> list[Call] | None:
        """Of an action in a model family's own format."""
        if self._format is None or action is None or (screen := self._screen_of(before)) is None:
            return None
        try:
            return self._format.read(action, screen)
        except ToolError:
            return None

    def marks(self, calls: list[Call], before: Seen) -> list[dict[str, Any]]:
        """For each call, in pixels: its `points`, the `boxes` that it names, and what it hits."""
        if (screen := self._screen_of(before)) is None:
            return []
        elements = before.info.get("elements")
        known = {
            each["id"]: each
            for each in (elements if isinstance(elements, list) else ())
            if isinstance(each, dict) and isinstance(each.get("id"), int) and _is_numbers(each.get("box"), 4)
        }
        return [_mark(call, screen, known) for call in calls]


def _mark(call: Call, screen: Screen, elements: dict[int, dict[str, Any]]) -> dict[str, Any]:
    points, boxes = [], []
    for name, value in sorted(call.arguments.items(), key=lambda entry: not entry[0].startswith("start")):
        if "element" in name and str(value).isdecimal() and (element := elements.get(int(str(value)[:18]))):
            boxes.append(box := element["box"])
            points.append((box[0] + box[2] / 2, box[1] + box[3] / 2))
        for point in value if name == "path" and isinstance(value, list) else [value]:
            if _is_numbers(point, 2) and 0 <= point[0] <= screen.size[0] and 0 <= point[1] <= screen.size[1]:
                points.append(screen.to_pixels(point))
    under = [each for each in elements.values() if points and _holds(each["box"], *points[0])]
    target = min(under, key=lambda each: each["box"][2] * each["box"][3], default={})
    return {"points": points, "boxes": boxes, "target": str(target.get("name") or "")}


def _holds(box: list[float], x: float, y: float) -> bool:
    return 0 <= x - box[0] < box[2] and 0 <= y - box[1] < box[3]


def _is_numbers(value: object, count: int) -> TypeGuard[list[float]]:
    is_listed = isinstance(value, list | tuple) and len(value) == count
    return is_listed and all(isinstance(each, int | float) for each in value)  # type: ignore[attr-defined]
