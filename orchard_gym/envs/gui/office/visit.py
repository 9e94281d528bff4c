"""One request as a page's function sees it, and what such a function gives back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.verifier.mentions import fold
from orchard_gym.envs.gui.office.desk import Desk

T = TypeVar("T")
Handler = Callable[..., "View | Saved"]
H = TypeVar("H", bound=Handler)

_LOCAL = re.compile(r"/(?!/)[\w\-./?=&%+~]{0,8000}", re.ASCII)
_TERM = re.compile(r'"([^"]+)"|([^\s"]+)')


class Missing(Exception):
    """The address names nothing that exists."""


class View(NamedTuple):
    template: str
    title: str
    values: Mapping[str, Any]


class Saved(NamedTuple):
    """Where to go after a form, and what to say there."""

    location: str
    notice: str = ""


@dataclass
class Section:
    """One app's part of the site. A `*` in a route stands for an id, which its function is given.

    Attributes:
        slug: The first part of its paths, and its icon.
        search: What its search box looks through.
    """

    slug: str
    app: str
    label: str
    search: str
    routes: dict[tuple[str, str], Handler] = field(default_factory=dict)

    def get(self, route: str) -> Callable[[H], H]:
        return self._adding("GET", route)

    def post(self, route: str) -> Callable[[H], H]:
        return self._adding("POST", route)

    def _adding(self, method: str, route: str) -> Callable[[H], H]:
        def add(handler: H) -> H:
            self.routes[method, route] = handler
            return handler

        return add


class Paged(NamedTuple, Generic[T]):
    rows: Sequence[T]
    number: int
    first: int
    last: int
    total: int


@dataclass(frozen=True)
class Visit:
    desk: Desk
    section: Section
    path: str
    query: Mapping[str, str]
    form: Mapping[str, str]

    @property
    def q(self) -> str:
        return self.query.get("q", "").strip()

    @property
    def here(self) -> str:
        """The page that the form was on."""
        return self.local("here", f"/{self.section.slug}")

    def local(self, name: str, default: str) -> str:
        return given if _LOCAL.fullmatch(given := self.form.get(name, "")) else default

    def link(self, path: str | None = None, **changes: object) -> str:
        """An address that keeps this one's search, folder and page, but for the changes."""
        query = urlencode({name: value for name, value in {**self.query, **changes}.items() if value})
        return (path or self.path) + (f"?{query}" if query else "")

    def text(self, name: str) -> str:
        return _lines(self.form.get(name, "")).strip()

    def names(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,;\n]", self.text(name))))))

    def changed(self, shown: Mapping[str, str]) -> dict[str, str]:
        """The fields that differ from what the form showed, beyond what a browser does to any text."""
        return {
            name: self.text(name)
            for name, old in shown.items()
            if name in self.form and self.text(name) not in _as_submitted(old)
        }

    def call(self, function: str, /, **arguments: Any) -> Any:
        return self.desk.call(f"{self.section.app}__{function}", **arguments)

    @property
    def state(self) -> Record:
        return self.desk.state(self.section.app)

    def record(self, table: str, key: str) -> Record:
        if key not in self.state[table]:
            raise Missing
        return self.state[table][key]  # type: ignore[no-any-return]

    def finds(self, *texts: str | None) -> bool:
        """Whether the texts hold each word and quoted phrase of the search, case and accents aside."""
        if not self.q:
            return True
        text = fold(" ".join(filter(None, texts)))
        return all((phrase or word) in text for phrase, word in _TERM.findall(fold(self.q)))

    def paged(self, rows: Sequence[T], size: int) -> Paged[T]:
        asked = self.query.get("page", "")
        number = int(asked) if re.fullmatch("[0-9]{1,6}", asked) else 1
        number = max(min(number, -(-len(rows) // size)), 1)
        shown = rows[(start := (number - 1) * size) : start + size]
        return Paged(shown, number, start + bool(shown), start + len(shown), len(rows))


def texts_of(record: Record, names: Iterable[str]) -> dict[str, str]:
    """A record's fields as a form shows them."""
    return {name: "" if record.get(name) is None else str(record[name]) for name in names}


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _as_submitted(shown: str) -> tuple[str, str]:
    """From a text area, and from a field of one line."""
    text = _lines(shown).replace("\0", "\ufffd")
    return text.strip(), text.replace("\n", "").strip()
