"""An event loop on a thread of its own, for async code that a sync `step` has to wait for."""

import asyncio
import contextlib
import inspect
import math
import os
import threading
import time
from collections.abc import Awaitable, Iterator
from typing import Any

from orchard_gym.core import stopping
from orchard_gym.core.interrupting import OutOfTime

# By process id, since a forked child has no threads, and by the loop that waits for this one: an
# async tool that steps another env would otherwise wait for itself.
_loops: dict[tuple[int, asyncio.AbstractEventLoop | None], asyncio.AbstractEventLoop] = {}
_this_thread = threading.local()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    _this_thread.loop = loop
    while True:
        # These stop a loop. The waiting thread gets them from its future.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


@contextlib.contextmanager
def running_on(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """`resolve` on this thread uses a loop of the caller's, which runs on another."""
    _this_thread.chosen = loop
    try:
        yield
    finally:
        _this_thread.chosen = None


def _loop() -> asyncio.AbstractEventLoop:
    chosen: asyncio.AbstractEventLoop | None = getattr(_this_thread, "chosen", None)
    if chosen:
        return chosen
    key = os.getpid(), getattr(_this_thread, "loop", None)
    if key not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(key, loop) is loop:
            threading.Thread(target=_serve, args=(loop,), name="orchard-async", daemon=True).start()
        else:
            loop.close()
    return _loops[key]


def resolve(value: Any, deadline: float = math.inf) -> Any:
    """The value itself, or its result if it is awaitable. Works inside a running loop, as in Jupyter.

    At the deadline, by `time.monotonic`, it is cancelled, and `OutOfTime` is raised.
    """
    if isinstance(value, (str, dict, list)) or not inspect.isawaitable(value):
        return value

    stop = stopping.current() or stopping.Stop()

    async def wait(awaitable: Awaitable[Any]) -> Any:
        # This returns only once what was cancelled has cleaned up, which must not run into the verdict.
        timeout = asyncio.timeout(None if deadline == math.inf else deadline - time.monotonic())
        try:
            async with timeout:
                with stop.cancelling_this_task():
                    return await awaitable
        except asyncio.CancelledError:
            if not stop.is_set:
                raise
            return stopping.Stopped
        except Exception:
            if not timeout.expired():
                raise
        return OutOfTime

    result = asyncio.run_coroutine_threadsafe(wait(value), _loop()).result()
    if result is OutOfTime or result is stopping.Stopped:
        raise result
    return result
