"""What a tab shows: its nodes from every frame, in the viewport's pixels."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.envs.gui.browser.mouse import Point
from orchard_gym.envs.gui.browser.tab import MAX_FRAME_DEPTH, Frame, Tab
from orchard_gym.envs.gui.steps import ScriptError

# From page/elements.js: `role`, `name` and perhaps `id`, `value`, `states`, `box`, `points`, `children`.
Node = dict[str, Any]
_Route = tuple[tuple[Frame, int], ...]  # the frames around one, each with its number for the next

_ALL_POINTS = 9

_log = logging.getLogger("orchard_gym")


def walk(nodes: list[Node], depth: int = 0) -> Iterator[tuple[Node, int]]:
    for node in nodes:
        yield node, depth
        yield from walk(node.get("children", []), depth + 1)


def whole_box(node: Node) -> list[int]:
    """`[x, y, width, height]`."""
    left, top, right, bottom = (math.floor(edge + 0.5) for edge in node["box"])
    return [left, top, right - left, bottom - top]


@dataclass
class View:
    """Attributes:
    copied: Text that a page has put on the clipboard.
    is_covered: Whether a pop-up, a banner or a loading screen shows in place of the page.
    """

    nodes: list[Node] = field(default_factory=list)
    title: str = ""
    copied: str | None = None
    is_covered: bool = False
    _homes: dict[int, tuple[Frame, _Route]] = field(default_factory=dict)

    @classmethod
    def of(cls, tab: Tab, *, with_tree: bool) -> "View":
        view = cls()
        tab.release_frames()
        view.nodes = view._read(tab.top, (), with_tree)
        return view

    def point_of(self, tab: Tab, element: int) -> Point | None:
        """Where an element of this view can be clicked now. Raises a `KeyError` if it is not one."""
        frame, route = self._homes[element]
        if frame.tab is not tab:
            return None
        try:
            points = frame.ask("pointsOf", element)
            for outer, number in reversed(route):
                points = outer.ask("throughFrame", number, [{"box": [], "points": points}])[0]["points"]
        except ScriptError:
            return None
        return (points[0][0], points[0][1]) if points else None

    def _read(self, frame: Frame, route: _Route, with_tree: bool) -> list[Node]:
        # Inside a frame, the page around it may cover some of an element's points.
        options = {"nextId": frame.tab.next_id, "withTree": with_tree, "howMany": _ALL_POINTS if route else 1}
        try:
            seen = frame.ask("look", options)
        except ScriptError as error:
            _log.info("The elements of a frame of %s cannot be read: %s", frame.tab.url, error)
            return []
        frame.tab.next_id = seen["nextId"]
        self.title = self.title if route else seen["title"]
        self.is_covered |= seen["isCovered"]
        self.copied = self.copied if seen["clipboard"] is None else seen["clipboard"]
        for node, _ in list(walk(seen["nodes"])):
            if "id" in node:
                self._homes[node["id"]] = frame, route
            elif "frame" in node and len(route) < MAX_FRAME_DEPTH:
                node["children"] = self._read_inner(frame, node, route, with_tree)
        return seen["nodes"]  # type: ignore[no-any-return]

    def _read_inner(self, frame: Frame, holder: Node, route: _Route, with_tree: bool) -> list[Node]:
        number = holder["frame"]
        try:
            nodes = self._read(frame.child(number), (*route, (frame, number)), with_tree)
            placed = [node for node, _ in walk(nodes) if "box" in node]
            moved = frame.ask(
                "throughFrame", number, [{key: node[key] for key in ("box", "points")} for node in placed]
            )
        except ScriptError:
            return []
        for node, part in zip(placed, moved, strict=True):
            box = part["box"]
            node["box"] = [*map(max, box[:2], holder["box"][:2]), *map(min, box[2:], holder["box"][2:])]
            node["points"] = part["points"]
        return _uncovered(nodes)


def _uncovered(nodes: list[Node]) -> list[Node]:
    kept = []
    for node in nodes:
        children = node["children"] = _uncovered(node.get("children", []))
        kept += [node] if node.get("points", children) else children
    return kept
