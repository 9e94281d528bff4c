"""One episode's connection to one server, for code that is not async."""

import asyncio
import contextlib
import inspect
import json
import math
import os
import tempfile
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from typing import IO, Any, NamedTuple

from orchard_gym.core.background import resolve
from orchard_gym.core.errors import ToolError, describe
from orchard_gym.core.loading import import_extra
from orchard_gym.envs.claw.mounts.settings import Settings

_SECONDS_TO_START = 60.0  # at least, since `uvx` and `npx` first download the server
_SECONDS_TO_ANSWER = 10.0  # at least, before it is taken for gone
_SECONDS_TO_END = 10.0
_MOST_PAGES = 100
_LARGEST_EVENT = 64 << 20  # the SDK's own limit is 1 MiB
# The SDK raises these as it does a refusal, under codes that servers use too. But the call may have run.
_LOST_ANSWER = ("SSE stream ", "Failed to parse SSE message", "Failed to parse JSON response")


class Silent(Exception):
    """The server gave no answer: it is gone, or it hangs."""


class Reply(NamedTuple):
    """`text` is for the agent, and `value` for a scenario's references."""

    text: str
    value: Any


class Connection:
    """Connects at once. The SDK's client must live in one task, which runs on a thread of its own."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._mcp = import_extra("mcp", "serve", "Mounting an MCP server")
        self.settings, self._secrets = settings.expanded(name)
        self._holder = _Holder(self.settings)
        self._end = weakref.finalize(self, self._holder.end)

    def list_tools(self) -> list[dict[str, Any]]:
        async def all_pages(client: Any) -> list[dict[str, Any]]:
            tools, cursor = [], None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += [
                    tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools
                ]
                if not (cursor := page.next_cursor):
                    return tools
            raise ValueError("its list of tools does not end")

        seconds = max(self.settings.timeout, _SECONDS_TO_START)
        tools = self._ask(all_pages, seconds)
        return [self._secrets.hidden_in(tool) | {"name": tool["name"]} for tool in tools]

    def check(self, deadline: float) -> None:
        """Raises `Silent` unless it answers. Newer servers have no ping, and the session has no cache."""
        seconds = max(self.settings.timeout, _SECONDS_TO_ANSWER)
        self._ask(lambda client: client.session.list_tools(), seconds, deadline)

    def call(self, tool: str, arguments: dict[str, Any], deadline: float) -> Reply:
        async def call_tool(client: Any) -> Any:
            try:
                return await client.call_tool(tool, arguments)
            except self._mcp.MCPError as error:
                return error

        result = self._ask(call_tool, self.settings.timeout, deadline)
        if isinstance(result, Exception):
            if str(result).startswith(_LOST_ANSWER):
                raise Silent(self._secrets.hidden_in(str(result))[:200])
            self.check(deadline)  # the SDK reports a lost connection as it does a refusal
            raise ToolError(self._secrets.hidden_in(str(result)))
        texts = list(map(_text_of, result.content))
        if not texts and result.structured_content is not None:
            texts = [json.dumps(result.structured_content, ensure_ascii=False)]
        text = self._secrets.hidden_in("\n".join(texts))
        if result.is_error:
            raise ToolError(text or "The tool failed.")
        return Reply(text or "Done.", _value_of(self._secrets.hidden_in(result.structured_content), text))

    def last_words(self) -> str:
        """The end of what a command has written to its standard error."""
        log = self._holder.log.fileno()
        os.lseek(log, max(os.fstat(log).st_size - 65_536, 0), os.SEEK_SET)
        written = os.read(log, 65_536).decode(errors="replace")
        return " ".join(self._secrets.hidden_in(written).split())[-500:]

    def close(self) -> None:
        self._end()
        self._holder.thread.join(_SECONDS_TO_END)
        self._holder.log.close()

    def _ask(self, ask: Callable[[Any], Awaitable[Any]], seconds: float, deadline: float = math.inf) -> Any:
        async def answer() -> Any:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(self._holder.submit(ask))

        try:
            return resolve(answer(), deadline)
        except TimeoutError:
            raise Silent(f"no answer in {seconds:g} s") from None
        except Exception as error:
            raise Silent(self._secrets.hidden_in(describe(_innermost(error)))) from None


class _Holder:
    """The thread's side, which must not keep its `Connection` alive."""

    def __init__(self, settings: Settings) -> None:
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._loop = asyncio.new_event_loop()
        self._is_connected, self._is_unwanted = asyncio.Event(), asyncio.Event()
        self._client: Any = None
        self._life = self._loop.create_task(self._hold(settings))
        self.thread = threading.Thread(target=self._run, name="orchard-mcp", daemon=True)
        self.thread.start()

    def submit(self, ask: Callable[[Any], Awaitable[Any]]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(self._while_alive(ask), self._loop)

    def end(self) -> None:
        self._loop.call_soon_threadsafe(self._is_unwanted.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._wind_down())

    async def _wind_down(self) -> None:
        await self._is_unwanted.wait()
        if not self._is_connected.is_set():
            self._scope.cancel()
        await asyncio.wait([self._life], timeout=_SECONDS_TO_END / 2)
        self._scope.cancel()
        await asyncio.gather(self._life, return_exceptions=True)

    async def _hold(self, settings: Settings) -> None:
        import anyio

        # The SDK shields the ending of a process from this kind of cancelling, but not from asyncio's.
        with anyio.CancelScope() as self._scope:
            async with _client(settings, self.log) as self._client:
                self._is_connected.set()
                await self._is_unwanted.wait()

    async def _while_alive(self, ask: Callable[[Any], Awaitable[Any]]) -> Any:
        async def when_connected() -> Any:
            await self._is_connected.wait()
            return await ask(self._client)

        asking = asyncio.ensure_future(when_connected())
        try:
            await asyncio.wait([asking, self._life], return_when=asyncio.FIRST_COMPLETED)
            if self._life.done():
                raise self._life.exception() or ConnectionError("the connection is closed")
            return asking.result()
        finally:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)


@contextlib.asynccontextmanager
async def _client(settings: Settings, log: IO[str]) -> AsyncIterator[Any]:
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    async with contextlib.AsyncExitStack() as stack:
        transport: Any
        if settings.url:
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=settings.headers, timeout=None))
            has_limit = "max_sse_event_size" in inspect.signature(streamable_http_client).parameters
            limit: dict[str, Any] = {"max_sse_event_size": _LARGEST_EVENT} if has_limit else {}
            transport = streamable_http_client(settings.url, http_client=http, **limit)
        else:  # of our variables, the SDK passes on only PATH, HOME and the like
            command = mcp.StdioServerParameters(
                **settings.model_dump(include={"command", "args", "env", "cwd"})
            )
            transport = mcp.stdio_client(command, errlog=log)  # type: ignore[arg-type]
        client = await stack.enter_async_context(mcp.Client(transport))
        # A write has happened even if its result strays from the server's own schema.
        client.session.validate_tool_result = _accept  # type: ignore[method-assign]
        yield client


async def _accept(*_: Any, **__: Any) -> None:
    return None


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _text_of(block: Any) -> str:
    source = getattr(block, "resource", block)
    if isinstance(text := getattr(source, "text", None), str):
        return text
    return f"[{getattr(source, 'uri', None) or getattr(source, 'mime_type', block.type)}, not shown]"


def _value_of(structured: Any, text: str) -> Any:
    if isinstance(structured, dict) and structured.keys() == {"result"}:  # how SDKs wrap a plain value
        structured = structured["result"]
    if isinstance(value := text if structured is None else structured, str):
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(value), dict):
                return parsed
    return value
