"""Fork for backends that cannot take a snapshot: make a fresh sandbox's files equal to another's."""

import contextlib
import errno
import re
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from orchard_gym.core.errors import ForkError
from orchard_gym.sandboxes.execution import OWN_TOOLS, TEMPORARY, Execution, temporary_path
from orchard_gym.sandboxes.parts import PART
from orchard_gym.sandboxes.protocol import GiB, MiB

_TIMEOUT = 1800.0
_BATCH_NAMES = 24_000  # bytes, which every xargs passes to a single tar
_BATCH_BYTES = 32 * MiB
_MAX_LISTING = 128 * MiB  # about a million files
_MAX_ARCHIVE = 64 * GiB
_TRIES = 3
_NOT_COPIED = (
    "/proc",
    "/sys",
    "/.orchard",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
    f"{TEMPORARY}*",
)
# By what a name should be: the test that it is something else. Another replica may have put it right.
_IS_NOT = {
    stat.S_IFDIR: '[ -L "$n" ] || [ ! -d "$n" ]',
    stat.S_IFREG: '[ -L "$n" ] || [ ! -f "$n" ]',
    stat.S_IFIFO: '[ -L "$n" ] || [ ! -p "$n" ]',
    stat.S_IFLNK: '[ ! -L "$n" ]',
}
_ENTRY = re.compile(rb"([0-9a-f]+) (\d+ \d+) (\d+) (-?\d+) (-?\d+) (/.*)", re.DOTALL)
# What find and tar say about a file that a background job is changing.
_HARMLESS = re.compile(
    "No such file|changed as we read|shrank|removed before|emoving leading|previous error|Not a directory"
)


class Copyable(Protocol):
    def execute(self, script: str, *, timeout: float) -> Execution: ...

    def read(self, path: str, *, max_bytes: int) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...


class _Entry(NamedTuple):
    mode: int
    owner: bytes
    size: int
    modified: int
    changed: int


def copy_files(parent: Copyable, child: Copyable, *, since: float, skip: Iterable[str] = ()) -> None:
    """Both run the same image, and nothing in `parent` changed before the time `since` on its clock."""
    try:
        wanted, present = _entries(parent, skip), _entries(child, skip)
        for kind, is_other in _IS_NOT.items():
            changed = [n for n in wanted if n in present and _kind(wanted[n]) == kind != _kind(present[n])]
            _remove(child, changed, only_if=is_other)
        differing = [
            name
            for name, entry in wanted.items()
            if entry.changed >= int(since) or name not in present or entry[:4] != present[name][:4]
        ]
        # Whatever lies below a name that is now a link is gone, and must not be followed.
        extra = present.keys() - wanted.keys()
        _remove(child, [name for name in extra if _is_in_a_folder(name, wanted)])
        # Folders last and from the bottom, so that their times stay.
        folders = sorted((name for name in differing if stat.S_ISDIR(wanted[name].mode)), reverse=True)
        files = sorted(set(differing).difference(folders))
        for names in _batches(files + folders, wanted):
            _transfer(parent, child, names)
    except OSError as error:
        raise ForkError(f"The sandbox's files cannot be copied: {error.strerror}.") from None


def _kind(entry: _Entry) -> int:
    return stat.S_IFMT(entry.mode)


def _is_in_a_folder(name: bytes, entries: dict[bytes, _Entry]) -> bool:
    above = name.rpartition(b"/")[0]
    return above in (b"", b"/dev/shm") or (above in entries and stat.S_ISDIR(entries[above].mode))


@contextlib.contextmanager
def _temporary(sandbox: Copyable) -> Iterator[str]:
    path = temporary_path()
    try:
        yield path
    finally:
        sandbox.execute(f"{OWN_TOOLS}rm -f {path} {path}.tar {path}.part", timeout=_TIMEOUT)


