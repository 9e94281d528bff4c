"""Requests that are answered in this process, with no socket and no port."""

import json
import mimetypes
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

HTML = "text/html; charset=utf-8"
_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine


@dataclass(frozen=True)
class Request:
    """Attributes:
    headers: By lower-case name.
    is_typed: Whether the agent asked for it by its address, and not a page by a link or a script.
    """

    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    is_typed: bool = False

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.url).path)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))


@dataclass(frozen=True)
class Response:
    body: bytes | str = b""
    status: int = 200
    headers: tuple[tuple[str, str], ...] = (("Content-Type", HTML),)

    @classmethod
    def json(cls, value: Any) -> Self:
        return cls(json.dumps(value), headers=(("Content-Type", "application/json"),))

    @classmethod
    def redirect(cls, location: str) -> Self:
        return cls(status=303, headers=(("Location", location),))


NOT_FOUND = Response("<!doctype html><title>Not found</title><h1>Not found</h1>", 404)


def file_response(folder: Path, request: Request) -> Response:
    """The file under `folder` that the path names. Scripts and data cannot be opened by their address."""
    try:
        file = (folder / request.path.lstrip("/")).resolve()
        file = file / "index.html" if file.is_dir() else file
        kind = _TYPES.guess_type(file.name)[0] or "application/octet-stream"
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder.resolve()).parts)
        if is_hidden or (request.is_typed and "html" not in kind):
            return NOT_FOUND
        body = file.read_bytes()
    except (OSError, ValueError):
        return NOT_FOUND
    return Response(body, headers=(("Content-Type", kind + _charset(kind, body)),))


def _charset(kind: str, body: bytes) -> str:
    """Left to itself, the browser reads a page that names no encoding as Latin-1."""
    try:
        return "; charset=utf-8" if kind.startswith("text/") and body.decode() else ""
    except UnicodeDecodeError:
        return ""
