"""Run jobs on threads that each keep one env."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_DONE = object()
_stop = threading.local()


class Stopped(BaseException):
    """Unwinds a worker whose result nobody waits for any more."""


def check_not_stopped() -> None:
    if (event := getattr(_stop, "event", None)) and event.is_set():
        raise Stopped


def check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}.")


def run_jobs(
    make_env: Callable[[], AnyEnv],
    work: Callable[[AnyEnv, Job], Outcome],
    jobs: Iterable[Job],
    concurrency: int,
) -> Generator[Outcome]:
    """Yield each outcome as it is ready. An error, or closing the generator, stops all workers."""
    check_count("concurrency", concurrency)
    waiting, lock, stop = iter(jobs), threading.Lock(), threading.Event()
    outcomes: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def next_job() -> Any:
        with lock:
            return _DONE if stop.is_set() else next(waiting, _DONE)

    def worker() -> None:
        _stop.event = stop
        try:
            with contextlib.ExitStack() as stack:
                env = None
                while (job := next_job()) is not _DONE:
                    env = stack.enter_context(make_env()) if env is None else env
                    outcomes.put(work(env, job))
        except BaseException as error:
            outcomes.put(error)
        outcomes.put(_DONE)

    # Daemons, so that Ctrl-C does not wait for a long command or a slow model.
    threads = [
        threading.Thread(target=worker, name="orchard-worker", daemon=True) for _ in range(concurrency)
    ]
    for thread in threads:
        thread.start()
    running = concurrency
    try:
        while running:
            outcome = outcomes.get()
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome is _DONE:
                running -= 1
            else:
                yield outcome
    finally:
        stop.set()
        for thread in threads:
            thread.join(2 / concurrency)
