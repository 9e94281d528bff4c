"""Sandboxes on Kubernetes. The pods hold all state, so any replica serves any of them."""

import asyncio
import contextlib
import dataclasses
import functools
import hashlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from kubernetes.utils.quantity import parse_quantity

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.sandboxes.kubernetes import pod as pods
from orchard_gym.sandboxes.kubernetes import status
from orchard_gym.sandboxes.kubernetes.cluster import Cluster
from orchard_gym.sandboxes.kubernetes.link import Link
from orchard_gym.sandboxes.kubernetes.manifest import Object, Order, order_of, pod_manifest
from orchard_gym.sandboxes.protocol import SandboxWrecked
from orchard_gym.sandboxes.requests import Record, Refused, Request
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

T = TypeVar("T")

_SWEEP_SECONDS = 15.0
_log = logging.getLogger(__name__)


def _name(owner: str, sandbox_id: str) -> str:
    return "orchard-" + hashlib.sha256(f"{owner} {sandbox_id}".encode()).hexdigest()[:24]


def _is_readable(pod: Object) -> bool:
    order = order_of(pod)
    return order is not None and {"sandbox_id", "token"} <= order.notes.keys()


def _order(pod: Object) -> Order:
    if (order := order_of(pod)) and _is_readable(pod):
        return order
    # During an upgrade, a retry may reach a replica that can.
    raise Refused(
        "Another release of the service made this sandbox, which this one can only delete.", status=503
    )


def _is_gone(pod: Object) -> bool:
    is_deleted = "deletionTimestamp" in pod["metadata"]
    return status.has_expired(pod) or (
        is_deleted and getattr(status.ending(pod), "code", "") != "sandbox_evicted"
    )


