"""How a careful agent gets rid of what covers the page, going by what shows."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.browser.view import View, walk
from orchard_gym.envs.gui.formats import Screen
from orchard_gym.envs.gui.noise import wording
from orchard_gym.envs.gui.noise.covers import PATIENCE

# Best first. It agrees to nothing on the user's behalf.
_WAYS_OUT = (*wording.REFUSALS, *wording.REJECTIONS, wording.CLOSE, *wording.COOKIES.offers)


def next_call(view: View, screen: Screen) -> Call:
    points = {node["name"]: node["points"][0] for node, _ in walk(view.nodes) if node["role"] == "button"}
    for label in _WAYS_OUT:
        if label in points:
            return Call("click", {"point_2d": screen.from_pixels(points[label])})
    return Call("wait", {"seconds": PATIENCE})
