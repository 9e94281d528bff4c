"""An env that lives on one thread, since what it holds, such as an SQLite connection, may not move."""

import asyncio
import logging
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import gymnasium as gym

from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.stopping import Stop, check_not_stopped, heeding

CLOSING_SECONDS = 30.0
_SECONDS_FOR_AN_AGENT = 1.0

_log = logging.getLogger("orchard_gym")


class _Call(NamedTuple):
    future: Future[Any]
    work: Callable[..., Any]
    arguments: tuple[Any, ...]


def running_future() -> Future[Any]:
    """One that cannot be cancelled, so that its work surely runs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def is_built_in(env: AnyEnv) -> bool:
    """Then its base works from any thread."""
    return type(env.unwrapped).__module__.startswith("orchard_gym.envs.")


class EnvThread:
    """Runs calls in order. The first makes the env. Dropping it closes the env."""

    def __init__(self, make_env: Callable[[], AnyEnv]) -> None:
        self._server = _Server(make_env)
        self._end = weakref.finalize(self, self._server.end)
        self._end.atexit = False  # sandboxes and browsers end with the process by themselves
        # A daemon, so that Ctrl-C does not wait for a slow model.
        threading.Thread(target=self._server.serve, name="orchard-env", daemon=True).start()

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """`work(env, *arguments)`."""
        if not self._end.alive:
            raise gym.error.ClosedEnvironmentError("The env is closed.")
        future = running_future()
        self._server.calls.put(_Call(future, work, arguments))
        return future

    def close(self) -> Future[None]:
        """Calls that have not returned raise `Stopped`. The future is done once the env is closed."""
        self._end()
        return self._server.closed


class _Server:
    """The thread's side, which must not keep its `EnvThread` alive."""

    def __init__(self, make_env: Callable[[], AnyEnv]) -> None:
        self.calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self.closed = running_future()
        self._make_env, self._stop = make_env, Stop()
        self._env: AnyEnv | None = None
        self._closing = threading.Lock()

    def serve(self) -> None:
        with heeding(self._stop):
            while call := self.calls.get():
                try:
                    check_not_stopped()
                    self._env = self._make_env() if self._env is None else self._env
                    call.future.set_result(call.work(self._env, *call.arguments))
                except BaseException as error:
                    call.future.set_exception(error)
                del call
        self._close(self._env)

    def end(self) -> None:
        self._stop.set()
        self.calls.put(None)
        if self._stop.is_away and self._env is not None and is_built_in(self._env):
            timer = threading.Timer(_SECONDS_FOR_AN_AGENT, self._close_if_still_away)
            timer.daemon = True
            timer.start()

    def _close_if_still_away(self) -> None:
        """A sandbox need not outlast the answer of a model that nobody listens to."""
        if self._stop.is_away and self._env is not None:
            self._close(self._env.unwrapped)

    def _close(self, env: AnyEnv | None) -> None:
        with self._closing:
            try:
                if env is not None:
                    env.close()
            except Exception as error:
                if not self.closed.done():
                    self.closed.set_exception(error)
            finally:
                if not self.closed.done():
                    self.closed.set_result(None)


def wait_closed(closing: list[Future[None]]) -> None:
    wait(closing, CLOSING_SECONDS)
    _report(closing)


async def closed_in_time(closing: list[Future[None]]) -> None:
    if closing:
        closed = asyncio.gather(*map(asyncio.wrap_future, closing), return_exceptions=True)
        await asyncio.wait([closed], timeout=CLOSING_SECONDS)
    _report(closing)


def _report(closing: list[Future[None]]) -> None:
    for error in filter(None, (future.exception() for future in closing if future.done())):
        _log.error("Closing an env raised", exc_info=error)
    if late := [future for future in closing if not future.done()]:
        _log.warning("%d envs are busy with a call that cannot be stopped. They close after it.", len(late))
