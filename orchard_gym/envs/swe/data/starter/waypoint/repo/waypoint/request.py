"""The incoming side of an exchange."""

import json
from typing import Any
from urllib.parse import unquote

from .cookies import parse_cookies
from .errors import HTTPError
from .fields import Fields, Headers, HeaderSource, parse_fields


class Request:
    """A request for ``target``, which is a path with an optional query string."""

    def __init__(self, method: str, target: str, headers: HeaderSource = None, body: bytes = b"") -> None:
        if not target.startswith("/"):
            raise ValueError(f"a request target must start with '/', got {target!r}")
        self.method = method.upper()
        self.raw_path, _, query_string = target.partition("?")
        self.path = unquote(self.raw_path)
        self.query = parse_fields(query_string)
        self.headers = Headers(headers)
        self.body = body
        # A place for middleware to leave things for the handler.
        self.state: dict[str, Any] = {}

    @property
    def cookies(self) -> dict[str, str]:
        return parse_cookies("; ".join(self.headers.get_all("Cookie")))

    @property
    def media_type(self) -> str:
        """The Content-Type without its parameters, in lower case."""
        return (self.headers.get("Content-Type") or "").partition(";")[0].strip().lower()

    def text(self) -> str:
        try:
            return self.body.decode()
        except UnicodeDecodeError:
            raise HTTPError(400, "The body is not valid UTF-8") from None

    def json(self) -> Any:
        self._require("application/json")
        try:
            return json.loads(self.text())
        except json.JSONDecodeError as error:
            raise HTTPError(400, f"The body is not valid JSON: {error.msg}") from None

    def form(self) -> Fields:
        self._require("application/x-www-form-urlencoded")
        return parse_fields(self.text())

    def _require(self, media_type: str) -> None:
        if self.media_type != media_type:
            raise HTTPError(415, f"Expected {media_type}")
