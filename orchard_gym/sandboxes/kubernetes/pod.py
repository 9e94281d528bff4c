"""Use a pod through its link, from a thread that may wait."""

import contextlib
import secrets
import time
from typing import Any

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.sandboxes import parts
from orchard_gym.sandboxes.copying import copy_files
from orchard_gym.sandboxes.execution import Execution
from orchard_gym.sandboxes.kubernetes import status
from orchard_gym.sandboxes.kubernetes.cluster import Cluster
from orchard_gym.sandboxes.kubernetes.link import Link
from orchard_gym.sandboxes.kubernetes.manifest import Object
from orchard_gym.sandboxes.protocol import DEFAULT_MAX_OUTPUT, DEFAULT_MAX_READ, SandboxWrecked
from orchard_gym.sandboxes.requests import Record, Refused, Request, execution_of


def lateness(cluster: Cluster, pod: Object, waited: float) -> Fault | None:
    timeout = cluster.settings.start_timeout
    if status.has_started(pod) or waited <= timeout:
        return None
    return Fault(
        f"The sandbox's pod did not start in {timeout:g} s: {status.holdup(pod)}", code="sandbox_unavailable"
    )


def poll_interval(waited: float) -> float:
    return min(0.1 + waited / 20, 2)


def await_start(cluster: Cluster, name: str, uid: str) -> None:
    start = time.monotonic()
    while True:
        pod, waited = cluster.get(name, uid), time.monotonic() - start
        if error := status.ending(pod):
            raise error
        assert pod is not None
        if status.is_running(pod):
            return
        if error := lateness(cluster, pod, waited):
            raise error
        check_not_stopped()
        time.sleep(poll_interval(waited))


def end(link: Link) -> None:
    """End the processes now. Deleting the pod alone would take some seconds."""
    with contextlib.suppress(TimeoutError):
        link.submit(Request("end")).result(5)
    link.close()


class Pod:
    """With `copying`, a fork's child that is still being filled."""

    def __init__(self, link: Link, *, copying: bool = False) -> None:
        self._link = link
        self._marks = {"copying": True} if copying else {}

    def ask(self, action: str, data: bytes = b"", **arguments: Any) -> Record:
        request_id = "" if action in ("read", "state") else secrets.token_hex(12)
        answer = self._link.submit(Request(action, arguments | self._marks, data, request_id))
        while True:
            check_not_stopped()
            try:
                record = answer.result(0.2)
            except TimeoutError:
                continue
            return record.checked()

    def execute(self, script: str, *, timeout: float) -> Execution:
        return execution_of(
            self.ask("execute", script=script, timeout=timeout, max_output=DEFAULT_MAX_OUTPUT)
        )

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        def read(size: int, offset: int | None) -> bytes:
            return self.ask("read", path=path, max_bytes=size, offset=offset).data

        return parts.read_whole(read, path, max_bytes)

    def write(self, path: str, data: bytes) -> None:
        parts.write_whole(lambda part, append: self.ask("write", part, path=path, append=append), data)


def copy_into(parent_link: Link, child_link: Link) -> None:
    """Complete a fork. It may be tried again, until one try has succeeded."""
    parent, child = Pod(parent_link), Pod(child_link, copying=True)
    try:
        if child.ask("state").result["awaits_copy"]:
            state = parent.ask("state")
            copy_files(parent, child, since=state.result["started_at"])
            child.ask("adopt", state.data)
    except Refused as refusal:
        if refusal.status != 409:  # else another replica has completed it
            raise
    except SandboxWrecked as error:
        if parent_link.failure:
            raise
        raise ForkError(f"The sandbox's files cannot be copied: {error}") from None
