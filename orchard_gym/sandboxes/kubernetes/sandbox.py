"""`KubernetesSandbox`: a pod per sandbox, on any image that has a shell."""

import contextlib
import os
import secrets

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.holding import release_with
from orchard_gym.sandboxes.kubernetes import pod
from orchard_gym.sandboxes.kubernetes.cluster import Cluster, connect
from orchard_gym.sandboxes.kubernetes.link import Link
from orchard_gym.sandboxes.kubernetes.manifest import Order, pod_manifest
from orchard_gym.sandboxes.protocol import (
    DEFAULT_MAX_OUTPUT,
    DEFAULT_MAX_READ,
    DEFAULT_TIMEOUT,
    CommandResult,
    SandboxSpec,
    SandboxWrecked,
    archive_identity,
    unpack_archives,
)


def _delete(cluster: Cluster, name: str) -> None:
    with contextlib.suppress(Fault):  # then its agent ends it, and a later run deletes it
        cluster.delete(name)


class KubernetesSandbox:
    def __init__(self, spec: SandboxSpec, *, _parent: "KubernetesSandbox | None" = None) -> None:
        self.spec = spec
        self.pod_name = f"orchard-{secrets.token_hex(10)}"
        self._owner_pid = os.getpid()
        self._held = contextlib.ExitStack()
        self._release = release_with(self, self._held)
        try:
            self._start(_parent)
        except BaseException:
            self.close()
            raise

    def _start(self, parent: "KubernetesSandbox | None") -> None:
        cluster = connect()
        order = Order(
            spec=self.spec,
            cpu=cluster.settings.cpu,
            idle_seconds=cluster.settings.grace,
            archive_bytes=sum(archive_identity(archive)[1] for archive in self.spec.archives.values()),
            is_fork=parent is not None,
        )
        self._held.callback(_delete, cluster, self.pod_name)
        uid = cluster.create(pod_manifest(self.pod_name, storage.owner(), order, cluster.settings))[
            "metadata"
        ]["uid"]
        try:
            pod.await_start(cluster, self.pod_name, uid)
            self._link = Link(cluster, self.pod_name, uid, keeps_alive=True)
            self._held.callback(pod.end, self._link)
            self._pod().ask("state")
            unpack_archives(self, {} if parent else self.spec.archives)
        except (SandboxWrecked, OSError) as error:  # no agent has acted yet
            raise Fault(f"The sandbox did not start: {error}", code="sandbox_unavailable") from None
        if parent:
            pod.copy_into(parent._link, self._link)

    def _pod(self) -> pod.Pod:
        if os.getpid() != self._owner_pid:
            raise Fault("The sandbox belongs to another process.", code="sandbox_lost")
        return pod.Pod(self._link)

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        record = self._pod().ask("run", command=command, timeout=timeout, max_output=max_output)
        return CommandResult(output=record.data.decode(), **record.result)

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        return self._pod().read(path, max_bytes=max_bytes)

    def write(self, path: str, data: bytes) -> None:
        self._pod().write(path, data)

    def fork(self) -> "KubernetesSandbox":
        self._pod().ask("state")
        return KubernetesSandbox(self.spec, _parent=self)

    def close(self) -> None:
        self._release()
