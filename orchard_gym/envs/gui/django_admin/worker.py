"""Django runs in a process of its own, since its settings are global and the user's program may have some."""

import itertools
import logging
import os
import subprocess
import sys
import threading
import time
import weakref
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from orchard_gym.core.errors import Fault
from orchard_gym.core.platforms import after_fork
from orchard_gym.envs.gui.browser.web import Request, Response
from orchard_gym.envs.gui.django_admin.shop import Records

IDLE_SECONDS = 60.0  # without an episode, before it exits
_SILENT_SECONDS = 120
PROJECT = Path(__file__).parent / "project"

_log = logging.getLogger("orchard_gym")


class Worker:
    """It exits by itself once its input is closed, as when this process dies.

    Attributes:
        episodes: The numbers of those that it holds. It drops the others when the next one opens.
    """

    def __init__(self) -> None:
        self.episodes: set[int] = set()
        self._lock = threading.Lock()
        self._last_call = time.monotonic()
        self._problem = ""
        self._stopped = threading.Event()
        (its_input, self._calls), (self._answers, its_output) = Pipe(duplex=False), Pipe(duplex=False)
        path = os.pathsep.join([str(PROJECT), *filter(None, map(str, sys.path))])
        with its_input, its_output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-W", "ignore", "-m", "bookshop"],
                stdin=its_input.fileno(),
                stdout=its_output.fileno(),
                env=os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "0"},
                start_new_session=True,  # out of the reach of Ctrl-C
            )
        threading.Thread(target=self._stop_when_idle, name="orchard-django", daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._problem and self.process.poll() is None

    def call(self, name: str, *arguments: Any) -> Any:
        with self._lock:
            if not self._problem:
                answer, error = self._exchange((name, arguments))
            if self._problem:
                raise Fault(f"Django's process {self._problem}.", code="site_unavailable")
        if error:
            _log.error("Django's process raised:\n%s", error)
            raise Fault(f"The task's site failed: {error.splitlines()[-1]}", code="site_unavailable")
        return answer

    def _exchange(self, call: tuple[str, Any]) -> Any:
        try:
            self._calls.send(call)
            if self._answers.poll(_SILENT_SECONDS):
                self._last_call = time.monotonic()
                return self._answers.recv()
            self._stop("stopped answering")
        except (EOFError, OSError):
            self._stop("died")
        except BaseException:  # the next call would get this one's answer
            self._stop("was interrupted")
            raise
        return None, None

    def _stop_when_idle(self) -> None:
        while not self._stopped.wait(IDLE_SECONDS / 2):
            with self._lock:
                if self.episodes:
                    self._last_call = time.monotonic()
                elif time.monotonic() - self._last_call >= IDLE_SECONDS:
                    self._stop("was idle")

    def _stop(self, problem: str) -> None:
        self._hang_up(problem)
        self._stopped.set()
        self.process.kill()
        self.process.wait()

    def _hang_up(self, problem: str) -> None:
        self._problem = self._problem or problem
        self._calls.close()
        self._answers.close()

    def disown(self) -> None:
        """In a forked child, whose copy of the pipe would keep it alive."""
        self._hang_up("belongs to the process that this one was forked from")
        self._lock = threading.Lock()
        self.process.returncode = 0


class Site:
    """One episode's admin, with a database of its own."""

    def __init__(self, records: Records, start_time: float) -> None:
        self._number = next(_numbers)
        with _lock:  # to the end, so that no other episode opens with a list that lacks this one
            self.worker = _running_worker()
            try:
                self._open(records, start_time)
            except Fault:
                if self.worker.is_running:
                    raise
                self.worker = _running_worker()  # it had stopped just before
                self._open(records, start_time)

    def _open(self, records: Records, start_time: float) -> None:
        episodes = self.worker.episodes
        self.worker.call("open", self._number, records, start_time, episodes.copy())
        episodes.add(self._number)
        self.close = weakref.finalize(self, episodes.discard, self._number)

    def respond(self, request: Request) -> Response:
        sent = request.method, request.url, request.headers, request.body
        return Response(*self.worker.call("respond", self._number, *sent))

    def read(self) -> tuple[Records, Records]:
        """The database as it was seeded, and as it is."""
        before, after = self.worker.call("read", self._number)
        return before, after


_numbers = itertools.count()
_lock = threading.Lock()
_current: Worker | None = None
_started: weakref.WeakSet[Worker] = weakref.WeakSet()


def _running_worker() -> Worker:
    global _current
    if _current is None or not _current.is_running:
        try:
            _current = Worker()
        except OSError as error:
            raise Fault(f"Django's process did not start: {error}", code="site_unavailable") from error
        _started.add(_current)
    return _current


def _forget() -> None:
    global _current, _lock
    _current, _lock = None, threading.Lock()
    for worker in _started:
        worker.disown()


after_fork(_forget)
