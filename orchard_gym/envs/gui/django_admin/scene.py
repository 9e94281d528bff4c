"""One episode in the bookshop's admin."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.answers import flaw_in
from orchard_gym.envs.gui.browser.web import Request, Response, file_response
from orchard_gym.envs.gui.django_admin.family import Job
from orchard_gym.envs.gui.django_admin.scoring import judge
from orchard_gym.envs.gui.django_admin.shop import NOW, Records
from orchard_gym.envs.gui.django_admin.worker import Site
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, Script

_STATIC = "https://bookshop.test/static/"
_CACHED = ("Cache-Control", "max-age=31536000, immutable")  # each page needs some twenty files


class AdminScene(Scene):
    url = "https://bookshop.test/admin/"
    start_time = NOW.timestamp()

    def __init__(self, records: Records, job: Job, static_folder: Path) -> None:
        self.site = Site(records, self.start_time)
        self._job = job
        self._static_folder = static_folder

    def respond(self, request: Request) -> Response:
        if not request.url.startswith(_STATIC):
            return self.site.respond(request)
        inner = replace(request, url=request.url.replace("/static/", "/", 1))
        response = file_response(self._static_folder, inner)
        return replace(response, headers=(*response.headers, _CACHED)) if response.status == 200 else response

    def verify(self, page: Page, response: str) -> Verdict:
        job = self._job
        verdict = judge(*self.site.read(), job.changes)
        if job.answer is None or not verdict.success:
            return verdict
        flaw = flaw_in(response, job.answer, job.prompt)
        return Verdict(flaw is None, reason=flaw or f"the reply gives {job.answer}")

    def solution(self) -> Script:
        return self._job.solution

    def near_misses(self) -> Mapping[str, Script]:
        return self._job.near_misses

    def cheats(self) -> Mapping[str, Script]:
        return self._job.cheats

    def close(self) -> None:
        self.site.close()
