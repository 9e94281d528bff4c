"""One attempt at the model's server. It goes on if the harness leaves, since a retry may come for it."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import aiohttp

from orchard_gym.agents.proxy.answer import Answer, Headers
from orchard_gym.agents.proxy.apis.base import MALFORMED, Json, Stream
from orchard_gym.agents.proxy.events import field_of, split_events
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import InputError
from orchard_gym.models.causes import broken_off, status_in

MAX_REPLY_BYTES = 256 << 20
# Not `location`: a harness would follow it past the recording.
_RELAYED_HEADERS = (
    b"content-type",
    b"retry-after",
    b"x-should-retry",
    b"request-id",
    b"x-request-id",
    b"x-ratelimit-",
    b"anthropic-",
)


@dataclass(frozen=True)
class Call:
    """What is sent to the server."""

    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes | None


@dataclass(frozen=True)
class Outcome:
    """`status` is none if no whole answer came, `body` if it is no JSON object. `text` is for errors."""

    status: int | None
    text: bytes
    body: Json | None = None
    is_misconfigured: bool = False


class _TooLarge(Exception):
    pass


class _BrokenOff(Exception):
    """A harness would act on the half of a reply that came, as if the model had meant it."""


class Exchange:
    """Calls `on_outcome` once, before the harness has the answer's end, unless it is cancelled first."""

    def __init__(
        self,
        upstream: Upstream,
        call: Call,
        on_outcome: Callable[[Outcome, float], None] = lambda outcome, seconds: None,
        stream: Stream | None = None,
        *,
        hides_usage: bool = False,
    ) -> None:
        self.answer = Answer()
        self._upstream = upstream
        self._on_outcome: Callable[[Outcome, float], None] | None = on_outcome
        self._stream = stream
        self._hides_usage = hides_usage
        self._is_unreadable = False
        self._started = time.perf_counter()
        self.task = asyncio.create_task(self._run(call))
        self.task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[None]) -> None:
        if task.cancelled() and self.answer.is_whole:  # the harness did not wait for the usage
            self._settle_stream()
        if not self.answer.is_ended:
            self.answer.fail(400, "The episode has ended.")
        self._stream = self._on_outcome = None

    def _settle(self, outcome: Outcome) -> None:
        report, self._on_outcome = self._on_outcome, None
        if report:
            report(outcome, time.perf_counter() - self._started)

    async def _run(self, call: Call) -> None:
        try:
            sending = self._upstream.send(call.method, call.path, call.query, call.headers, call.body)
            async with await sending as response:
                if response.status == 200 and response.content_type == "text/event-stream":
                    await self._relay_stream(response)
                else:
                    await self._relay_whole(response)
        except InputError as error:
            self._settle(Outcome(None, str(error).encode(), is_misconfigured=True))
            self.answer.fail(400, str(error))
        except _BrokenOff as error:
            self._settle(Outcome(502, str(error).encode()))
            self.answer.fail(502, f"The model's server broke off its reply: {error}")
        except Exception as error:  # whatever it is, the harness must get an answer and not the blame
            self._break(504 if isinstance(error, TimeoutError) else 502, _cause(error))

    def _break(self, status: int, cause: str) -> None:
        if self._on_outcome is None and self.answer.status is not None:  # the last event has come
            self.answer.end()
            return
        what = "cannot be reached" if self.answer.status is None else "broke off its stream"
        message = f"The model's server {what}: {cause}."
        self._settle(Outcome(None, message.encode()))
        self.answer.fail(status, message)

    def _headers(self, response: aiohttp.ClientResponse) -> Headers:
        named = ((name.lower(), value) for name, value in response.raw_headers)
        return [
            (name, self._upstream.mask(value)) for name, value in named if name.startswith(_RELAYED_HEADERS)
        ]

    async def _relay_whole(self, response: aiohttp.ClientResponse) -> None:
        data = b"".join([chunk async for chunk in _chunks(response)])
        data = self._upstream.mask(data, is_error=response.status >= 300)
        body = _object(data)
        if response.status < 300 and (said := broken_off(body)):
            raise _BrokenOff(said)
        self._settle(Outcome(response.status, data, body))
        self.answer.complete(response.status, self._headers(response), data)

    async def _relay_stream(self, response: aiohttp.ClientResponse) -> None:
        self.answer.start(200, self._headers(response))
        async for event in split_events(_chunks(response)):
            event = self._upstream.mask(event)
            if self._read(event):
                self.answer.add(event)
        if self.answer.is_whole or self._is_unreadable:
            self._settle_stream()
        self._break(502, "it ended before the reply did")

    def _read(self, event: bytes) -> bool:
        """Says whether the harness gets the event."""
        if (stream := self._stream) is None or self._on_outcome is None:
            return True
        data = field_of(event, b"data")
        if data.strip() == b"[DONE]":
            self.answer.is_whole = True
            self._settle_stream()
            return True
        if not data:
            if error := field_of(event, b"error"):  # older llama.cpp
                self._settle(Outcome(status_in(_object(error) or {}), error))
            return True
        content = _object(data) or {}
        if content.get("error") or content.get("type") in ("error", "response.failed"):
            self._settle_error(content)
            return True
        if said := broken_off(content):
            raise _BrokenOff(said)
        try:
            stream.add(content)
        except MALFORMED:
            self._is_unreadable = True
        # A reply that lacks a piece is not what the model wrote. A torn last event is a break.
        self._is_unreadable |= not content and event.endswith((b"\n", b"\r")) and data.startswith(b"{")
        self.answer.is_whole = stream.is_whole
        if stream.is_over:
            self._settle_stream()
        return not (self._hides_usage and content.get("usage") and not content.get("choices"))

    def _settle_error(self, event: Json) -> None:
        holder = event["response"] if isinstance(event.get("response"), dict) else event
        error = holder.get("error") or event  # a failed response repeats the prompt, which could say anything
        self._settle(Outcome(status_in(error), json.dumps(error).encode()))

    def _settle_stream(self) -> None:
        if self._stream is None or self._on_outcome is None:
            return
        try:
            # The key may have come in pieces.
            data = (
                b"" if self._is_unreadable else self._upstream.mask(json.dumps(self._stream.body()).encode())
            )
        except MALFORMED:
            data = b""
        self._settle(Outcome(200, data or b"a stream that cannot be read", _object(data)))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise _TooLarge
        yield chunk


def _object(data: bytes) -> Json | None:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) else None


def _cause(error: Exception) -> str:
    """Not the error's own text, which holds the URL."""
    if isinstance(error, _TooLarge):
        return f"its reply is larger than {MAX_REPLY_BYTES >> 20} MiB"
    if isinstance(error, TimeoutError):
        return "it was silent for longer than the timeout"
    if (
        isinstance(error, OSError)
        and not isinstance(error, aiohttp.ClientSSLError)
        and (error.errno or 0) > 0
    ):
        return os.strerror(error.errno or 0)
    return type(error).__name__
