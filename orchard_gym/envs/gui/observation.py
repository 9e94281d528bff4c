"""What the browser shows, as an image, as text and as `info["elements"]`."""

import functools
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from orchard_gym.core import png
from orchard_gym.envs.gui.browser.session import Sight
from orchard_gym.envs.gui.browser.view import Node, walk, whole_box
from orchard_gym.envs.gui.formats import Screen

_MARK_COLOURS = ("#c2185b", "#1565c0", "#2e7d32", "#6a1b9a", "#bf360c", "#00695c")


def elements_of(sight: Sight) -> list[dict[str, Any]]:
    return [
        {"id": node["id"], "role": node["role"], "name": node["name"], "box": whole_box(node)}
        for node, _ in walk(sight.view.nodes)
        if "id" in node
    ]


def image_of(sight: Sight, screen: Screen, *, marks: bool) -> NDArray[np.uint8]:
    pixels = png.decode(sight.png)
    if sight.cut:
        pixels[sight.cut[0] :] = sight.cut[1]
    if not marks and pixels.shape[:2] == (screen.height, screen.width):
        return pixels
    image = Image.fromarray(pixels).crop(
        (0, 0, screen.width, screen.height)
    )  # a script may resize its window
    if marks:
        _mark(image, elements_of(sight))
    return np.array(image)


def describe(sight: Sight, screen: Screen, listing: str | None) -> str:
    """Text from a page is quoted, so that it cannot pass for ours."""
    lines = ["Tabs:"]
    for index, (title, url) in enumerate(sight.tabs):
        lines.append(f"{index}{' (active)' * (index == sight.active)}: {_quote(title)} {url[:500]}")
    if sight.dialog:
        lines.append(f"The page shows a dialog ({sight.dialog[0]}): {_quote(sight.dialog[1])}")
    if listing == "elements":
        lines += ["Elements:", *(_line(node, screen) for node, _ in walk(sight.view.nodes) if "id" in node)]
    elif listing == "tree":
        lines += ["Screen:", *("  " * depth + _line(node, screen) for node, depth in _tree(sight.view.nodes))]
    return "\n".join(lines)


def _tree(nodes: list[Node], depth: int = 0, named: str = "") -> list[tuple[Node, int]]:
    """Without text that only repeats the name of what holds it."""
    rows = []
    for node in nodes:
        if node["role"] != "text" or node["name"] != named:
            rows += [(node, depth), *_tree(node.get("children", []), depth + 1, node["name"])]
    return rows


def _line(node: Node, screen: Screen) -> str:
    parts = [f"[{node['id']}]" if "id" in node else "", node["role"], node["name"] and _quote(node["name"])]
    if "id" in node:
        parts += [node["value"] and f"value={_quote(node['value'])}", *node["states"]]
        parts.append(f"at {[round(value) for value in screen.from_pixels(node['points'][0])]}")
    return " ".join(filter(None, parts))


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@functools.cache
def _font() -> Any:
    return ImageFont.load_default(12)


def _mark(image: Image.Image, elements: list[dict[str, Any]]) -> None:
    draw = ImageDraw.Draw(image)
    colours = [_MARK_COLOURS[element["id"] % len(_MARK_COLOURS)] for element in elements]
    for element, colour in zip(elements, colours, strict=True):
        x, y, width, height = element["box"]
        draw.rectangle((x, y, x + max(width - 1, 0), y + max(height - 1, 0)), outline=colour, width=2)
    for element, colour in zip(
        elements, colours, strict=True
    ):  # after all boxes, so that none crosses a number
        x, y, *_ = element["box"]
        label = str(element["id"])
        width, height = 7 * len(label) + 4, 14
        left, top = min(x, image.width - width), max(y - height + 4, 0)
        draw.rectangle((left, top, left + width - 1, top + height - 1), fill=colour)
        draw.text((left + 2, top), label, fill="white", font=_font())
