"""The outgoing side of an exchange."""

import json
from typing import Any

from .cookies import Cookie
from .fields import Headers, HeaderSource

REDIRECT_STATUSES = (301, 302, 303, 307, 308)


class Response:
    def __init__(self, body: str | bytes = b"", status: int = 200, headers: HeaderSource = None) -> None:
        self.status = status
        self.headers = Headers(headers)
        self.body = body.encode() if isinstance(body, str) else body
        if isinstance(body, str):
            self.headers.setdefault("Content-Type", "text/plain; charset=utf-8")

    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    def set_cookie(
        self, name: str, value: str, *, path: str = "/", max_age: int | None = None, http_only: bool = False
    ) -> None:
        """Ask the client to keep a cookie."""
        self.headers.add("Set-Cookie", Cookie(name, value, path, max_age, http_only).to_header())

    def delete_cookie(self, name: str, *, path: str = "/") -> None:
        """Ask the client to drop the cookie that was set with this name and path."""
        self.set_cookie(name, "", path=path, max_age=0)


def redirect(location: str, status: int = 302) -> Response:
    if status not in REDIRECT_STATUSES:
        raise ValueError(f"{status} is not a redirect status")
    return Response(status=status, headers={"Location": location})


def to_response(result: object, status: int = 200) -> Response:
    """Convert what a handler returned. A ready-made response keeps its own status."""
    if isinstance(result, Response):
        return result
    if isinstance(result, str):
        return Response(result, status)
    if isinstance(result, dict | list):
        return Response(json.dumps(result), status, {"Content-Type": "application/json"})
    raise TypeError(f"cannot make a response from {type(result).__name__}")
