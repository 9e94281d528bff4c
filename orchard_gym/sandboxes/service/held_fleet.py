"""Sandboxes that the service's own process holds, and that end with it: any backend but Kubernetes."""

import asyncio
import contextlib
import dataclasses
import os
import socket
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from orchard_gym.sandboxes.protocol import Backend, Sandbox
from orchard_gym.sandboxes.requests import Record, Request
from orchard_gym.sandboxes.service.fleet import (
    START_WAIT,
    Node,
    State,
    Wish,
    check_ready,
    full,
    taken,
    unknown,
)
from orchard_gym.sandboxes.session import Session

_STARTING_AT_ONCE = 16


@dataclasses.dataclass
class _Entry:
    sandbox_id: str
    wish: Wish
    created_at: float = dataclasses.field(default_factory=time.time)
    used_at: float = dataclasses.field(default_factory=time.monotonic)
    starting: "asyncio.Task[None]" = dataclasses.field(init=False)
    session: Session | None = None
    failure: Exception | None = None

    def state(self) -> State:
        failure = self.session.failure if self.session else self.failure
        return State(
            sandbox_id=self.sandbox_id,
            wish=self.wish,
            created_at=self.created_at,
            is_ready=self.session is not None and failure is None,
            failure=failure,
        )

    def has_expired(self) -> bool:
        if not self.starting.done() or (self.session and self.session.is_busy):
            return False
        used_at = max(self.used_at, self.session.used_at if self.session else 0)
        return time.monotonic() > used_at + self.wish.idle_seconds


class HeldFleet:
    takes_archives = True

    def __init__(self, runtime: str, backend: Backend, limit: int) -> None:
        self.runtime = self.namespace = runtime
        self.expired = 0
        self._backend, self._limit = backend, limit
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._starters = ThreadPoolExecutor(_STARTING_AT_ONCE, "orchard-start")
        self._workers = ThreadPoolExecutor(2 * limit, "orchard-session")  # made only as they are needed

    @property
    def count(self) -> int:
        return len(self._entries)

    async def create(self, owner: str, sandbox_id: str, wish: Wish) -> State:
        def start() -> Awaitable[Sandbox]:
            return asyncio.wrap_future(self._starters.submit(self._backend, wish.spec))

        return self._add(owner, sandbox_id, wish, start).state()

    async def fork(self, owner: str, sandbox_id: str, child_id: str, token: str) -> State:
        parent = await self.session(owner, sandbox_id)

        async def start() -> Sandbox:
            made: list[Sandbox] = []
            (await asyncio.wrap_future(parent.call(lambda: made.append(parent.sandbox.fork())))).checked()
            return made[0]

        wish = dataclasses.replace(self._entry(owner, sandbox_id).wish, token=token)
        child = self._add(owner, child_id, wish, start)
        await asyncio.wait([child.starting])
        if child.failure and self._entries.get((owner, child_id)) is child:
            del self._entries[owner, child_id]
        check_ready(state := child.state())
        return state

    async def describe(self, owner: str, sandbox_id: str, wait: float = 0) -> State:
        entry = self._entry(owner, sandbox_id)
        if wait and not entry.starting.done():
            await asyncio.wait([entry.starting], timeout=wait)
        return self._entry(owner, sandbox_id).state()

    async def list(self, owner: str) -> list[State]:
        return [entry.state() for key, entry in self._entries.items() if key[0] == owner]

    async def session(self, owner: str, sandbox_id: str) -> Session:
        if not self._entry(owner, sandbox_id).session:
            check_ready(await self.describe(owner, sandbox_id, START_WAIT))
        session = self._entry(owner, sandbox_id).session
        assert session is not None
        return session

    async def submit(self, owner: str, sandbox_id: str, request: Request) -> Record:
        return await asyncio.wrap_future((await self.session(owner, sandbox_id)).submit(request))

    async def touch(self, owner: str, sandbox_id: str) -> None:
        self._entry(owner, sandbox_id).used_at = time.monotonic()

    async def delete(self, owner: str, sandbox_id: str) -> None:
        entry = self._entry(owner, sandbox_id)
        ending = self._remove((owner, sandbox_id))
        if entry.session:  # an image may take minutes to pull, and nothing runs before that
            await asyncio.shield(ending)

    async def nodes(self) -> tuple[Node, ...]:
        size = float(os.cpu_count() or 1), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return (Node(socket.gethostname(), size, size),)

    async def tend(self) -> None:
        while True:
            await asyncio.sleep(1)
            for key in [key for key, entry in self._entries.items() if entry.has_expired()]:
                self.expired += 1
                self._remove(key)

    async def close(self) -> None:
        self._starters.shutdown(wait=False, cancel_futures=True)
        for key in [*self._entries]:
            self._remove(key)
        await asyncio.gather(*self._ending)

    def _entry(self, owner: str, sandbox_id: str) -> _Entry:
        if entry := self._entries.get((owner, sandbox_id)):
            return entry
        raise unknown(sandbox_id)

    def _add(
        self, owner: str, sandbox_id: str, wish: Wish, start: Callable[[], Awaitable[Sandbox]]
    ) -> _Entry:
        if known := self._entries.get((owner, sandbox_id)):
            if known.wish.token != wish.token:
                raise taken(sandbox_id)
            return known
        if len(self._entries) >= self._limit:
            raise full(self._limit)
        entry = self._entries[owner, sandbox_id] = _Entry(sandbox_id, wish)

        async def begin() -> None:
            try:
                entry.session = Session(await start(), wish.spec.workdir, self._workers)
            except Exception as error:
                entry.failure = error
            entry.used_at = time.monotonic()

        entry.starting = asyncio.create_task(begin())
        return entry

    def _remove(self, key: tuple[str, str]) -> "asyncio.Task[None]":
        entry = self._entries.pop(key)

        async def end() -> None:
            with contextlib.suppress(asyncio.CancelledError):  # it never started
                await entry.starting
            if entry.session:
                await asyncio.wrap_future(entry.session.close())

        task = asyncio.create_task(end())
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)
        return task
