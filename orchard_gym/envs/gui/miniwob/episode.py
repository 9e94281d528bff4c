"""One episode on one of the package's pages."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.browser.web import NOT_FOUND, Request, Response, file_response
from orchard_gym.envs.gui.miniwob.families import MOST_STEPS, SKILLS
from orchard_gym.envs.gui.miniwob.solutions import SOLVERS
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, Script, ScriptError

# An angle with no arms is scored as NaN. Any other page lacks these names, and throws.
_RAW_REWARD = "WOB_DONE_GLOBAL ? (Number.isFinite(WOB_RAW_REWARD_GLOBAL) ? WOB_RAW_REWARD_GLOBAL : -1) : null"
_ROUNDING = 1e-9  # some pages add up fractions


@functools.cache
def _script(name: str) -> str:
    return (Path(__file__).parent / f"{name}.js").read_text("utf-8")


class Episode(Scene):
    """The page is served once, so no reload, address or second tab leads to another problem or try."""

    def __init__(self, folder: Path, *, page: str, seed: int, mode: str, pass_mark: float) -> None:
        self.url = f"https://miniwob.test/miniwob/{page}.html"
        self._folder, self._seed, self._mode, self._pass_mark = folder, seed, mode, pass_mark
        self._solver = SOLVERS.get(page)
        self.runs_against_clock = SKILLS[page] == "timing"
        self._most_steps = MOST_STEPS[page]
        self._has_begun = False
        self._was_left = False
        self._raw_reward: float | None = None

    def respond(self, request: Request) -> Response:
        response = file_response(self._folder, request)
        is_page = "html" in dict(response.headers)["Content-Type"]
        return NOT_FOUND if self._has_begun and is_page else response

    def begin(self, page: Page) -> str:
        self._has_begun = True
        arguments = f"{self._seed}, {json.dumps(self._mode)}, {_script('repairs')}"
        return str(page.evaluate(f"({_script('start')})({arguments})"))

    def has_ended(self, page: Page) -> bool:
        if self._raw_reward is None and not self._was_left:
            try:
                self._raw_reward = page.evaluate(_RAW_REWARD)
            except ScriptError:
                self._was_left = True
        return self._raw_reward is not None or self._was_left

    def verify(self, page: Page, response: str) -> Verdict:
        if not self.has_ended(page):
            return Verdict(False, reason="The page had not ended.")
        if self._raw_reward is None:
            return Verdict(False, reason="The page was left before it ended.")
        return Verdict(
            self._raw_reward >= self._pass_mark - _ROUNDING,
            reason=f"The page gave {self._raw_reward:.4g}, and success takes {self._pass_mark:g}.",
        )

    def final_info(self, page: Page) -> dict[str, Any]:
        return {"raw_reward": float(self._raw_reward or 0)}

    def solution(self) -> Script | None:
        return self._solver.script(slips=False) if self._solver else None

    def most_steps(self) -> int:
        return self._most_steps

    def near_misses(self) -> Mapping[str, Script]:
        if self._solver is None or self._solver.slip is None:
            return {}
        return {self._solver.slip: self._solver.script(slips=True)}
