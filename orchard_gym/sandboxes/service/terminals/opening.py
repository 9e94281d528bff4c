"""Open a terminal on whichever runtime a sandbox has. Only that runtime's modules are imported."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, cast

from orchard_gym.sandboxes.requests import Refused
from orchard_gym.sandboxes.service.fleet import Fleet
from orchard_gym.sandboxes.service.held_fleet import HeldFleet
from orchard_gym.sandboxes.service.terminals.terminal import Device, Terminal

if TYPE_CHECKING:
    from orchard_gym.sandboxes.docker import DockerSandbox
    from orchard_gym.sandboxes.local.sandbox import LocalSandbox
    from orchard_gym.sandboxes.service.pod_fleet import PodFleet

MAX_TERMINALS = 256
MAX_PER_SANDBOX = 8


class Places:
    """Counts the terminals of this process."""

    def __init__(self) -> None:
        self._taken = collections.Counter[tuple[str, str]]()

    @contextlib.contextmanager
    def take(self, owner: str, sandbox_id: str) -> Iterator[None]:
        if self._taken[owner, sandbox_id] >= MAX_PER_SANDBOX:
            raise Refused(f"The sandbox has its limit of {MAX_PER_SANDBOX} terminals.", status=503)
        if self._taken.total() >= MAX_TERMINALS:
            raise Refused(f"The service has its limit of {MAX_TERMINALS} terminals.", status=503)
        self._taken[owner, sandbox_id] += 1
        try:
            yield
        finally:
            self._taken -= collections.Counter([(owner, sandbox_id)])


@contextlib.asynccontextmanager
async def open_terminal(fleet: Fleet, owner: str, sandbox_id: str) -> AsyncIterator[Terminal]:
    with contextlib.ExitStack() as held:
        terminal = Terminal(await _open_device(fleet, owner, sandbox_id, held))
        try:
            yield terminal
        finally:
            await terminal.end()


async def _open_device(fleet: Fleet, owner: str, sandbox_id: str, held: contextlib.ExitStack) -> Device:
    if not isinstance(fleet, HeldFleet):
        from orchard_gym.sandboxes.service.terminals.kubernetes import PodDevice

        pods = cast("PodFleet", fleet)
        return await pods.call(PodDevice, pods.cluster, await pods.pod(owner, sandbox_id), held)
    session = await fleet.session(owner, sandbox_id)
    if fleet.runtime == "local":
        from orchard_gym.sandboxes.service.terminals.local import open_device

        return await open_device(session, cast("LocalSandbox", session.sandbox).root(), held)
    if fleet.runtime == "docker":
        from orchard_gym.sandboxes.service.terminals.docker import DockerDevice

        return await asyncio.to_thread(DockerDevice, cast("DockerSandbox", session.sandbox), held)
    raise Refused(f"{fleet.runtime} has no terminals. Only local, docker and kubernetes do.", status=501)
