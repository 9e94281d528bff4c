"""One episode of an exercise: it serves the pages, stores what they commit, and scores that."""

import json
from collections.abc import Mapping

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.answers import flaw_in
from orchard_gym.envs.gui.browser.web import HTML, Request, Response
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.starter.family import Exercise, View
from orchard_gym.envs.gui.starter.fields import Refused
from orchard_gym.envs.gui.starter.look import Look
from orchard_gym.envs.gui.starter.pages import render_page, render_panel
from orchard_gym.envs.gui.steps import Page, Script

_HEADERS = (("Content-Type", HTML), ("Cache-Control", "no-store"))  # going back must show today's state


class Application(Scene):
    def __init__(self, exercise: Exercise, look: Look) -> None:
        self.url = look.url
        self._exercise = exercise
        self._look = look
        self._fields = {field.key: field for field in exercise.fields}
        self._state = {field.key: field.value for field in exercise.fields}
        self._home = exercise.view.title
        self._views = {
            **{f"/{name.lower()}": self._blank(name, "Nothing new here.") for name in look.sections},
            "/help": self._blank("Help", "No help articles were found."),
            "/": exercise.view,
            **exercise.more_views,
        }

    def _blank(self, title: str, message: str) -> View:
        return View("blank", title, message, {"home": self._home})

    def respond(self, request: Request) -> Response:
        view = self._views.get(request.path)
        if view and request.method == "POST":
            try:
                self._commit(request.form)
            except Refused as refusal:
                return Response.json({"error": str(refusal)})
            return Response.json({"panel": render_panel(view, self._state, request.query)})
        shown = view or self._blank("Page not found", "There is nothing at this address.")
        panel = render_panel(shown, self._state, request.query)
        return Response(render_page(shown, panel, self._look, self._home), 200 if view else 404, _HEADERS)

    def _commit(self, form: Mapping[str, str]) -> None:
        """Stores all of the form or none."""
        if not form or form.keys() - self._fields.keys():
            raise Refused("There is nothing to save.")
        self._state |= {key: self._fields[key].accept(sent, self._state[key]) for key, sent in form.items()}

    def verify(self, page: Page, response: str) -> Verdict:
        exercise = self._exercise
        if exercise.answer is not None:
            flaw = flaw_in(response, exercise.answer, exercise.prompt)
            return Verdict(flaw is None, reason=flaw or f"the reply gives {exercise.answer}")
        missed = [
            f"{key} is {_quoted(self._state[key])}, not {_quoted(wanted)}"
            for key, wanted in exercise.goal.items()
            if self._state[key] != wanted
        ]
        disturbed = [
            f"{key} was changed from {_quoted(field.value)} to {_quoted(self._state[key])}"
            for key, field in self._fields.items()
            if key not in exercise.goal and self._state[key] != field.value
        ]
        return Verdict(
            not (missed or disturbed),
            progress=(len(exercise.goal) - len(missed)) / (len(exercise.goal) + len(disturbed)),
            reason="; ".join(missed + disturbed) or "the stored state is as asked",
        )

    def solution(self) -> Script:
        return self._exercise.solution

    def near_misses(self) -> Mapping[str, Script]:
        return self._exercise.near_misses

    def cheats(self) -> Mapping[str, Script]:
        return self._exercise.cheats


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)
