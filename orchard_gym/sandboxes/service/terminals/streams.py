"""Descriptors and sockets for the event loop. Nothing is read ahead, so a slow reader slows the writer."""

import asyncio
import os
import ssl
from collections.abc import Callable
from typing import Any, Protocol

CHUNK = 1 << 16
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Stream(Protocol):
    """One task may read while another writes."""

    async def read(self) -> bytes:
        """Empty at the end."""

    async def write(self, data: bytes) -> None:
        """Drops what the other end is no longer there for; `read` tells of that."""


class RawStream:
    """Whoever made the descriptor closes it, once no task uses the stream."""

    def __init__(
        self, descriptor: int, receive: Callable[[int], bytes], send: Callable[[bytes], int]
    ) -> None:
        self._descriptor, self._receive, self._send = descriptor, receive, send
        self._writing = asyncio.Lock()

    @classmethod
    def of_descriptor(cls, descriptor: int) -> "RawStream":
        os.set_blocking(descriptor, False)
        return cls(
            descriptor, lambda size: os.read(descriptor, size), lambda data: os.write(descriptor, data)
        )

    @classmethod
    def of_socket(cls, connection: Any) -> "RawStream":
        connection.setblocking(False)
        return cls(connection.fileno(), connection.recv, connection.send)

    def read_now(self) -> bytes | None:
        try:
            return self._receive(CHUNK)
        except _NOT_READY:
            return None
        except OSError:  # which is how a pseudo-terminal ends
            return b""

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # a flood must leave the other requests their turn
        while (data := self.read_now()) is None:
            await self.readable()
        return data

    async def readable(self) -> None:
        loop = asyncio.get_running_loop()
        await self._until(loop.add_reader, loop.remove_reader)

    async def write(self, data: bytes) -> None:
        loop = asyncio.get_running_loop()
        async with self._writing:
            while data:
                try:
                    data = data[self._send(data) :]
                except _NOT_READY:
                    await self._until(loop.add_writer, loop.remove_writer)
                except OSError:
                    return

    async def _until(self, watch: Callable[..., object], unwatch: Callable[[int], object]) -> None:
        ready = asyncio.Event()
        watch(self._descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            unwatch(self._descriptor)
