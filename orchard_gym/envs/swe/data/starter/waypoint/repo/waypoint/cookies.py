"""Reading and writing the Cookie and Set-Cookie headers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

_NAME = re.compile(r"[A-Za-z0-9_.-]+")


@dataclass(frozen=True)
class Cookie:
    name: str
    value: str
    path: str = "/"
    max_age: int | None = None
    http_only: bool = False

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"invalid cookie name: {self.name!r}")

    @classmethod
    def from_header(cls, header: str) -> Cookie:
        """Read the value of one Set-Cookie header."""
        (name, value), *rest = _split(header)
        attributes = {key.lower(): text for key, text in rest}
        max_age = int(attributes["max-age"]) if "max-age" in attributes else None
        return cls(name, unquote(value), attributes.get("path", "/"), max_age, "httponly" in attributes)

    def pair(self) -> str:
        return f"{self.name}={quote(self.value, safe='')}"

    def to_header(self) -> str:
        parts = [self.pair(), f"Path={self.path}"]
        if self.max_age is not None:
            parts.append(f"Max-Age={self.max_age}")
        if self.http_only:
            parts.append("HttpOnly")
        return "; ".join(parts)

    def applies_to(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path.rstrip("/") + "/")


def parse_cookies(header: str) -> dict[str, str]:
    """Read a Cookie header. Of several cookies with one name, the first counts."""
    cookies: dict[str, str] = {}
    for name, value in _split(header):
        cookies.setdefault(name, unquote(value))
    return cookies


def _split(header: str) -> list[tuple[str, str]]:
    parts = (part.partition("=") for part in header.split(";") if part.strip())
    return [(name.strip(), value.strip()) for name, _, value in parts]


class CookieJar:
    """The cookies that a client holds, by name and path."""

    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str], Cookie] = {}

    def store(self, cookie: Cookie) -> None:
        key = (cookie.name, cookie.path)
        if cookie.max_age is not None and cookie.max_age <= 0:
            self._cookies.pop(key, None)
        else:
            self._cookies[key] = cookie

    def header_for(self, path: str) -> str:
        """Build the Cookie header for a request, the most specific paths first."""
        cookies = sorted(self._cookies.values(), key=lambda cookie: -len(cookie.path))
        return "; ".join(cookie.pair() for cookie in cookies if cookie.applies_to(path))
