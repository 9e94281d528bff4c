"""Run jobs on workers that each keep one env."""

import asyncio
import itertools
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from concurrent.futures import Future, wait
from typing import Any, Protocol, TypeVar

from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.stopping import Stopped
from orchard_gym.rollouts.env_thread import EnvThread

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

BACKENDS = ("threads", "ray")
WORKER_LOST = "worker_lost"  # a fault's code
TRIES = 3  # at work whose process is lost

_SECONDS_AFTER_CTRL_C = 2


def check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}.")


def check_backend(backend: object) -> None:
    if backend not in BACKENDS:
        raise InputError(f"backend must be threads or ray, not {backend!r}.")


class Pool(Protocol):
    def submit(self, job: Any) -> Future[Any]:
        """Starts at once: the caller bounds how many run."""

    def close(self) -> list[Future[None]]:
        """Stop the running jobs. The futures are done once every env is closed."""


class ThreadPool:
    def __init__(self, make_env: Callable[[], AnyEnv], work: Callable[[AnyEnv, Any], Any]) -> None:
        self._make_env, self._work = make_env, work
        self._threads: list[EnvThread] = []
        self._idle: list[EnvThread] = []
        self._lock, self._is_closed = threading.RLock(), False

    def submit(self, job: Any) -> Future[Any]:
        with self._lock:
            if self._is_closed:
                raise Stopped
            if not self._idle:
                self._threads.append(EnvThread(self._make_env))
                self._idle.append(self._threads[-1])
            thread = self._idle.pop()
            future = thread.submit(self._work, job)
        future.add_done_callback(lambda _: self._idle.append(thread))
        return future

    def close(self) -> list[Future[None]]:
        with self._lock:
            self._is_closed = True
        return [thread.close() for thread in self._threads]


def outcomes(pool: Pool, jobs: Iterable[Any], concurrency: int) -> Generator[Any]:
    """Each as it is ready. A job is drawn once an outcome is dealt with, so neither piles up."""
    done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    feed = _Feed(pool, jobs, concurrency, done.put)
    while feed.running:
        yield done.get().result()
        feed.replace_one()
    feed.raise_any_error()


async def awaited_outcomes(pool: Pool, jobs: Iterable[Any], concurrency: int) -> AsyncGenerator[Any]:
    done: asyncio.Queue[Future[Any]] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def tell(future: Future[Any]) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(done.put_nowait, future)

    feed = _Feed(pool, jobs, concurrency, tell)
    while feed.running:
        yield (await done.get()).result()
        feed.replace_one()
    feed.raise_any_error()


class _Feed:
    """Keeps a pool busy. If the jobs' iterator raises, those that have started still end."""

    def __init__(
        self, pool: Pool, jobs: Iterable[Any], concurrency: int, tell: Callable[[Future[Any]], None]
    ) -> None:
        self._pool, self._jobs, self._tell = pool, iter(jobs), tell
        self._error: Exception | None = None
        self.running = 0
        self._start(concurrency)
        self.raise_any_error()

    def replace_one(self) -> None:
        self.running -= 1
        self._start(1)

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error

    def _start(self, count: int) -> None:
        try:
            for job in itertools.islice(self._jobs, 0 if self._error else count):
                self._pool.submit(job).add_done_callback(self._tell)
                self.running += 1
        except Exception as error:
            self._error = error


def run_on(pool: Pool, jobs: Iterable[Any], concurrency: int) -> Generator[Any]:
    """Yield each outcome as it is ready. An error, or closing the generator, stops all workers."""
    check_count("concurrency", concurrency)
    try:
        yield from outcomes(pool, jobs, concurrency)
    except BaseException:
        wait(pool.close(), _SECONDS_AFTER_CTRL_C)
        raise
    for closed in pool.close():
        closed.result()


def run_jobs(
    make_env: Callable[[], AnyEnv],
    work: Callable[[AnyEnv, Job], Outcome],
    jobs: Iterable[Job],
    concurrency: int,
) -> Generator[Outcome]:
    return run_on(ThreadPool(make_env, work), jobs, concurrency)
