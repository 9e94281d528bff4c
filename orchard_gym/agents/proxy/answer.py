"""What a harness is sent. It is kept, so that a retry can join it or hear it again."""

import asyncio
import contextvars
import json
import logging
from collections.abc import Callable

from starlette.types import Receive, Send

Headers = list[tuple[bytes, bytes]]

# An app aborts a connection by returning early. Uvicorn would print that as the app's mistake.
_is_aborting = contextvars.ContextVar("is_aborting", default=False)
logging.getLogger("uvicorn.error").addFilter(lambda record: not _is_aborting.get())


class Answer:
    """Grows while any number of connections are sent it.

    Attributes:
        is_whole: The pieces so far hold the whole message.
        listeners: The connections that are open and waiting for it.
    """

    def __init__(self) -> None:
        self.status: int | None = None
        self.pieces: list[bytes] = []
        self.is_whole = False
        self.is_ended = False
        self.listeners: set[asyncio.Event] = set()
        self._headers: Headers = []
        self._is_broken = False

    def start(self, status: int, headers: Headers) -> None:
        self.status, self._headers = status, headers
        self._wake()

    def add(self, piece: bytes) -> None:
        self.pieces.append(piece)
        self._wake()

    def end(self, *, is_broken: bool = False) -> None:
        if not self.is_ended:
            self.is_ended, self._is_broken = True, is_broken
            self._wake()

    def complete(self, status: int, headers: Headers, body: bytes) -> None:
        self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        self.add(body)
        self.is_whole = True
        self.end()

    def fail(self, status: int, message: str) -> "Answer":
        """With an error that OpenAI's and Anthropic's clients both read. A stream can only be broken off."""
        if self.status is not None:
            self.end(is_broken=True)
            return self
        is_final = status < 500
        error = {"type": "invalid_request_error" if is_final else "api_error", "message": message}
        headers = [
            (b"content-type", b"application/json"),
            (b"x-should-retry", b"false" if is_final else b"true"),
        ]
        self.complete(status, headers, json.dumps({"type": "error", "error": error}).encode())
        return self

    def _wake(self) -> None:
        for listener in self.listeners:
            listener.set()

    async def send_to(
        self, receive: Receive, send: Send, on_whole: Callable[[], None] = lambda: None
    ) -> None:
        """`on_whole` is called just before the message's last piece goes to a harness that is still there."""
        changed = asyncio.Event()
        self.listeners.add(changed)

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self.listeners.discard(changed)
            changed.set()

        watching = asyncio.create_task(watch())
        try:
            if self.status is not None:
                await asyncio.sleep(0)  # to learn whether the harness has already left
            await self._follow(changed, send, on_whole)
        finally:
            self.listeners.discard(changed)
            watching.cancel()

    async def _follow(self, changed: asyncio.Event, send: Send, on_whole: Callable[[], None]) -> None:
        sent, is_started, is_told = 0, False, False
        while changed in self.listeners:
            changed.clear()
            if self.status is not None:
                if not is_started:
                    is_started = True
                    await send(
                        {"type": "http.response.start", "status": self.status, "headers": self._headers}
                    )
                body, sent = b"".join(self.pieces[sent:]), len(self.pieces)
                is_ended, is_broken = self.is_ended, self._is_broken
                if self.is_whole and not is_told:
                    is_told = True
                    on_whole()
                await send(
                    {"type": "http.response.body", "body": body, "more_body": is_broken or not is_ended}
                )
                if is_ended:
                    _is_aborting.set(is_broken)
                    return
            await changed.wait()
