"""Ask a thread to drop work whose result nobody waits for any more."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

_this_thread = threading.local()


class Stopped(BaseException):
    """No `Exception`, so that it is taken for neither a tool's error nor a fault."""


class Stop:
    """Set from any thread. The thread that heeds it raises `Stopped` at its next check or wait."""

    def __init__(self) -> None:
        self.is_set = False
        self.is_away = False  # in an agent's code, which cannot be stopped but leaves the env idle
        self._cancel: Callable[[], object] | None = None

    def set(self) -> None:
        self.is_set = True
        if cancel := self._cancel:
            cancel()

    @contextlib.contextmanager
    def heeded(self) -> Iterator[None]:
        _this_thread.stop = self
        try:
            yield
        finally:
            _this_thread.stop = None


def check_not_stopped() -> None:
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set:
        raise Stopped


@contextlib.contextmanager
def away() -> Iterator[None]:
    stop = getattr(_this_thread, "stop", None) or Stop()
    stop.is_away = True
    try:
        check_not_stopped()
        yield
    finally:
        stop.is_away = False


def result_of(future: Future[Any]) -> Any:
    """A stop cancels it."""
    if (stop := getattr(_this_thread, "stop", None)) is None:
        return future.result()
    stop._cancel = future.cancel
    try:
        if stop.is_set:
            future.cancel()
        return future.result()
    except CancelledError:
        check_not_stopped()
        raise
    finally:
        stop._cancel = None
