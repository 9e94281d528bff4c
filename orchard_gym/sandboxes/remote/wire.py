"""Kept HTTP connections. A client library's own work would add a third to the time of a command."""

import http.client
import select
import socket
import urllib.parse
from pathlib import Path
from typing import NamedTuple

ERRORS = (OSError, http.client.HTTPException)


class Response(NamedTuple):
    status: int
    data: bytes
    retry_after: str


class Wire:
    """Safe to share between threads."""

    def __init__(self, url: str) -> None:
        self._url = urllib.parse.urlsplit(url)
        self._idle: list[http.client.HTTPConnection] = []

    def send(
        self,
        method: str,
        path: str,
        body: bytes | Path | None,
        headers: dict[str, str],
        *,
        connect_timeout: float,
        timeout: float,
    ) -> Response:
        connection = self._take(connect_timeout)
        try:
            connection.sock.settimeout(timeout)
            if isinstance(body, Path):
                with body.open("rb") as file:
                    headers = headers | {"Content-Length": str(body.stat().st_size)}
                    connection.request(method, self._url.path + path, file, headers)
            else:
                connection.request(method, self._url.path + path, body, headers)
            answer = connection.getresponse()
            response = Response(answer.status, answer.read(), answer.headers.get("Retry-After", ""))
        except BaseException:
            connection.close()
            raise
        if connection.sock:
            self._idle.append(connection)
        return response

    def _take(self, timeout: float) -> http.client.HTTPConnection:
        try:
            while _has_ended((connection := self._idle.pop()).sock):
                connection.close()
        except IndexError:
            kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
            connection = kind(self._url.netloc, timeout=timeout, blocksize=1 << 20)
            connection.connect()
        return connection


def _has_ended(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))
