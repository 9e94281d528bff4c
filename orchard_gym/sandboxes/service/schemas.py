"""The bodies of requests and responses. As in Orchard Env, a null is the same as leaving a field out."""

import posixpath
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, model_validator

from orchard_gym.sandboxes.protocol import DEFAULT_MAX_OUTPUT, DEFAULT_TIMEOUT, Limits
from orchard_gym.sandboxes.requests import MAX_COMMAND, MAX_PATH, MAX_SECONDS

_UNITS = {"": 1, "m": 1e-3} | {
    unit + suffix: base ** (power + 1)
    for suffix, base, units in (("", 1000, "kMGT"), ("i", 1024, "KMGT"))
    for power, unit in enumerate(units)
}


def amount(quantity: str | float) -> float:
    """A Kubernetes quantity such as `500m` or `16Gi`."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?)([A-Za-z]*)", str(quantity), re.ASCII)
    if not found or found[2] not in _UNITS or not 0 < float(found[1]) * _UNITS[found[2]] < 2**62:
        raise ValueError("must be a quantity such as 2, 500m or 16Gi")
    return float(float(found[1]) * _UNITS[found[2]])


def _quantity(quantity: str | float) -> str | float:
    amount(quantity)
    return quantity


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold a NUL character")
    text.encode()
    return text


def _folder(path: str) -> str:
    if not re.match("/[^/]", path) or posixpath.normpath(path) != path.rstrip("/"):
        raise ValueError("must be an absolute path below /, without . or ..")
    return path.rstrip("/")


Text = Annotated[str, AfterValidator(_text)]
Path = Annotated[str, Field(min_length=1, max_length=MAX_PATH), AfterValidator(_text)]
Folder = Annotated[Path, AfterValidator(_folder)]
Command = Annotated[str, Field(max_length=MAX_COMMAND), AfterValidator(_text)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Quantity = Annotated[str | float, AfterValidator(_quantity)]
SandboxId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Body(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields


class CreateRequest(Body):
    image: Annotated[str, Field(pattern=r"^[!-~]{1,512}$", description="On the local backend, `host`.")]
    block_network: bool = True
    sandbox_id: SandboxId | None = None
    cpu: Annotated[Quantity | None, Field(description="Holds on Kubernetes only.")] = None
    memory: Quantity = "4Gi"
    timeout: Annotated[int, Field(ge=0, description="Given back, for the client's own wait.")] = 3600

    disk: Quantity = "2Gi"
    processes: Annotated[int, Field(ge=1, le=2**22)] = Limits().processes
    idle_seconds: Annotated[float | None, Field(ge=1, description="At most the service's own.")] = None
    workdir: Folder = "/workspace"
    writable: Annotated[list[Folder], Field(max_length=64, description="More folders to make.")] = []
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Text] = {}
    image_required: Annotated[bool, Field(description="If false, the local backend may ignore `image`.")] = (
        True
    )
    python: Annotated[str | None, Field(pattern=r"^[0-9]{1,2}(\.[0-9]{1,3}){0,2}t?$")] = None
    archives: Annotated[
        dict[Folder, Digest], Field(max_length=64, description="Uploaded archives, by the folder each fills.")
    ] = {}
    archive_bytes: Annotated[int, Field(ge=0, lt=2**50, description="Room for files beyond `disk`.")] = 0


class ForkRequest(Body):
    sandbox_id: Annotated[SandboxId | None, Field(description="For the new sandbox.")] = None


class Info(BaseModel):
    sandbox_id: str
    namespace: str
    image: str
    pod_name: str
    block_network: bool
    cpu: str
    memory: str
    created_at: float
    ready: bool
    status: Literal["pending", "ready", "failed"]
    status_message: str
    idle_seconds: float
    error: dict[str, Any] | None


class Created(Info):
    timeout: int


class Sandboxes(BaseModel):
    sandboxes: list[Info]


class Acknowledgement(BaseModel):
    status: str
    sandbox_id: str


class ExecRequest(Body):
    command: Command | Annotated[list[Command], Field(min_length=1)]
    timeout_seconds: Annotated[Seconds, Field(description="0 means the default.")] = 300
    cwd: Annotated[str, Field(max_length=MAX_PATH), AfterValidator(_text)] | None = None
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Text] = {}
    login_shell: bool = False
    wait: bool = False


class Job(BaseModel):
    job_id: str
    sandbox_id: str
    command: str
    status: Literal["queued", "running", "succeeded", "failed"]
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    error: str | None = None
    created_at: float
    started_at: float | None = None
    completed_at: float | None = None


class RunRequest(Body):
    command: Command
    timeout_seconds: Seconds = DEFAULT_TIMEOUT
    max_output: Annotated[int, Field(ge=0)] = DEFAULT_MAX_OUTPUT


class RunResult(BaseModel):
    output: str
    exit_code: int
    timed_out: bool


class PatchRequest(Body):
    patch: str
    timeout_seconds: Seconds = 30
    cwd: Annotated[Path | None, Field(description="By default the sandbox's `workdir`.")] = None


class PatchResult(BaseModel):
    success: bool
    stdout: str
    stderr: str
    exit_code: int | None
    error: str | None


class Upload(Body):
    path: Path
    content: Annotated[str, Field(description="Base64.")]


class Uploaded(BaseModel):
    success: bool = True
    path: str
    size: int


class Download(BaseModel):
    path: str
    content: Annotated[str, Field(description="Base64.")]
    size: int


class FileInfo(BaseModel):
    name: str
    type: Literal["file", "directory"]
    size: int
    modified: str


class Listing(BaseModel):
    path: str
    files: list[FileInfo]
