"""What a sandbox is: five methods, and a spec to start from."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from orchard_gym.core.errors import EpisodeFailed, Fault

MiB = 2**20
GiB = 2**30

DEFAULT_IMAGE = "python:3.12-bookworm"
DEFAULT_TIMEOUT = 120.0
DEFAULT_MAX_OUTPUT = 16_000
DEFAULT_MAX_READ = 64 * MiB
CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID")  # of root in a container
OWN_PATH = "PATH=${__og_search:-$PATH}"  # for our own scripts: the supervisor's, where there is one
FILE_TIME = 1_577_836_800  # 2020-01-01: the time of every file that a sandbox starts with


class SandboxWrecked(EpisodeFailed):
    """What ran inside made the sandbox unusable. Unlike a `Fault`, this counts against the agent."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one sandbox may use. docs/sandboxes.md says which hold on which backend."""

    memory_bytes: int = 4 * GiB
    disk_bytes: int = 2 * GiB
    processes: int = 512


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """What to start.

    Attributes:
        image: The container image, for backends that use one.
        image_required: Whether only that image will do; a backend without images then refuses.
        python: For backends without images, the version to offer as `python3`; by default any from 3.11.
        workdir: Where the shell and relative paths start. It is writable.
        archives: Tar files on this machine, by the folder whose content each one becomes. They must
            not change. Folders other than `workdir` may be read-only.
        writable: More folders that must be writable, beside `workdir`, /tmp and the home folder.
        variables: Exported in the shell from the start, over the backend's own.
        network: Whether the sandbox reaches the network.
    """

    image: str = DEFAULT_IMAGE
    image_required: bool = False
    python: str | None = None
    workdir: str = "/workspace"
    archives: Mapping[str, Path] = field(default_factory=dict)
    writable: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    limits: Limits = Limits()


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    """How a command ended. `output` is stdout and stderr together; after a timeout the code is 124."""

    output: str
    exit_code: int
    timed_out: bool = False


class Sandbox(Protocol):
    """A started sandbox. A backend is a class with these methods, built as `Backend(spec)`.

    Each method raises `og.Fault` if the infrastructure broke and `SandboxWrecked` if what ran
    inside is to blame. One thread uses a sandbox at a time.
    """

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        """Run a shell command with no input. The directory and exported variables carry over.

        A timeout ends this command's processes only. Output past `max_output` bytes loses its middle.
        """

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        """A regular file's content, or an `OSError`."""

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, and the folders above it, or raise an `OSError`."""

    def fork(self) -> "Sandbox":
        """An independent sandbox with the same files, directory and exported variables."""

    def close(self) -> None:
        """End every process and free every file. Safe to call twice."""


Backend = Callable[[SandboxSpec], Sandbox]


def unpack_archives(sandbox: Sandbox, archives: Mapping[str, Path]) -> None:
    """Put a spec's archives in place with `write` and `run`, for backends with no faster way."""
    for folder, archive in sorted(archives.items()):
        sandbox.write("/tmp/orchard.tar", archive.read_bytes())
        target = shlex.quote(folder)
        result = sandbox.run(
            f"({OWN_PATH}; mkdir -p {target} && cd {target} && rm -rf ./* ./.[!.]* ./..?* && "
            "tar -xof /tmp/orchard.tar && rm /tmp/orchard.tar)",
            timeout=1800,
        )
        if result.exit_code:
            raise Fault(f"{archive} cannot be unpacked to {folder}: {result.output}", code="setup_failed")


def archive_identity(archive: Path) -> tuple[str, int, int]:
    """What a cache of an unpacked archive is keyed by."""
    try:
        status = archive.stat()
    except OSError as error:
        raise Fault(f"The archive {archive} cannot be read: {error.strerror}", code="setup_failed") from None
    return str(archive), status.st_size, status.st_mtime_ns
