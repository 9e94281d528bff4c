"""One sandbox of an Orchard Env, through that service's own routes, and who is to blame if it ends.

Orchard's agent shares its container with the commands. So an agent that is gone while its pod is
still there counts against what ran inside, and all else is a fault.
"""

import base64
import contextlib
import errno
import secrets
import time
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from orchard_gym.core.errors import Fault
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.sandboxes.protocol import MiB, SandboxSpec, SandboxWrecked
from orchard_gym.sandboxes.remote.connection import Connection
from orchard_gym.sandboxes.remote.heartbeat import beating
from orchard_gym.sandboxes.remote.sandbox import delete
from orchard_gym.sandboxes.requests import MAX_SECONDS, Refused, decode_error
from orchard_gym.sandboxes.shell import PATIENCE

T = TypeVar("T")

_AGENT_MEMORY = 128 * MiB  # Orchard's agent counts against the container's limit
_IDLE_SECONDS = 180  # Orchard's default, which it does not tell
_START_SECONDS = 900  # it does not tell of an image that cannot be pulled either
_DELETION_SECONDS = 5  # a pod that is being deleted first shows as failed
_PROBE_SECONDS = 35  # in which the node's probes find that the agent is gone, or back
_POLL = 2
_ENDLESS = "a request does not end"
_ENDED_FROM_INSIDE = ("Error", "OOMKilled", "Pod exited")


class _Unanswered(Fault):
    """The service took a job, and has no result for it."""


class PlainPod:
    def __init__(self, connection: Connection) -> None:
        self.sandbox_id = secrets.token_hex(12)
        self._connection = connection
        self._path = f"/sandboxes/{self.sandbox_id}"

    def start(self, spec: SandboxSpec, held: contextlib.ExitStack) -> None:
        """`held` gets what ends it."""
        held.callback(delete, self._connection, self._path)
        body = {
            "sandbox_id": self.sandbox_id,
            "image": spec.image,
            "block_network": not spec.network,
            "memory": str(spec.limits.memory_bytes + _AGENT_MEMORY),
            "timeout": _START_SECONDS,
        }
        try:
            self._connection.json("POST", "/sandboxes", body, code="sandbox_unavailable")
        except Refused as refusal:
            if refusal.status != 409:  # else an earlier try has made it
                raise
        self._connection.request("POST", f"{self._path}/heartbeat")  # only then does silence end it
        held.enter_context(beating(self._connection, self._path, _IDLE_SECONDS))
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready(_POLL):
            if time.monotonic() > deadline:
                info = self._connection.json("GET", self._path)
                reason = info.get("status_message") or f"Can the cluster pull {spec.image}?"
                raise Fault(f"It is not ready after {_START_SECONDS} s. {reason}")

    def execute(self, command: str, env: Mapping[str, str], seconds: float) -> dict[str, Any]:
        """The finished job of a command that ends within `seconds` and is harmless to repeat."""
        # Orchard's own timeout would kill its agent, so it is never reached.
        body = {"command": command, "env": env, "cwd": "/", "timeout_seconds": MAX_SECONDS}
        deadline = time.monotonic() + seconds

        def attempt() -> dict[str, Any]:
            job = self._connection.json("POST", f"{self._path}/exec", body)
            return self._await_job(job, max(deadline, time.monotonic()) + PATIENCE)

        try:
            return self._persist(attempt)
        except _Unanswered as error:
            if any(words in str(error) for words in (_ENDLESS, "Agent exec failed")):
                # Files do not wait behind commands, so this shows whether the service reaches the agent.
                with contextlib.suppress(Fault, OSError):
                    self._connection.json("GET", self._file_url("/proc/uptime"), patience=0)
                    raise SandboxWrecked(
                        f"The sandbox runs no more commands because of what ran in it: {error}"
                    ) from None
            raise Fault(f"The sandbox was lost: {error}", code="sandbox_lost") from None

    def upload(self, path: str, data: bytes) -> None:
        body = {"path": path, "content": base64.b64encode(data).decode()}
        self._persist(lambda: self._use_file("POST", f"{self._path}/files", body))

    def download(self, path: str) -> bytes:
        return base64.b64decode(self._persist(lambda: self._use_file("GET", self._file_url(path)))["content"])

    def _file_url(self, path: str) -> str:
        return f"{self._path}/files?{urllib.parse.urlencode({'path': path})}"

    def _use_file(self, method: str, url: str, body: object = None) -> dict[str, Any]:
        try:
            return self._connection.json(method, url, body, wait=20)
        except Refused as refusal:
            # The agent is well and the file is not, which only these words tell.
            if any(words in str(refusal) for words in ("load failed (HTTP", "File not found")):
                code = errno.ENOSPC if "No space" in str(refusal) else errno.EIO
                raise OSError(code, "No space left" if code == errno.ENOSPC else "/tmp is unusable") from None
            raise

    def _await_job(self, job: dict[str, Any], deadline: float) -> dict[str, Any]:
        url = f"/jobs/{urllib.parse.quote(str(job.get('job_id')), safe='')}/wait?timeout={_POLL}"
        while True:
            check_not_stopped()
            job = self._connection.json("GET", url)
            if job.get("exit_code") is not None:
                return job
            if job.get("status") == "failed":
                raise _Unanswered(str(job.get("error")))
            self._is_ready(0)  # the service would try a dead pod for most of a minute
            if time.monotonic() > deadline:
                raise _Unanswered(_ENDLESS)

    def _persist(self, attempt: Callable[[], T]) -> T:
        """Try again while the pod looks well, since it does so for a while after its agent has died."""
        failed_at = None
        while True:
            try:
                return attempt()
            except Fault as fault:
                self._await_agent()
                if not isinstance(fault, _Unanswered | Refused):
                    raise
                if failed_at is None:
                    failed_at = time.monotonic()
                elif time.monotonic() > failed_at + _PROBE_SECONDS:
                    raise
                else:
                    time.sleep(1)

    def _await_agent(self) -> None:
        deadline = time.monotonic() + _PROBE_SECONDS
        while not self._is_ready(_POLL, patience=min(self._connection.patience, 5)):
            if time.monotonic() > deadline:
                raise SandboxWrecked(
                    "Orchard's agent in the sandbox stopped answering because of what ran beside it."
                )

    def _is_ready(self, seconds: int, patience: float | None = None) -> bool:
        """Waits up to `seconds` for it to be. Raises the cause if it has ended."""
        info = self._info(seconds, patience)
        if info.get("status") != "failed":
            return bool(info.get("ready"))
        if isinstance(info.get("error"), dict):  # a service that knows the cause
            raise decode_error(info["error"])
        for _ in range(_DELETION_SECONDS * 2):
            time.sleep(0.5)
            self._info(0, patience)
        reason = info.get("status_message")
        if reason in _ENDED_FROM_INSIDE:
            raise SandboxWrecked(f"The sandbox's container ended ({reason}) because of what ran in it.")
        raise Fault(f"The sandbox was lost: its pod failed ({reason or 'no reason'}).", code="sandbox_lost")

    def _info(self, seconds: int, patience: float | None) -> dict[str, Any]:
        """From `wait`, since the route without it goes on calling a deleted pod ready."""
        check_not_stopped()
        try:
            info = self._connection.json("GET", f"{self._path}/wait?timeout={seconds}", patience=patience)
        except Refused as refusal:
            if refusal.status == 408:
                return {}
            raise Fault(f"The sandbox was lost: {refusal}", code="sandbox_lost") from None
        if info.get("status") == "not_found":
            raise Fault("The sandbox was lost: its pod was deleted.", code="sandbox_lost")
        return info
