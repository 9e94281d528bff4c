"""An episode's two addresses on the gateway: its MCP server, and its recording proxy."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from concurrent.futures import Future

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from orchard_gym.agents.outside.desk import Desk
from orchard_gym.agents.outside.gateway import MCP_PREFIX, Gateway
from orchard_gym.agents.outside.mcp_server import server_for
from orchard_gym.agents.proxy.recording import Recording
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.traces.format import Trace

_LAST_ANSWER_SECONDS = 1.0
# MCP has a server refuse other sites' pages. Desktop clients send origins with schemes of their own.
_OTHER_SITE = re.compile(r"https?://(?!(([\w-]+\.)*localhost|127\.0\.0\.1|\[::1\])(:\d+)?$)")


async def _until(condition: Callable[[], bool]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LAST_ANSWER_SECONDS):
            while not condition():
                await asyncio.sleep(0.005)


class Endpoints:
    def __init__(self, gateway: Gateway, desk: Desk, upstream: Upstream, max_requests: int) -> None:
        self.gateway = gateway
        self.recording = Recording(upstream, max_requests=max_requests, step=lambda: desk.steps)
        self._mcp = StreamableHTTPSessionManager(server_for(desk), json_response=True, stateless=True)
        self._mcp_requests = 0
        self._is_closing = asyncio.Event()
        started: Future[None] = Future()
        self._serving = asyncio.run_coroutine_threadsafe(self._serve(started), gateway.loop)
        started.result(60)
        self._admission = contextlib.ExitStack()
        self.key = self._admission.enter_context(gateway.admit(self._route))

    def addresses(self) -> dict[str, str]:
        """By variable, what follows the gateway's own address."""
        return {
            "ORCHARD_MCP_URL": MCP_PREFIX + self.key,
            "OPENAI_BASE_URL": "/v1",
            "OPENAI_API_BASE": "/v1",
            "ANTHROPIC_BASE_URL": "",
        }

    def keys(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": self.key, "ANTHROPIC_API_KEY": self.key}

    def settle(self) -> None:
        """A harness may exit on a stream's last event, a moment before the proxy has recorded it."""
        self.gateway.run(_until(lambda: self.recording.is_settled))

    def end_recording(self) -> None:
        self.gateway.run(self.recording.close())

    def close(self, trace: Trace, store_image: Callable[[bytes], str]) -> None:
        """Add what the proxy saw to the trace."""
        self._admission.close()
        self.end_recording()
        self.gateway.loop.call_soon_threadsafe(self._is_closing.set)
        self._serving.result()
        for png in self.recording.images.values():
            store_image(png)
        trace.nodes, trace.requests = self.recording.nodes or None, self.recording.requests or None

    async def _serve(self, started: "Future[None]") -> None:
        async with self._mcp.run():
            started.set_result(None)
            await self._is_closing.wait()
            await _until(lambda: not self._mcp_requests)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(MCP_PREFIX):
            await self.recording(scope, receive, send)
            return
        if _OTHER_SITE.match(Headers(scope=scope).get("origin", "")):
            refusal = PlainTextResponse("Pages of other sites may not call this server.", 403)
            await refusal(scope, receive, send)
            return
        self._mcp_requests += (is_call := scope["method"] == "POST")  # a GET may listen for ever
        try:
            await self._mcp.handle_request(scope, receive, send)
        finally:
            self._mcp_requests -= is_call
