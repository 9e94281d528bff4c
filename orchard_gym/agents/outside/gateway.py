"""The HTTP server that harnesses talk to. It runs on a thread of its own, and sends each to its episode."""

import asyncio
import contextlib
import functools
import hashlib
import os
import secrets
import socket
import threading
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from orchard_gym.core.errors import InputError

T = TypeVar("T")

MCP_PREFIX = "/mcp/"  # the key follows, since not every MCP client can send a header
_lock = threading.Lock()


def shared_gateway() -> "Gateway":
    with _lock:
        return _gateway_of(os.getpid())


@functools.cache
def _gateway_of(pid: int) -> "Gateway":
    return Gateway()


class Gateway:
    """Listens on loopback. All episodes' apps run on its one event loop."""

    def __init__(self, port: int = 0) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port), backlog=2048)
        except OSError as error:
            raise InputError(f"Port {port} cannot be used: {error.strerror}.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        self.port: int = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.loop = asyncio.new_event_loop()
        self._apps: dict[bytes, ASGIApp] = {}  # by the key's digest
        options: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
        config = uvicorn.Config(self, lifespan="off", ws="none", timeout_keep_alive=600, **options)
        serving = uvicorn.Server(config).serve([listener])
        threading.Thread(
            target=self.loop.run_until_complete, args=(serving,), name="orchard-gateway", daemon=True
        ).start()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """From another thread."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    @contextlib.contextmanager
    def admit(self, app: ASGIApp) -> Iterator[str]:
        """Gives a new key, whose requests go to `app`."""
        key = f"sk-orchard-{secrets.token_hex(16)}"
        self._apps[digest := hashlib.sha256(key.encode()).digest()] = app
        try:
            yield key
        finally:
            del self._apps[digest]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        keys = [headers.get(b"x-api-key", b""), headers.get(b"authorization", b"").rpartition(b" ")[2]]
        if scope["path"].startswith(MCP_PREFIX):
            keys = [scope["path"].removeprefix(MCP_PREFIX).rstrip("/").encode()]
        app = next(filter(None, (self._apps.get(hashlib.sha256(key).digest()) for key in keys)), None)
        if app is None:
            error = {"type": "authentication_error", "message": "This key belongs to no running episode."}
            app = JSONResponse({"type": "error", "error": error}, 401)
        await app(scope, receive, send)
