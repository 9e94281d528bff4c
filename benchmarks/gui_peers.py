"""BrowserGym's and miniwob's side of gui.py. It runs in an environment of their own."""

import logging
import os
import sys
import time
from pathlib import Path

import browsergym.miniwob  # noqa: F401
import gymnasium as gym
import miniwob
import numpy as np
from browsergym.core.action.highlevel import HighLevelActionSet
from miniwob.action import ActionTypes
from peer import serve
from playwright.sync_api import BrowserType

logging.disable(logging.WARNING)
BROWSER, DRIVER = sys.argv[1:]
os.environ |= {
    "MINIWOB_URL": (Path(miniwob.__file__).parent / "html/miniwob").as_uri() + "/",
    "MINIWOB_CHROME_BINARY": BROWSER,
    "MINIWOB_CHROMEDRIVER": DRIVER,
}
# The launch of BrowserGym's chat window takes no options.
launch = BrowserType.launch
BrowserType.launch = lambda self, **options: launch(self, **options | {"executable_path": BROWSER})
envs = {}


def make(peer, page):
    if peer == "miniwob":
        return gym.make(f"miniwob/{page}-v1", disable_env_checker=True)
    actions = HighLevelActionSet("coord").to_python_code
    fastest = {"slow_mo": 0, "pre_observation_delay": 0}
    return gym.make(f"browsergym/miniwob.{page}", action_mapping=actions, disable_env_checker=True, **fastest)


def episode(peer, page, seed, point, steps):
    """The seconds of a reset, then of each click."""
    for other in [key for key in envs if key[1] != page]:
        envs.pop(other).close()
    env = envs[peer, page] = envs.get((peer, page)) or make(peer, page)
    times = [time.perf_counter()]
    env.reset(seed=seed)
    times.append(time.perf_counter())
    action = (
        env.unwrapped.create_action(ActionTypes.CLICK_COORDS, coords=np.array(point, np.float32))
        if peer == "miniwob"
        else f"mouse_click({point[0]}, {point[1]})"
    )
    for _ in range(steps):
        obs, _, terminated, _, _ = env.step(action)
        times.append(time.perf_counter())
        assert not terminated and not obs.get("last_action_error")
    return np.diff(times).tolist()


serve({"episode": episode})
for env in envs.values():
    env.close()
