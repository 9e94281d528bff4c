"""Input whose effect is sure to show, so that a false claim of it can be found out."""

from typing import Any

from orchard_gym.envs.gui.browser.view import Node, View, walk
from orchard_gym.envs.gui.formats import Screen

# By role: the state in which a click may change nothing. A button's effect need not show at all.
_IDLE_WHEN = {
    **dict.fromkeys(("checkbox", "switch", "link"), "disabled"),
    **dict.fromkeys(("textbox", "searchbox"), "focused"),
    "radio": "checked",
    "tab": "selected",
}


def claim_for(name: str, arguments: dict[str, Any], view: View, screen: Screen) -> str | None:
    """What the call would answer, if it is such input. Raises `ToolError` for a point off the screen."""
    controls = [node for node, _ in walk(view.nodes) if "id" in node]
    if name in ("click", "mouse_click") and arguments.get("button", "left") == "left":
        node = _clicked(arguments, controls, screen) if arguments.get("clicks", 1) == 1 else None
        if node and node["role"] in _IDLE_WHEN:
            return None if {"disabled", _IDLE_WHEN[node["role"]]} & {*node["states"]} else "Clicked."
    elif text := arguments.get("message") or arguments.get("text"):
        fields = [node for node in controls if _IDLE_WHEN.get(node["role"]) == "focused"]
        # By length, since a password shows no more.
        if any("focused" in node["states"] and len(node["value"]) != len(text) for node in fields):
            return "Wrote." if name == "write" else "Typed."
    return None


def _clicked(arguments: dict[str, Any], controls: list[Node], screen: Screen) -> Node | None:
    point, element = arguments.get("point_2d"), arguments.get("element")
    if (point is None) == (element is None):
        return None
    if point is None:
        hit = [node for node in controls if node["id"] == element]
    else:
        x, y = screen.to_pixels(point)
        hit = [n for n in controls if n["box"][0] <= x < n["box"][2] and n["box"][1] <= y < n["box"][3]]
    return hit[-1] if hit else None
