"""Ask a thread to drop work whose result nobody waits for any more."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator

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
            with contextlib.suppress(RuntimeError):  # its loop is closed
                cancel()

    @contextlib.contextmanager
    def cancelling_this_task(self) -> Iterator[None]:
        import asyncio  # slow, and a pod's agent has no use for it

        task = asyncio.current_task()
        assert task is not None
        self._cancel = functools.partial(task.get_loop().call_soon_threadsafe, task.cancel)
        try:
            if self.is_set:
                task.cancel()
            yield
        finally:
            self._cancel = None


def current() -> Stop | None:
    return getattr(_this_thread, "stop", None)


@contextlib.contextmanager
def heeding(stop: Stop | None) -> Iterator[None]:
    before, _this_thread.stop = current(), stop
    try:
        yield
    finally:
        _this_thread.stop = before


def unheeded() -> contextlib.AbstractContextManager[None]:
    return heeding(None)


def check_not_stopped() -> None:
    if (stop := current()) and stop.is_set:
        raise Stopped


@contextlib.contextmanager
def away() -> Iterator[None]:
    stop = current() or Stop()
    stop.is_away = True
    try:
        check_not_stopped()
        yield
    finally:
        stop.is_away = False