def _run(sandbox: Copyable, script: str, *, tries: int = 1) -> None:
    """With several `tries`, files may change under the script."""
    for _ in range(tries):
        done = sandbox.execute(OWN_TOOLS + script, timeout=_TIMEOUT)
        lines = done.stderr.splitlines()
        if not done.exit_code or (tries > 1 and lines and all(map(_HARMLESS.search, lines))):
            return
    reason = done.stderr.strip()[-500:] or f"exit code {done.exit_code}"
    raise ForkError(f"The sandbox's files cannot be copied: {reason}")


def _entries(sandbox: Copyable, skip: Iterable[str]) -> dict[bytes, _Entry]:
    pruned = " -o ".join(f"-path '{path}'" for path in (*_NOT_COPIED, "/dev", *skip))
    # No path holds two slashes in a row, so they can end one that holds a newline.
    show = "-exec stat -c '%f %u %g %s %Y %Z %n//' {} +"
    with _temporary(sandbox) as file:
        script = f"find / /dev/shm -mindepth 1 '(' {pruned} ')' -prune -o ! -type s {show} >{file}"
        _run(sandbox, script, tries=_TRIES)
        listing = sandbox.read(file, max_bytes=_MAX_LISTING)
    entries = {}
    for found in filter(None, map(_ENTRY.fullmatch, listing.split(b"//\n"))):
        mode = int(found[1], 16)
        size = 0 if stat.S_ISDIR(mode) else int(found[3])
        entries[found[6]] = _Entry(mode, found[2], size, int(found[4]), int(found[5]))
    if b"/tmp" not in entries:
        raise ForkError("The sandbox's files cannot be listed, since its `find` or `stat` does not work.")
    return entries


def _remove(sandbox: Copyable, names: list[bytes], *, only_if: str = "") -> None:
    if names:
        with _temporary(sandbox) as file:
            sandbox.write(file, b"\0".join(names))
            each = f"""/bin/sh -c 'for n; do if {only_if}; then rm -rf "$n" || exit; fi; done' sh"""
            _run(sandbox, f"xargs -0 {each if only_if else 'rm -rf'} <{file}")


def _batches(names: list[bytes], entries: dict[bytes, _Entry]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    length = size = 0
    for name in names:
        length, size = length + len(name) + 1, size + entries[name].size
        if batch and (length > _BATCH_NAMES or size > _BATCH_BYTES):
            yield batch
            batch, length, size = [], len(name) + 1, entries[name].size
        batch.append(name)
    if batch:
        yield batch


def _carry(parent: Copyable, child: Copyable, file: str) -> None:
    """In parts, so that a large file in a sandbox cannot take a service's memory."""
    archive, part = f"{file}.tar", f"{file}.part"
    try:
        return child.write(archive, parent.read(archive, max_bytes=PART))
    except OSError as error:
        if error.errno != errno.EFBIG:
            raise
    for offset in range(0, _MAX_ARCHIVE, PART):
        _run(parent, f"tail -c +{offset + 1} <{archive} | head -c {PART} >{part}")
        child.write(part, data := parent.read(part, max_bytes=PART))
        _run(child, f"cat {part} >>{archive} && rm {part}")
        if len(data) < PART:
            return None
    raise ForkError(f"The sandbox's files cannot be copied: one is larger than {_MAX_ARCHIVE} bytes.")


def _transfer(parent: Copyable, child: Copyable, names: list[bytes]) -> None:
    with _temporary(parent) as file:
        # The list goes along, since not every tar unpacks an archive whose files have all vanished.
        parent.write(file, b"\0".join(b"." + name for name in (file.encode(), *names)))
        pack = f"cd / && xargs -0 tar --no-recursion --numeric-owner -cf {file}.tar <{file}"
        _run(parent, pack, tries=_TRIES)
        _carry(parent, child, file)
    _run(child, f"tar --numeric-owner -xpf {file}.tar -C /; status=$?; rm -f {file} {file}.tar; exit $status")
