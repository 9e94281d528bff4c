"""Scenes for a user's own tasks: scored by their `check`, or by a judge model."""

import collections
import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.tasks import Task, Verdict
from orchard_gym.envs.gui.browser.origins import BLANK, origin_of
from orchard_gym.envs.gui.browser.web import Request, Response, file_response
from orchard_gym.envs.gui.outages import Signs
from orchard_gym.envs.gui.rows import Site
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, Script, ScriptError
from orchard_gym.models.judge import ScreenJudge

_OWN_ORIGIN = "https://task.test/"
_JUDGED_SCREENSHOTS = 5
_COMPILES = "(() => {{ try {{ eval({code}) }} catch (thrown) {{ return String(thrown) }} }})()"
# A promise or a function is truthy whatever it would give.
_HOLDS = """(async ($response) => {{
  const $value = await {check};
  return !!(typeof $value === "function" ? await $value() : $value);
}})({response})"""


class _RowScene(Scene):
    def __init__(self, task: Task, site: Site, solution: Sequence[Call] | None) -> None:
        self.url = site.url if site.folder is None else _OWN_ORIGIN + site.url
        self.allow, self.is_live = site.allow, site.is_live
        self._task, self._site, self._solution = task, site, solution
        self._typed = ""

    def respond(self, request: Request) -> Response:
        if self._site.folder is None:
            return super().respond(request)
        is_start = request.path == Request("GET", self.url).path
        return file_response(
            Path(self._site.folder), replace(request, is_typed=request.is_typed and not is_start)
        )

    def begin(self, page: Page) -> None:
        self._must_be_up(page)

    def record(self, call: Call) -> None:
        for name in ("message", "text", "keys", "url"):
            self._typed += "".join(call.arguments.get(name) or ())

    def solution(self) -> Script | None:
        return self._solution

    def _must_be_up(self, page: Page) -> None:
        signs = Signs.of(page)
        if self.is_live and signs.shows_captcha(self._typed):
            raise Fault(f"{self.url} shows a captcha.", code="site_unavailable")
        if signs.status >= 400:
            raise Fault(f"{self.url} answers with HTTP {signs.status}.", code="site_unavailable")

    def _failure(self, reason: str) -> Verdict:
        """Only the task's own site can excuse one: the agent could go looking for a broken page."""
        window = self.browser.window
        if window.network.unreachable:
            raise Fault(f"{window.network.unreachable[:200]} could not be reached.", code="site_unavailable")
        if self._site.folder is None:
            shown = [Signs.of(tab) for tab in list(window.tabs) if _same_site(tab.url, self.url)]
            if self.is_live and any(signs.shows_captcha(self._typed) for signs in shown):
                raise Fault(f"{self.url} shows a captcha.", code="site_unavailable")
            if window.network.has_failed or any(signs.status == 403 for signs in shown):
                with self.browser.afresh(self.url) as start:
                    self._must_be_up(start)
        return Verdict(False, reason=reason)


class CheckedScene(_RowScene):
    def begin(self, page: Page) -> None:
        super().begin(page)
        self._expression(page)

    def verify(self, page: Page, response: str) -> Verdict:
        try:
            if not self._holds(page, response):
                return self._failure("The check does not hold.")
        except ScriptError as error:  # the agent can cause this, as by leaving the page
            return self._failure(f"The check could not be run: {error}")
        signs = Signs.of(page)
        is_page = signs.status < 400 and ("html" in signs.type or page.url == self.url)
        if not signs.status or (not is_page and self._holds_on_a_blank_page(response)):
            return self._failure(f"The first tab shows none of the task's pages, but {page.url[:200]}.")
        return Verdict(True, reason="The check holds.")

    def _holds(self, page: Page, response: str) -> bool:
        return bool(page.resolve(_HOLDS.format(check=self._expression(page), response=json.dumps(response))))

    def _holds_on_a_blank_page(self, response: str) -> bool:
        """As a check that something is gone does."""
        with self.browser.afresh(BLANK) as blank, contextlib.suppress(ScriptError):
            return self._holds(blank, response)
        return False

    def _expression(self, page: Page) -> str:
        """The check, compiled but not run. Statements count for their last value."""
        check = str(self._site.check)
        try:
            page.evaluate(f"async () => ({check}\n); 0")
            return f"({check}\n)"
        except ScriptError:
            problem = page.evaluate(_COMPILES.format(code=json.dumps(f"throw '';{check}")))
        if problem:
            raise InputError(f"The check of task {self._task.id} is not JavaScript: {problem}")
        return f"eval({json.dumps(check)})"


class JudgedScene(_RowScene):
    def __init__(
        self, task: Task, site: Site, solution: Sequence[Call] | None, judge: ScreenJudge | None
    ) -> None:
        super().__init__(task, site, solution)
        if judge is None:
            raise Fault(
                f"Task {task.id} has no check, so it needs a judge model: pass `judge`.", code="judge_missing"
            )
        self._judge = judge
        self._actions: list[str] = []
        self._screenshots: collections.deque[bytes] = collections.deque(maxlen=_JUDGED_SCREENSHOTS)

    def record(self, call: Call) -> None:
        super().record(call)
        given = {name: value for name, value in call.arguments.items() if value is not None}
        self._actions.append(f"{call.name} {json.dumps(given, ensure_ascii=False)[:300]}")

    def watch(self, png: bytes) -> None:
        if not self._screenshots or self._screenshots[-1] != png:
            self._screenshots.append(png)

    def verify(self, page: Page, response: str) -> Verdict:
        is_done, reason = self._judge(self._task.prompt, self._actions, self._screenshots, response)
        return Verdict(True, reason=reason) if is_done else self._failure(reason)


def _same_site(url: str, start: str) -> bool:
    try:
        host, own = (
            f"{name.removeprefix('www.')}:{'' if port in (80, 443) else port}"
            for _, name, port in map(origin_of, (url, start))
        )
    except ValueError:
        return False
    return host == own or host.endswith(f".{own}")
