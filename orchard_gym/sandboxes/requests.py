"""What is asked of a sandbox from another process, and what comes back, errors included."""

import errno
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.errors import Fault, ForkError, describe
from orchard_gym.sandboxes.execution import Execution
from orchard_gym.sandboxes.protocol import MiB, SandboxWrecked

SERVICE_NAME = "orchard-gym"
MAX_COMMAND = 4 * MiB
MAX_OUTPUT = 8 * MiB
MAX_PATH = 4096
MAX_SECONDS = 7 * 86_400


class Refused(Fault):
    """A request that was not carried out. `status` is the HTTP status that says why."""

    def __init__(self, message: str, *, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Request:
    """One action (see `Session`).

    Attributes:
        id: A request with a known id is not carried out again. Without an id, it is not remembered.
        wait: Whether the answer waits until the action is over.
    """

    action: str
    arguments: dict[str, Any] = field(default_factory=dict)
    data: bytes = b""
    id: str = ""
    wait: bool = True


@dataclass
class Record:
    """How far a request has come. `label` is the command, for those that have one."""

    label: str = ""
    created_at: float = 0.0
    started_at: float | None = None
    completed_at: float | None = None
    result: dict[str, Any] = field(default_factory=dict)
    error: dict[str, Any] | None = None
    data: bytes = b""

    def checked(self) -> "Record":
        if self.error:
            raise decode_error(self.error)
        return self


def execution_of(record: Record) -> Execution:
    """The result of an `execute`, whose data is its stdout and then its stderr."""
    result, size = record.result, record.result["stdout_size"]
    stdout, stderr = record.data[:size].decode(), record.data[size:].decode()
    return Execution(stdout, stderr, result["exit_code"], result["timed_out"])


def encode_error(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Refused):
        return {"kind": "refused", "status": error.status, "message": str(error)}
    if isinstance(error, Fault):
        return {"kind": "fault", "code": error.code, "message": str(error)}
    if isinstance(error, OSError) and error.filename is not None:
        name = errno.errorcode.get(error.errno or 0, "EIO")  # the numbers differ between systems
        return {"kind": "file", "code": name, "message": error.strerror, "path": str(error.filename)}
    for kind, known in (("wrecked", SandboxWrecked), ("fork", ForkError), ("input", ValueError)):
        if isinstance(error, known):
            return {"kind": kind, "message": str(error)}
    return {"kind": "fault", "code": "infrastructure", "message": describe(error)}


def decode_error(error: dict[str, Any]) -> Exception:
    message = str(error.get("message"))
    match error.get("kind"):
        case "file":
            return OSError(getattr(errno, error["code"], errno.EIO), message, error["path"])
        case "refused":
            return Refused(message, status=error["status"])
        case "wrecked":
            return SandboxWrecked(message)
        case "fork":
            return ForkError(message)
        case "input":
            return ValueError(message)
    return Fault(message, code=error.get("code", "infrastructure"))
