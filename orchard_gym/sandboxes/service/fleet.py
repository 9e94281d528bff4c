"""The sandboxes of a service. Every method takes the owner, and knows only that owner's sandboxes."""

from dataclasses import dataclass
from typing import Any, Protocol

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.sandboxes.requests import Record, Refused, Request

START_WAIT = 30.0  # how long a request waits for its sandbox to start


@dataclass(frozen=True, kw_only=True)
class Wish:
    """A sandbox as it was asked for.

    Attributes:
        cpu: Cores, or None for the backend's own choice.
        archive_bytes: Room for archives that the client will unpack itself.
        token: The same for a retry of the same request, and for no other.
    """

    spec: SandboxSpec
    cpu: float | None
    idle_seconds: float
    archive_bytes: int
    token: str


@dataclass(frozen=True, kw_only=True)
class State:
    """A sandbox as it is. With a `failure` it is of no more use."""

    sandbox_id: str
    wish: Wish
    created_at: float
    is_ready: bool
    failure: Exception | None = None
    holdup: str = ""
    pod_name: str = ""


@dataclass(frozen=True)
class Node:
    """`capacity` and `allocatable` are cores and bytes of memory."""

    name: str
    capacity: tuple[float, int]
    allocatable: tuple[float, int]


class Fleet(Protocol):
    """`count` is of all owners' sandboxes, and `expired` is how many have idled out."""

    runtime: str
    namespace: str
    takes_archives: bool
    expired: int

    @property
    def count(self) -> int: ...

    async def create(self, owner: str, sandbox_id: str, wish: Wish) -> State:
        """Returns before the sandbox is ready."""

    async def fork(self, owner: str, sandbox_id: str, child_id: str, token: str) -> State:
        """Returns when the child is ready. The work goes on if the caller is cancelled."""

    async def describe(self, owner: str, sandbox_id: str, wait: float = 0) -> State:
        """Waits up to `wait` seconds until the sandbox is ready or has failed."""

    async def list(self, owner: str) -> list[State]: ...

    async def submit(self, owner: str, sandbox_id: str, request: Request) -> Record: ...

    async def touch(self, owner: str, sandbox_id: str) -> None:
        """Start the sandbox's idle time anew."""

    async def delete(self, owner: str, sandbox_id: str) -> None: ...

    async def nodes(self) -> "tuple[Node, ...]": ...

    async def tend(self) -> Any:
        """Clear up, until cancelled."""

    async def close(self) -> None: ...


class NeverStarted(Fault):
    """A sandbox's own failure, where the same code could also be the service's."""


def unknown(sandbox_id: str) -> Refused:
    return Refused(
        f"There is no sandbox {sandbox_id}. It may have been deleted, or have expired.", status=404
    )


def taken(sandbox_id: str) -> Refused:
    return Refused(f"Another request has made the sandbox {sandbox_id} already.", status=409)


def full(limit: int) -> Refused:
    return Refused(f"The service has its limit of {limit} sandboxes.", status=503)


def check_ready(state: State) -> None:
    if isinstance(state.failure, Fault) and state.failure.code in ("sandbox_unavailable", "setup_failed"):
        raise NeverStarted(state.failure)
    if state.failure:
        raise state.failure.with_traceback(None)
    if not state.is_ready:
        raise Refused(f"The sandbox {state.sandbox_id} is not ready yet. {state.holdup}".strip(), status=409)
