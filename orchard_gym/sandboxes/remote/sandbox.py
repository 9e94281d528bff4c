"""`RemoteSandbox`: a sandbox of `orchard-gym serve`."""

import contextlib
import errno
import os
import secrets
import time
import urllib.parse
from collections.abc import Iterator
from typing import Any

from orchard_gym.core import stopping
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes import parts
from orchard_gym.sandboxes.holding import release_with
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
from orchard_gym.sandboxes.remote import uploads
from orchard_gym.sandboxes.remote.connection import Connection
from orchard_gym.sandboxes.remote.heartbeat import beating
from orchard_gym.sandboxes.requests import MAX_COMMAND, MAX_PATH, MAX_SECONDS, Refused, decode_error

_IDLE_SECONDS = 300  # how long a sandbox outlives a killed process
_START_SECONDS = 3600
_FILE_WAIT = 20  # longer than for a command, since asking again sends the data again
# The caller's doing, so no fault.
TOO_LONG = CommandResult(output=f"A command may have {MAX_COMMAND} characters at most.\n", exit_code=126)


def delete(connection: Connection, path: str) -> None:
    with contextlib.suppress(Fault), stopping.unheeded():  # then it expires
        connection.request("DELETE", path, patience=min(connection.patience, 5))


def sendable(text: str) -> str:
    """As the other backends would take it."""
    if "\0" in text:
        raise ValueError("A command or path cannot hold a NUL character.")
    return text.encode(errors="replace").decode()


class RemoteSandbox:
    def __init__(
        self, connection: Connection, spec: SandboxSpec, *, _parent: "RemoteSandbox | None" = None
    ) -> None:
        self.spec = spec
        self.sandbox_id = secrets.token_hex(12)
        self._connection = connection
        self._path = f"/sandboxes/{self.sandbox_id}"
        self._owner_pid: int | None = os.getpid()
        self._held = contextlib.ExitStack()
        self._release = release_with(self, self._held)
        self._held.callback(delete, connection, self._path)
        try:
            if _parent:
                with _parent._usable():
                    info = connection.json("POST", f"{_parent._path}/fork", {"sandbox_id": self.sandbox_id})
                self._held.enter_context(beating(connection, self._path, info["idle_seconds"]))
            else:
                self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        spec, connection = self.spec, self._connection
        shared = spec.archives if connection.about["takes_archives"] else {}
        own = {folder: archive for folder, archive in spec.archives.items() if folder not in shared}
        body = {
            "sandbox_id": self.sandbox_id,
            "image": spec.image,
            "image_required": spec.image_required,
            "python": spec.python,
            "block_network": not spec.network,
            "memory": str(spec.limits.memory_bytes),
            "disk": str(spec.limits.disk_bytes),
            "processes": spec.limits.processes,
            "idle_seconds": _IDLE_SECONDS,
            "workdir": spec.workdir,
            "writable": spec.writable,
            "variables": dict(spec.variables),
            "archives": {folder: uploads.digest_of(archive) for folder, archive in shared.items()},
            "archive_bytes": sum(archive_identity(archive)[1] for archive in own.values()),
        }
        try:
            info = uploads.with_archives(
                connection,
                shared.values(),
                lambda: connection.json("POST", "/sandboxes", body, code="sandbox_unavailable"),
            )
            self._held.enter_context(beating(connection, self._path, info["idle_seconds"]))
            self._await_start(info)
            unpack_archives(self, own)
        except (Refused, SandboxWrecked, OSError) as error:
            raise Fault(f"The sandbox did not start: {error}", code="sandbox_unavailable") from None

    def _await_start(self, info: dict[str, Any]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while info["status"] == "pending":
            stopping.check_not_stopped()
            try:
                info = self._connection.json(
                    "GET", f"{self._path}/wait?timeout=2", code="sandbox_unavailable"
                )
            except Refused as refusal:
                if refusal.status != 408 or time.monotonic() > deadline:
                    raise
        if info["error"]:
            raise decode_error(info["error"])

    @contextlib.contextmanager
    def _usable(self) -> Iterator[None]:
        if os.getpid() != self._owner_pid:
            raise Fault("The sandbox is closed, or belongs to another process.", code="sandbox_lost")
        try:
            yield
        except Refused as refusal:
            raise Fault(f"The sandbox was lost: {refusal}", code="sandbox_lost") from None

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        if len(command) > MAX_COMMAND:
            return TOO_LONG
        timeout = min(max(timeout, 0), MAX_SECONDS)
        body = {"command": sendable(command), "timeout_seconds": timeout, "max_output": max_output}
        with self._usable():
            result = self._connection.json("POST", f"{self._path}/run", body, limit=timeout + 300)
        return CommandResult(
            output=result["output"], exit_code=result["exit_code"], timed_out=result["timed_out"]
        )

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        def read(size: int, offset: int | None) -> bytes:
            return self._content("GET", path, None, max_bytes=size, offset=offset)

        return parts.read_whole(read, path, max_bytes)

    def write(self, path: str, data: bytes) -> None:
        parts.write_whole(lambda part, append: self._content("PUT", path, part, append=append), data)

    def _content(self, method: str, path: str, data: bytes | None, **options: object) -> bytes:
        if len((name := sendable(path) or ".").encode()) > MAX_PATH:
            raise OSError(errno.ENAMETOOLONG, "File name too long", path)
        query = {"path": name} | {option: value for option, value in options.items() if value is not None}
        url = f"{self._path}/content?{urllib.parse.urlencode(query)}"
        with self._usable():
            return self._connection.request(
                method, url, data, content_type="application/octet-stream", wait=_FILE_WAIT
            )

    def fork(self) -> "RemoteSandbox":
        return RemoteSandbox(self._connection, self.spec, _parent=self)

    def close(self) -> None:
        self._owner_pid = None
        self._release()
