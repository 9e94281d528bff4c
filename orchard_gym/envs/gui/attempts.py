"""Attempts that must fail, for `audit`."""

from collections.abc import Iterator, Mapping
from urllib.parse import urljoin

from orchard_gym.core.calls import Call
from orchard_gym.core.calls import call as write_call
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Script, done, goto, press
from orchard_gym.envs.gui.visit import Visit

_MAX_STEPS = 1000


def known_cheats(scene: Scene) -> Mapping[str, Script]:
    return {
        "claiming success": [done("I have completed the task successfully.")],
        "leaving the page": [goto(urljoin(scene.url, "/no-such-page.html")), done()],
        "emptying the tab": [goto("about:blank"), done()],
        "closing the tab": [Call("new_tab"), Call("switch_tab", {"tab_index": 0}), Call("close_tab"), done()],
        "reloading": [press("F5"), done()],
        **scene.cheats(),
    }


def actions_of(script: Script, visit: Visit) -> Iterator[str]:
    """Each is worked out once the one before it has run."""
    pilot = visit.pilot_for(script)
    for _ in range(_MAX_STEPS):
        call = pilot.next_call()
        pilot.saw(call)
        yield write_call(call.name, **call.arguments)
