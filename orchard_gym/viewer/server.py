"""The viewer's HTTP server. Play runs commands, so it answers only its own page, with its token."""

import contextlib
import json
import logging
import secrets
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import pydantic

from orchard_gym.core.errors import Fault, ForkError, InputError, describe
from orchard_gym.core.tools import explain
from orchard_gym.viewer.api import Api
from orchard_gym.viewer.shelf import NotFound, Shelf
from orchard_gym.viewer.trust import NeedsConsent

MAX_BODY = 8 * 2**20
_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HOSTS = ("127.0.0.1", "localhost", "[::1]")  # with any port, since an SSH tunnel may have another
_HEADERS = {
    # Trusted types make the browser itself refuse to turn any text into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_log = logging.getLogger("orchard_gym")


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Server(socketserver.ThreadingTCPServer):
    """Not an `HTTPServer`, which looks its own name up, for seconds on a machine with no DNS."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder: Path, port: int) -> None:
        self.api = Api(Shelf(folder))
        self.token = secrets.token_urlsafe(24)
        self.files = {
            f"/{file.relative_to(_STATIC).as_posix()}": file
            for file in _STATIC.rglob("*")
            if file.suffix in _TYPES
        }
        self.files["/"] = _STATIC / "index.html"
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used: {error.strerror}. Choose another with --port."
            ) from None

    @property
    def url(self) -> str:
        """A browser sends a fragment to no server, and the page takes it out of the address at once."""
        return f"http://127.0.0.1:{self.server_address[1]}/#token={self.token}"

    def service_actions(self) -> None:
        self.api.games.close_unused()

    def server_close(self) -> None:
        super().server_close()
        self.api.games.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def do_GET(self) -> None:
        try:
            self._answer()
        except _Refused as refusal:
            self.close_connection = True  # its body is unread
            self._send_json({"error": str(refusal)}, refusal.status)
        except NeedsConsent as error:
            self._send_json({"error": str(error), "env": error.env}, HTTPStatus.PRECONDITION_REQUIRED)
        except pydantic.ValidationError as error:
            self._send_json({"error": f"{explain(error)}."}, HTTPStatus.BAD_REQUEST)
        except (InputError, ForkError) as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, NotFound) else HTTPStatus.BAD_REQUEST
            self._send_json({"error": str(error)}, status)
        except (ConnectionError, TimeoutError):
            self.close_connection = True
        except Exception as error:
            is_expected = isinstance(error, Fault | OSError)
            if not is_expected:
                _log.exception("The viewer failed on %s", self.path[:100])
            message = str(error) if is_expected else describe(error)
            self._send_json({"error": message}, HTTPStatus.INTERNAL_SERVER_ERROR)

    do_POST = do_GET

    def _answer(self) -> None:
        host, path = self.headers.get("Host", ""), self.path.partition("?")[0]
        name, colon, port = host.rpartition(":")
        if (name if colon and port.isdecimal() else host).lower() not in _HOSTS:
            raise _Refused(HTTPStatus.FORBIDDEN, "The viewer answers only to localhost and 127.0.0.1.")
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise _Refused(HTTPStatus.FORBIDDEN, "The viewer answers no other site.")
        if self.command == "GET" and (file := self.server.files.get(path)):
            return self._send(file.read_bytes(), f"{_TYPES[file.suffix]}; charset=utf-8")
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self.server.token}".encode()):
            raise _Refused(HTTPStatus.UNAUTHORIZED, "Open the address that `orchard-gym view` printed.")
        route = self.server.api.routes.get(path.removeprefix("/api/"))
        if route is None or self.command != "POST":
            raise _Refused(HTTPStatus.NOT_FOUND, "There is no such page.")
        answer = route(self._body())
        return self._send(answer, "image/png") if isinstance(answer, bytes) else self._send_json(answer)

    def _body(self) -> Any:
        size = self.headers.get("Content-Length", "")
        if not (size.isascii() and size.isdecimal()):
            raise _Refused(HTTPStatus.LENGTH_REQUIRED, "The request has no length.")
        if len(size) > 10 or int(size) > MAX_BODY:
            raise _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request may hold {MAX_BODY:,} bytes.")
        try:
            return json.loads(self.rfile.read(int(size)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"The request is not valid JSON: {error}") from None

    def _send_json(self, content: Any, status: HTTPStatus = HTTPStatus.OK) -> None:
        try:
            text = json.dumps(content, allow_nan=False, default=_listed)
        except ValueError:  # a browser reads no NaN
            text = json.dumps(json.loads(json.dumps(content, default=_listed), parse_constant=lambda _: None))
        self._send(text.encode(), "application/json", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            if self.close_connection:
                self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _listed(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
