"""A task folder's files, none of which may lead out of it."""

import functools
import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from orchard_gym.core.json_calls import MAX_DEPTH, TOO_DEEP
from orchard_gym.core.text_files import encoding_of
from orchard_gym.sandboxes.protocol import FILE_TIME


class Entry(NamedTuple):
    """A file, a folder or a link."""

    path: Path
    status: os.stat_result

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)


Listing = dict[str, Entry]
Contents = Mapping[str, tuple[bytes | None, int]]  # by name: the content, or None for a folder, and the mode


def inside(path: Path, folder: Path) -> Path:
    """Where `path` really is."""
    if path.parent == folder and not path.is_symlink():  # the usual case, and far quicker to tell
        return path
    if not (real := Path(os.path.realpath(path))).is_relative_to(folder):
        raise ValueError(f"{path} is a link that leads out of the task's folder.")
    return real


def listing(folder: Path, part: str) -> Listing:
    """Links in `environment` stay links, as in a Docker build. Elsewhere they stand for their target."""

    def walk(directory: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Entry]]:
        if directory in above:
            raise ValueError(f"{folder / part / prefix} is a link to a folder above it.")
        if len(above) > MAX_DEPTH:
            raise ValueError(f"{folder / part}: {TOO_DEEP}.")
        for name in sorted(os.listdir(directory)):
            status = (path := directory / name).lstat()
            is_read_here = part != "environment" or f"{prefix}{name}" in ("Dockerfile", ".dockerignore")
            if stat.S_ISLNK(status.st_mode) and is_read_here:
                status = (path := inside(path, folder)).stat()
            if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                raise ValueError(f"{path} is neither a file, a folder nor a link.")
            yield prefix + name, Entry(path, status)
            if stat.S_ISDIR(status.st_mode):
                yield from walk(path, f"{prefix}{name}/", (*above, directory))

    top = inside(folder / part, folder)
    return dict(walk(top, "", (folder,))) if top.is_dir() else {}


def mode_of(entry: Entry) -> int:
    """As git keeps it, so that nothing depends on the umask of a checkout."""
    return 0o755 if entry.status.st_mode & stat.S_IXUSR else 0o644


@functools.lru_cache(maxsize=2**16)
def _file_digest(path: Path, size: int, changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def digest(files: Listing) -> str:
    total = hashlib.sha256()
    for name, entry in files.items():
        path, status = entry
        total.update(os.fsencode(f"{name}\0{stat.S_IFMT(status.st_mode)} {mode_of(entry)}\0"))
        if entry.is_file:
            total.update(_file_digest(path, status.st_size, status.st_ctime_ns))
        elif stat.S_ISLNK(status.st_mode):
            total.update(os.fsencode(f"{os.readlink(path)}\0"))
    return total.hexdigest()[:24]


def contents(files: Listing) -> Contents:
    """Of `tests` or `solution`."""
    return {
        name: (_runnable(name, entry.path.read_bytes()) if entry.is_file else None, mode_of(entry))
        for name, entry in files.items()
    }


def _runnable(name: str, data: bytes) -> bytes:
    """A shell cannot run a script as Windows saves it. Other files may have such bytes on purpose."""
    return as_on_unix(data) if name.endswith(".sh") else data


def has_lone_returns(data: bytes) -> bool:
    return b"\r" in data and b"\n" not in data


def as_on_unix(data: bytes) -> bytes:
    """Where the first line ends as on Unix, a later carriage return is meant, as in a here-document."""
    if (encoding := encoding_of(data)) != "utf-8":
        data = data.decode(encoding, errors="replace").encode()
    if has_lone_returns(data):
        return data.replace(b"\r", b"\n")
    return data.replace(b"\r\n", b"\n") if data.partition(b"\n")[0].endswith(b"\r") else data


def _member(name: str, mode: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.mode, member.mtime = mode, FILE_TIME
    return member


def packed(files: Contents) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, (data, mode) in files.items():
            member = _member(name, mode)
            member.type, member.size = tarfile.DIRTYPE if data is None else tarfile.REGTYPE, len(data or b"")
            archive.addfile(member, io.BytesIO(data or b""))
    return buffer.getvalue()


def write_tar(files: Listing, out: BinaryIO) -> None:
    """Byte for byte, and without holding them in memory."""
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, entry in files.items():
            member = _member(name, mode_of(entry))
            if entry.is_file:
                member.size = entry.status.st_size
                with entry.path.open("rb") as file:
                    archive.addfile(member, file)
                continue
            if stat.S_ISLNK(entry.status.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(entry.path)
            else:
                member.type = tarfile.DIRTYPE
            archive.addfile(member)
