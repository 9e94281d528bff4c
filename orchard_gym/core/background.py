"""One event loop per process, on its own thread, for async code that a sync `step` has to wait for."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable
from typing import Any

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: a forked child has no threads


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="orchard-async", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]


def resolve(value: Any) -> Any:
    """The value itself, or its result if it is awaitable. Works inside a running loop, as in Jupyter."""
    if not inspect.isawaitable(value):
        return value

    async def wait(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    return asyncio.run_coroutine_threadsafe(wait(value), _loop()).result()
