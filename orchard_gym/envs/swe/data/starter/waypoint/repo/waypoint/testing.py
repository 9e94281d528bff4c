"""A client that calls an application directly."""

from collections.abc import Mapping
from json import dumps
from typing import Any
from urllib.parse import urlencode, urljoin

from .app import App
from .cookies import Cookie, CookieJar
from .fields import Headers, HeaderSource
from .request import Request
from .response import REDIRECT_STATUSES, Response

MAX_REDIRECTS = 10


class Client:
    """Sends requests to ``app`` and keeps cookies between them."""

    def __init__(self, app: App) -> None:
        self.app = app
        self._jar = CookieJar()

    def get(self, target: str, **options: Any) -> Response:
        return self.request("GET", target, **options)

    def post(self, target: str, **options: Any) -> Response:
        return self.request("POST", target, **options)

    def request(
        self,
        method: str,
        target: str,
        *,
        headers: HeaderSource = None,
        body: bytes = b"",
        json: object = None,
        form: Mapping[str, object] | None = None,
        follow: bool = False,
    ) -> Response:
        """Send a request whose content is ``body``, ``json`` or ``form``."""
        sent = Headers(headers)
        if json is not None:
            body = dumps(json).encode()
            sent.setdefault("Content-Type", "application/json")
        elif form is not None:
            body = urlencode(form, doseq=True).encode()
            sent.setdefault("Content-Type", "application/x-www-form-urlencoded")
        for _ in range(MAX_REDIRECTS + 1):
            response = self._send(Request(method, target, sent, body))
            if not follow or response.status not in REDIRECT_STATUSES:
                return response
            target = urljoin(target, response.headers["Location"])
            if response.status not in (307, 308):
                method, body, sent = "GET", b"", Headers(headers)
        raise RuntimeError(f"more than {MAX_REDIRECTS} redirects, the last to {target}")

    def _send(self, request: Request) -> Response:
        if cookies := self._jar.header_for(request.raw_path):
            request.headers.add("Cookie", cookies)
        response = self.app.handle(request)
        for header in response.headers.get_all("Set-Cookie"):
            self._jar.store(Cookie.from_header(header))
        return response
