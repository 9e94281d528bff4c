"""Routes requests to the sections' functions, and renders what they give."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.gui.browser.web import HTML, Request, Response
from orchard_gym.envs.gui.office import display
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.pages import HOME, SECTIONS
from orchard_gym.envs.gui.office.visit import Missing, Saved, View, Visit

ORIGIN = "https://fernway.test"

_HEADERS = (("Content-Type", HTML), ("Cache-Control", "no-store"))
_NOT_FOUND = View("missing", "Page not found", {})
_TOOL_TALK = re.compile(r", with the id \w+| Look it up in the contacts\.| Write it as YYYY.*")


class _Flash(NamedTuple):
    """Shown once. `typed` is what a refused form held, so that none of it is lost."""

    text: str = ""
    is_error: bool = False
    typed: Mapping[str, str] = {}


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(display.FILTERS)
    return templates


class Site:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._sections = {each.slug: each for each in SECTIONS if desk.has(each.app)}
        self._flash = _Flash()

    def respond(self, request: Request) -> Response:
        slug, *rest = request.path.strip("/").split("/")
        section, is_post = self._sections.get(slug, HOME), request.method == "POST"
        path = "/" + quote(request.path.strip("/"), errors="replace")
        visit = Visit(self._desk, section, path, request.query, request.form if is_post else {})
        try:
            if slug != section.slug:
                raise Missing
            outcome = _route(visit, "POST" if is_post else "GET", rest)
        except Missing:
            if not is_post:
                return self._render(visit, _NOT_FOUND, 404)
            self._flash = _Flash("That no longer exists, so nothing was changed.", is_error=True)
            return Response.redirect(f"/{section.slug}")
        except ToolError as error:
            self._flash = _Flash(_TOOL_TALK.sub("", str(error)), True, visit.form)
            return Response.redirect(visit.here)
        if isinstance(outcome, Saved):
            self._flash = _Flash(outcome.notice)
            return Response.redirect(outcome.location)
        return self._render(visit, outcome, 200)

    def _render(self, visit: Visit, view: View, status: int) -> Response:
        flash, self._flash = self._flash, _Flash()
        shared: dict[str, Any] = {"visit": visit, "now": self._desk.now, "title": view.title, "flash": flash}
        page = _templates().get_template(f"{view.template}.html")
        html = page.render(shared, sections=self._sections.values(), **view.values)
        return Response(html.encode(errors="replace"), status, _HEADERS)


def _route(visit: Visit, method: str, parts: list[str]) -> View | Saved:
    routes = visit.section.routes
    if "*" not in parts and (handler := routes.get((method, "/".join(parts)))):
        return handler(visit)
    for place, key in enumerate(parts[:2]):
        pattern = [*parts[:place], "*", *parts[place + 1 :]]
        if pattern.count("*") == 1 and (handler := routes.get((method, "/".join(pattern)))):
            return handler(visit, key)
    raise Missing
