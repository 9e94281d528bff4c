"""The agent's end of its connections. It starts no thread, since commands may hold every process slot."""

import collections
import contextlib
import functools
import os
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from orchard_gym.sandboxes.kubernetes import frames
from orchard_gym.sandboxes.requests import Record, Request
from orchard_gym.sandboxes.session import Session


class _Host:
    """The relay is what a host's `exec` started. It hands over its stdin and stdout."""

    def __init__(self, relay: socket.socket, session: Session, wake: Callable[[], None]) -> None:
        self._relay, self._session, self._wake = relay, session, wake
        self._streams: list[int] = []
        self._unpacker = frames.Unpacker()
        self._answers: collections.deque[dict[str, Any]] = collections.deque()
        self._unsent = memoryview(b"")

    def watch(self, poll: "select.poll") -> None:
        poll.register(self._streams[0] if self._streams else self._relay, select.POLLIN)
        if self._unsent or self._answers:
            poll.register(self._streams[1], select.POLLOUT)

    def attend(self, ready: dict[int, int]) -> None:
        """Raises once the host is gone."""
        if self._relay.fileno() in ready:
            self._streams = socket.recv_fds(self._relay, 1, 2)[1]
            if len(self._streams) != 2:
                raise EOFError
            os.set_blocking(self._streams[1], False)
        elif self._streams and self._streams[0] in ready:
            if not (chunk := os.read(self._streams[0], 1 << 16)):
                raise EOFError
            for fields in self._unpacker.feed(chunk):
                self._take(fields.pop("number"), Request(**fields))
        if self._answers and not self._unsent:
            self._unsent = memoryview(frames.pack(self._answers.popleft()))
        if self._unsent:
            with contextlib.suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._streams[1], self._unsent) :] or memoryview(b"")

    def close(self) -> None:
        for stream in self._streams:
            os.close(stream)
        self._relay.close()

    def _take(self, number: int, request: Request) -> None:
        if request.action in ("ping", "touch"):
            if request.action == "touch":
                self._session.used_at = time.monotonic()
            self._answers.append({"number": number})
        else:
            future = self._session.close() if request.action == "end" else self._session.submit(request)
            future.add_done_callback(functools.partial(self._answer, number))

    def _answer(self, number: int, done: "Future[Record]") -> None:
        self._answers.append({"number": number, **vars(done.result())})
        self._wake()


def serve(listener: socket.socket, session: Session, is_wanted: Callable[[], bool]) -> None:
    """Serve whoever connects, for as long as the sandbox `is_wanted`."""
    bell = os.eventfd(0)
    hosts: list[_Host] = []
    while is_wanted():
        poll = select.poll()
        for source in (listener.fileno(), bell):
            poll.register(source, select.POLLIN)
        for host in hosts:
            host.watch(poll)
        ready = dict(poll.poll(1000))
        if bell in ready:
            os.eventfd_read(bell)
        for host in list(hosts):
            try:
                host.attend(ready)
            except Exception:  # one host's trouble must not end the sandbox
                hosts.remove(host)
                host.close()
        if listener.fileno() in ready:
            hosts.append(_Host(listener.accept()[0], session, lambda: os.eventfd_write(bell, 1)))