class PodFleet:
    runtime = "kubernetes"
    takes_archives = False  # a replica's disk would be a second store

    def __init__(self, cluster: Cluster, limit: int) -> None:
        self.cluster = cluster
        self.namespace = cluster.namespace
        self.expired = 0
        self._limit = limit
        self._names: set[str] = set()  # as of the last sweep, and what this replica has done since
        self._links: dict[str, Link] = {}
        self._forks: dict[tuple[str, str], asyncio.Task[State]] = {}
        self._callers = ThreadPoolExecutor(48, "orchard-cluster")
        self._copiers = ThreadPoolExecutor(16, "orchard-fork")

    @property
    def count(self) -> int:
        return len(self._names)

    async def create(self, owner: str, sandbox_id: str, wish: Wish) -> State:
        order = Order(
            spec=wish.spec,
            cpu=wish.cpu or self.cluster.settings.cpu,
            idle_seconds=wish.idle_seconds,
            archive_bytes=wish.archive_bytes,
            is_served=True,
        )
        return self._state(await self._create(owner, sandbox_id, order, wish.token))

    async def fork(self, owner: str, sandbox_id: str, child_id: str, token: str) -> State:
        key = _name(owner, child_id), token
        if key not in self._forks:
            self._forks[key] = asyncio.create_task(self._fork(owner, sandbox_id, child_id, token))
            self._forks[key].add_done_callback(functools.partial(self._forget_later, key))
        task = self._forks[key]
        await asyncio.wait([task])
        self._forget(key, task)  # so that a retry after a 503 starts anew
        return task.result()

    async def describe(self, owner: str, sandbox_id: str, wait: float = 0) -> State:
        return self._state(await self.pod(owner, sandbox_id, wait))

    async def list(self, owner: str) -> list[State]:
        found = await self.call(self.cluster.pods, owner)
        return [self._state(pod) for pod in found if _is_readable(pod) and not _is_gone(pod)]

    async def submit(self, owner: str, sandbox_id: str, request: Request) -> Record:
        return await asyncio.wrap_future((await self._link(owner, sandbox_id)).submit(request))

    async def touch(self, owner: str, sandbox_id: str) -> None:
        if _name(owner, sandbox_id) in self._links or (await self.describe(owner, sandbox_id)).is_ready:
            (await self.submit(owner, sandbox_id, Request("touch"))).checked()

    async def delete(self, owner: str, sandbox_id: str) -> None:
        pod = await self._find(owner, sandbox_id)
        name = pod["metadata"]["name"]
        await self.call(self.cluster.delete, name, pod["metadata"]["uid"])
        self._names.discard(name)
        if link := self._links.pop(name, None):
            await self.call(pods.end, link)

    async def nodes(self) -> tuple[Node, ...]:
        def size(amounts: Object) -> tuple[float, int]:
            return float(parse_quantity(amounts["cpu"])), int(parse_quantity(amounts["memory"]))

        return tuple(
            Node(
                node["metadata"]["name"],
                size(node["status"]["capacity"]),
                size(node["status"]["allocatable"]),
            )
            for node in await self.call(self.cluster.nodes)
        )

    async def tend(self) -> None:
        while True:
            names, links = set(self._names), dict(self._links)
            try:
                kept, swept = await self.call(self.cluster.sweep)
            except Fault as fault:
                _log.warning("%s", fault)
            else:
                self.expired += sum(map(status.has_expired, swept))
                living = [pod["metadata"] for pod in kept if "deletionTimestamp" not in pod["metadata"]]
                listed = {metadata["name"] for metadata in living}
                self._names = (listed - (names - self._names)) | (self._names - names)
                uids = {metadata["uid"] for metadata in living}
                for name, link in links.items():
                    if link.failure and link.uid not in uids and self._links.get(name) is link:
                        del self._links[name]
            await asyncio.sleep(_SWEEP_SECONDS)

    async def close(self) -> None:
        """The pods stay, for the next replica."""
        for task in self._forks.values():
            task.cancel()  # or it would fail with its links, and delete the child
        for link in self._links.values():
            link.close()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._callers.submit(function, *arguments))

    async def pod(self, owner: str, sandbox_id: str, wait: float = 0) -> Object:
        start = time.monotonic()
        while True:
            pod = await self._find(owner, sandbox_id)
            state, waited = self._state(pod), time.monotonic() - start
            if state.is_ready or state.failure or waited >= wait:
                return pod
            await asyncio.sleep(min(pods.poll_interval(time.time() - state.created_at), wait - waited))

    async def _find(self, owner: str, sandbox_id: str) -> Object:
        pod = await self.call(self.cluster.get, _name(owner, sandbox_id))
        if pod is None or _is_gone(pod):
            raise unknown(sandbox_id)
        return pod

    def _forget_later(self, key: tuple[str, str], task: "asyncio.Task[State]") -> None:
        """A failure is kept for a while, so that a client that polls learns of it."""
        has_failed = task.cancelled() or task.exception()
        asyncio.get_running_loop().call_later(60 if has_failed else 0, self._forget, key, task)

    def _forget(self, key: tuple[str, str], task: "asyncio.Task[State]") -> None:
        if self._forks.get(key) is task:
            del self._forks[key]

    async def _create(self, owner: str, sandbox_id: str, order: Order, token: str) -> Object:
        name = _name(owner, sandbox_id)
        if len(self._names - {name}) >= self._limit:
            raise full(self._limit)
        order = dataclasses.replace(order, notes={"sandbox_id": sandbox_id, "token": token})
        manifest = pod_manifest(name, owner, order, self.cluster.settings)
        self._names.add(name)
        try:
            for _ in range(100):
                if not _is_gone(pod := await self.call(self.cluster.create, manifest)):
                    break
                await self.call(self.cluster.delete, name, pod["metadata"]["uid"])
                await asyncio.sleep(0.2)
            else:
                raise Refused(f"An earlier sandbox {sandbox_id} is still being deleted.", status=503)
        except Fault:
            self._names.discard(name)
            raise
        if _order(pod).notes["token"] != token:
            raise taken(sandbox_id)
        return pod

    async def _fork(self, owner: str, sandbox_id: str, child_id: str, token: str) -> State:
        parent = await self._link(owner, sandbox_id)
        order = dataclasses.replace(_order(await self.pod(owner, sandbox_id)), is_fork=True)
        await self._create(owner, child_id, order, token)
        try:
            while not (state := await self.describe(owner, child_id, order.idle_seconds / 4)).is_ready:
                if state.failure:
                    raise state.failure
                await self.touch(owner, sandbox_id)
            child = await self._link(owner, child_id)
            await asyncio.wrap_future(self._copiers.submit(pods.copy_into, parent, child))
        except (Fault, ForkError, SandboxWrecked):
            with contextlib.suppress(Fault):
                await self.delete(owner, child_id)
            raise
        return state

    async def _link(self, owner: str, sandbox_id: str) -> Link:
        name = _name(owner, sandbox_id)
        link = self._links.get(name)
        if link and not link.failure:
            return link
        pod = await self.pod(owner, sandbox_id, START_WAIT)
        # Through another replica, a new sandbox may have taken a wrecked one's name.
        if link and isinstance(link.failure, SandboxWrecked) and link.uid == pod["metadata"]["uid"]:
            return link
        check_ready(self._state(pod))
        if self._links.get(name) in (None, link):
            self._links[name] = Link(self.cluster, name, pod["metadata"]["uid"], keeps_alive=False)
        return self._links[name]

    def _state(self, pod: Object) -> State:
        order = _order(pod)
        created_at = status.seconds_of(pod["metadata"]["creationTimestamp"])
        failure = status.ending(pod) or pods.lateness(self.cluster, pod, time.time() - created_at)
        is_ready = failure is None and status.has_started(pod)
        return State(
            sandbox_id=order.notes["sandbox_id"],
            wish=Wish(
                spec=order.spec,
                cpu=order.cpu,
                idle_seconds=order.idle_seconds,
                archive_bytes=order.archive_bytes,
                token=order.notes["token"],
            ),
            created_at=created_at,
            is_ready=is_ready,
            failure=failure,
            holdup="" if is_ready else status.holdup(pod),
            pod_name=pod["metadata"]["name"],
        )
