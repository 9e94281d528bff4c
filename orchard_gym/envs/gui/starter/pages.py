"""Render a view from the stored state."""

import datetime
import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path

import jinja2
from markupsafe import Markup

from orchard_gym.envs.gui.starter.draw import long_date
from orchard_gym.envs.gui.starter.family import View
from orchard_gym.envs.gui.starter.listing import Listing
from orchard_gym.envs.gui.starter.look import Look

_FOLDER = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["Listing"] = Listing
_TEMPLATES.filters["long_date"] = lambda iso: long_date(datetime.date.fromisoformat(iso))


@functools.cache
def _joined(pattern: str) -> str:
    files = sorted(_FOLDER.glob(pattern), key=lambda file: file.name)
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


@functools.cache
def sources_digest() -> str:
    """Of every template, style and script."""
    sources = "".join(map(_joined, ("templates/*.html", "static/*.css", "static/*.js")))
    return hashlib.sha256(sources.encode()).hexdigest()


def render_panel(view: View, state: Mapping[str, str], query: Mapping[str, str]) -> str:
    return _TEMPLATES.get_template(f"{view.template}.html").render(view.content, state=state, query=query)


def render_page(view: View, panel: str, look: Look, home: str) -> str:
    """Styles and scripts are inline, so that a page is one request. `home` is the first page's title."""
    return _TEMPLATES.get_template("page.html").render(
        view=view,
        look=look,
        home=home,
        panel=Markup(panel),
        variables=Markup("".join(f"--{name}:{value};" for name, value in look.variables.items())),
        styles=Markup(_joined("static/*.css")),
        scripts=Markup(_joined("static/*.js")),
    )
