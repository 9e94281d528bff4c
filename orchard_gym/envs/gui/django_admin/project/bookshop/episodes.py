"""Every episode's own database, and its requests."""

import contextlib
import io
import signal
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.db import connections

from . import clock, records
from .access import IS_FIRST

Reply = tuple[bytes, int, tuple[tuple[str, str], ...]]
_CPU_SECONDS = 5  # for one request; processor time, so that a busy machine fails nobody
_SERVER_ERROR: Reply = b"<h1>Server Error (500)</h1>", 500, (("Content-Type", "text/html"),)


@dataclass
class _Episode:
    seeded: sqlite3.Connection
    database: Any  # Django's wrapper
    seconds: float
    is_new: bool = True

    def close(self) -> None:
        """Left to the garbage collector, hundreds of them would pile up."""
        self.seeded.close()
        self.database.connection.close()


class Episodes:
    def __init__(self) -> None:
        call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
        self._blank = connections["default"].connection
        self._handler = WSGIHandler()
        self._running: dict[int, _Episode] = {}

    def open(self, number: int, seed: records.Records, time: float, keep: Collection[int]) -> None:
        """Also ends every episode that is not in `keep`."""
        for ended in self._running.keys() - keep:
            self._running.pop(ended).close()
        seeded = sqlite3.connect(":memory:", isolation_level=None)
        self._blank.backup(seeded)
        records.write(seeded, seed)
        database = connections.create_connection("default")
        database.ensure_connection()
        seeded.backup(database.connection)
        # An address can ask for a filter by any pattern, and matching some would take years.
        database.connection.create_function("regexp", 2, None)
        database.connection.set_progress_handler(lambda: None, 100_000)  # lets a signal stop a query
        self._running[number] = _Episode(seeded, database, time)

    def read(self, number: int) -> tuple[records.Records, records.Records]:
        """The database as it was seeded, and as it is."""
        episode = self._running[number]
        return records.read(episode.seeded), records.read(episode.database.connection)

    def respond(self, number: int, method: str, url: str, headers: dict[str, str], body: bytes) -> Reply:
        episode = self._running[number]
        episode.seconds += method == "POST"  # keeps the history in order
        connections["default"], clock.seconds = episode.database, episode.seconds
        environment = _environment(method, url, headers, body) | {IS_FIRST: episode.is_new}
        episode.is_new = False
        started: list[Any] = []
        try:
            with (
                _time_limit(),
                contextlib.closing(self._handler(environment, lambda *given: started.extend(given))) as page,
            ):
                sent = tuple((name, value.strip()) for name, value in started[1])
                return b"".join(page), page.status_code, sent
        except Exception:  # as any WSGI server would
            return _SERVER_ERROR


def _environment(method: str, url: str, headers: dict[str, str], body: bytes) -> dict[str, Any]:
    parts = urlsplit(url)
    return {
        **{f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()},
        "REQUEST_METHOD": method,
        "PATH_INFO": unquote(parts.path, "latin-1"),
        "QUERY_STRING": parts.query,
        "CONTENT_TYPE": headers.get("content-type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": parts.hostname,
        "SERVER_PORT": "443",
        "wsgi.url_scheme": "https",
        "wsgi.input": io.BytesIO(body),
    }


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """One agent's request must not hold up the episodes of all the others."""

    def interrupt(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
