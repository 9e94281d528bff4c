"""Matches paths to routes and builds URLs from them."""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from .errors import HTTPError, RoutingError

Handler = Callable[..., object]
Arguments = dict[str, str | int]

_PARAMETER = re.compile(r"<(?:(int|path):)?([A-Za-z_]\w*)>")


class Kind(IntEnum):
    """What a segment accepts, the most specific first."""

    LITERAL = 0
    INT = 1
    TEXT = 2
    PATH = 3


class Segment(NamedTuple):
    kind: Kind
    text: str


def _parse_segment(text: str) -> Segment:
    if match := _PARAMETER.fullmatch(text):
        return Segment(Kind[(match[1] or "text").upper()], match[2])
    if "<" in text or ">" in text:
        raise RoutingError(f"malformed parameter: {text!r}")
    return Segment(Kind.LITERAL, text)


class Route:
    def __init__(self, pattern: str, handler: Handler, methods: Iterable[str], name: str) -> None:
        if not pattern.startswith("/"):
            raise RoutingError(f"a pattern must start with '/', got {pattern!r}")
        self.handler = handler
        self.methods = {method.upper() for method in methods}
        self.name = name
        self.segments = [_parse_segment(text) for text in pattern[1:].split("/")]
        if any(segment.kind is Kind.PATH for segment in self.segments[:-1]):
            raise RoutingError(f"a path parameter must come last in {pattern!r}")

    def match(self, path: str) -> Arguments | None:
        """Return the handler's arguments, or None if the path does not fit."""
        splits = len(self.segments) - 1 if self.segments[-1].kind is Kind.PATH else -1
        parts = [unquote(part) for part in path[1:].split("/", splits)]
        if len(parts) != len(self.segments):
            return None
        arguments: Arguments = {}
        for (kind, text), part in zip(self.segments, parts, strict=True):
            if kind is Kind.LITERAL:
                if part != text:
                    return None
            elif not part or (kind is Kind.INT and not (part.isascii() and part.isdigit())):
                return None
            else:
                arguments[text] = int(part) if kind is Kind.INT else part
        return arguments

    def build(self, values: Mapping[str, object]) -> str:
        unused = dict(values)
        path = ""
        for kind, text in self.segments:
            if kind is not Kind.LITERAL:
                if text not in values:
                    raise RoutingError(f"route {self.name!r} needs a value for {text!r}")
                text = str(unused.pop(text))
            path += "/" + quote(text, safe="/" if kind is Kind.PATH else "")
        query = urlencode(unused, doseq=True)
        return f"{path}?{query}" if query else path


class Router:
    def __init__(self) -> None:
        self._routes: list[Route] = []
        self._named: dict[str, Route] = {}

    def add(self, route: Route) -> None:
        """Register a route. Of several with one name, URLs are built from the first."""
        self._named.setdefault(route.name, route)
        self._routes.append(route)
        self._routes.sort(key=lambda known: [segment.kind for segment in known.segments])

    def resolve(self, method: str, path: str) -> tuple[Route, Arguments]:
        """Find the route for a request, or raise a 404 or 405 error."""
        matches = [(route, found) for route in self._routes if (found := route.match(path)) is not None]
        if not matches:
            raise HTTPError(404)
        for route, arguments in matches:
            if method in route.methods:
                return route, arguments
        allowed = {name for route, _ in matches for name in route.methods}
        if "GET" in allowed:
            if method == "HEAD":
                return self.resolve("GET", path)
            allowed.add("HEAD")
        raise HTTPError(405, headers={"Allow": ", ".join(sorted(allowed))})

    def url_for(self, name: str, values: Mapping[str, object]) -> str:
        if name not in self._named:
            raise RoutingError(f"no route is named {name!r}")
        return self._named[name].build(values)
