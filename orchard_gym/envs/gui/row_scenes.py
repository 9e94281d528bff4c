"""Scenes for a user's own tasks: scored by their `check`, or by a judge model."""

import collections
import json
from collections.abc import Sequence
from pathlib import Path

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.tasks import Task, Verdict
from orchard_gym.envs.gui.browser.origins import origin_of
from orchard_gym.envs.gui.browser.web import Request, Response, file_response
from orchard_gym.envs.gui.outages import outage_on
from orchard_gym.envs.gui.rows import Site
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, Script, ScriptError
from orchard_gym.models.judge import ScreenJudge

_OWN_ORIGIN = "https://task.test/"
_JUDGED_SCREENSHOTS = 5
_STATUS = 'performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0'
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

    def respond(self, request: Request) -> Response:
        if self._site.folder is None:
            return super().respond(request)
        return file_response(Path(self._site.folder), request)

    def begin(self, page: Page) -> None:
        if self._site.folder is None and (outage := outage_on(page, is_start=True)):
            raise Fault(f"{self.url} {outage}.", code="site_unavailable")

    def solution(self) -> Script | None:
        return self._solution

    def _failure(self, page: Page, reason: str) -> Verdict:
        """Only the task's own site can excuse a failure: the agent could go looking for a broken one."""
        is_own = self._site.folder is None and _same_site(page.url, self.url)
        if is_own and (outage := outage_on(page, is_start=False, start_url=self.url)):
            raise Fault(f"{self.url} {outage}.", code="site_unavailable")
        return Verdict(False, reason=reason)


class CheckedScene(_RowScene):
    def begin(self, page: Page) -> None:
        super().begin(page)
        self._expression(page)

    def _expression(self, page: Page) -> str:
        """The check, compiled but not run. Statements count for their last value."""
        check = self._site.check
        try:
            page.evaluate(f"async () => ({check}\n); 0")
            return f"({check}\n)"
        except ScriptError:
            try:
                page.evaluate(f"if (false) {{ {check}\n}}")
            except ScriptError as error:
                if "SyntaxError" not in str(error):
                    raise
                raise InputError(f"The check of task {self._task.id} is not JavaScript: {error}") from None
        return f"eval({json.dumps(check)})"

    def verify(self, page: Page, response: str) -> Verdict:
        try:
            # On a blank or an error page, a check that something is gone would hold.
            if not page.url.startswith("http") or not 200 <= page.evaluate(_STATUS) < 400:
                return self._failure(page, f"The first tab shows none of the task's pages, but {page.url}.")
            if page.resolve(_HOLDS.format(check=self._expression(page), response=json.dumps(response))):
                return Verdict(True, reason="The check holds.")
        except ScriptError as error:  # the agent can cause this, as by leaving the page
            return self._failure(page, f"The check could not be run: {error}")
        return self._failure(page, "The check does not hold.")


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
        given = {name: value for name, value in call.arguments.items() if value is not None}
        self._actions.append(f"{call.name} {json.dumps(given, ensure_ascii=False)[:300]}")

    def watch(self, png: bytes) -> None:
        if not self._screenshots or self._screenshots[-1] != png:
            self._screenshots.append(png)

    def verify(self, page: Page, response: str) -> Verdict:
        is_done, reason = self._judge(self._task.prompt, self._actions, self._screenshots, response)
        return Verdict(True, reason=reason) if is_done else self._failure(page, reason)


def _same_site(url: str, start: str) -> bool:
    try:
        host, own = (
            f"{name.removeprefix('www.')}:{'' if port in (80, 443) else port}"
            for _, name, port in map(origin_of, (url, start))
        )
    except ValueError:
        return False
    return host == own or host.endswith(f".{own}")
