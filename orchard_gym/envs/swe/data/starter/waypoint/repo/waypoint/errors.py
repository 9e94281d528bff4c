"""Exceptions raised by the framework and by handlers."""

from collections.abc import Mapping
from http import HTTPStatus


class RoutingError(ValueError):
    """A route is malformed, or a URL cannot be built for it."""


class HTTPError(Exception):
    """Ends the handling of a request with an error status."""

    def __init__(self, status: int, detail: str = "", headers: Mapping[str, str] | None = None) -> None:
        self.status = status
        self.detail = detail or HTTPStatus(status).phrase
        self.headers = dict(headers or {})
        super().__init__(f"{status} {self.detail}")
