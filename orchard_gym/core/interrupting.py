"""Stop a running tool at a wall-clock deadline, on the thread that it runs on."""

import contextlib
import ctypes
import signal
import threading
import time
from collections.abc import Iterator


class OutOfTime(BaseException):
    """No `Exception`, so that a tool's own `except` does not swallow it."""


def until(deadline: float) -> contextlib.AbstractContextManager[None]:
    """Raises `OutOfTime` in its body once `time.monotonic()` reaches the deadline."""
    seconds = min(max(deadline - time.monotonic(), 1e-6), 1e8)
    has_signals = threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer")
    return _by_signal(seconds) if has_signals else _by_timer(seconds)


@contextlib.contextmanager
def _by_signal(seconds: float) -> Iterator[None]:
    """This also ends a blocking call, such as a sleep or a read from a socket."""
    is_running = True

    def interrupt(*_: object) -> None:
        if is_running:
            raise OutOfTime

    began = time.monotonic()
    their_delay, their_interval = signal.setitimer(signal.ITIMER_REAL, 0)
    their_handler = signal.signal(signal.SIGALRM, interrupt)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            is_running = False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if their_handler is None else their_handler)
        if their_delay:
            left = max(their_delay - (time.monotonic() - began), 1e-6)
            signal.setitimer(signal.ITIMER_REAL, left, their_interval)


@contextlib.contextmanager
def _by_timer(seconds: float) -> Iterator[None]:
    """Python raises it at the thread's next statement, so a blocking call runs to its end."""
    thread, lock, is_running = ctypes.c_ulong(threading.get_ident()), threading.Lock(), True

    def interrupt() -> None:
        with lock:
            if is_running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(OutOfTime))

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    try:
        timer.start()
        yield
    finally:
        with lock:
            is_running = False
        timer.cancel()  # one that is still on its way is raised here, and not in the caller's code
