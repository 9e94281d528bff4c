"""One episode on one of the package's pages."""

import functools
import json
from pathlib import Path
from typing import Any

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.browser.web import NOT_FOUND, Request, Response, file_response
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, ScriptError

_ENDING = "WOB_DONE_GLOBAL ? [Number(WOB_RAW_REWARD_GLOBAL)] : []"


@functools.cache
def _start_script() -> str:
    return (Path(__file__).parent / "start.js").read_text("utf-8")


class Episode(Scene):
    """The page is served once, so no reload, address or second tab leads to another problem."""

    def __init__(self, folder: Path, family: str, seed: int, mode: str) -> None:
        self.url = f"https://miniwob.test/miniwob/{family}.html"
        self._folder, self._seed, self._mode = folder, seed, mode
        self._has_begun = False
        self._is_lost = False
        self._raw_reward: float | None = None

    def respond(self, request: Request) -> Response:
        response = file_response(self._folder, request)
        is_page = "html" in dict(response.headers)["Content-Type"]
        return NOT_FOUND if self._has_begun and is_page else response

    def begin(self, page: Page) -> str:
        self._has_begun = True
        return str(page.evaluate(f"({_start_script()})({self._seed}, {json.dumps(self._mode)})"))

    def has_ended(self, page: Page) -> bool:
        if self._raw_reward is None and not self._is_lost:
            try:
                for reward in page.evaluate(_ENDING):
                    self._raw_reward = float(reward)
            except ScriptError:
                self._is_lost = True
        return self._raw_reward is not None or self._is_lost

    def verify(self, page: Page, response: str) -> Verdict:
        self.has_ended(page)
        if self._raw_reward is None:
            return Verdict(False, reason="The page was left." if self._is_lost else "The page has not ended.")
        return Verdict(self._raw_reward >= 1, reason=f"The page gave {self._raw_reward:.3g}.")

    def final_info(self, page: Page) -> dict[str, Any]:
        return {"raw_reward": self._raw_reward or 0.0}
