"""Where a harness's command runs."""

import hashlib
import io
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from orchard_gym.agents.outside.desk import Desk
from orchard_gym.core import storage
from orchard_gym.core.errors import InputError
from orchard_gym.traces.folder import EPISODES, OWN_NAMES, SETTINGS

KEPT_OUTPUT = 16_000  # the last bytes of each stream
_MAX_FILES = 64 * 2**20
_NOT_THE_HARNESS = {".git", "__pycache__"}
_LOGS = (".log", ".out")  # as in nohup.out and slurm-1.out


@dataclass(frozen=True)
class Launch:
    """`addresses` are variables whose values follow the gateway's address, as the command reaches it."""

    command: str
    prompt: str
    variables: dict[str, str]
    addresses: dict[str, str]


@dataclass(frozen=True)
class Exit:
    """A negative code is a signal's."""

    code: int
    stdout: str = ""
    stderr: str = ""


class Place(Protocol):
    def start(self, launch: Launch) -> None:
        """Again, once the command has exited."""

    def wait(self, desk: Desk) -> Exit | None:
        """Wait a moment for the command to exit, or less if a call comes."""

    def stop(self) -> Exit:
        """End the command and what it started."""


def packed(folder: Path) -> bytes:
    """As a tar file. Links stay links, so nothing outside the folder goes along."""
    if not folder.is_dir():
        raise InputError(f"files must name a folder, and {folder} is none.")
    buffer = io.BytesIO()

    def checked(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if buffer.tell() + member.size > _MAX_FILES:
            raise InputError(f"{folder} holds more than {_MAX_FILES >> 20} MiB. Use install for packages.")
        return member

    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(folder.resolve(), ".", filter=checked)
    return buffer.getvalue()


def files_digest(files: bytes) -> str:
    """Of a `packed` folder: not of times and owners, nor of the runs and logs that are kept in it."""
    with tarfile.open(fileobj=io.BytesIO(files)) as archive:
        members = {PurePosixPath(member.name): member for member in archive if not member.isdir()}
        runs = {path.parent for path in members if path.name == EPISODES}
        runs = {run for run in runs if run / SETTINGS in members}
        if PurePosixPath() in runs:  # it shares its folder with the harness
            runs = runs - {PurePosixPath()} | set(map(PurePosixPath, OWN_NAMES))
        facts = []
        for path, member in members.items():
            is_output = path.suffix in _LOGS or not runs.isdisjoint((path, *path.parents))
            if _NOT_THE_HARNESS.isdisjoint(path.parts) and not is_output:
                file = None if member.issym() else archive.extractfile(member)
                content = hashlib.sha256(file.read()).hexdigest() if file else member.linkname
                facts.append((str(path), content, bool(member.mode & 0o100)))
    return storage.digest_of(*sorted(facts))
