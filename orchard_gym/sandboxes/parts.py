"""Large files travel in parts, so that no service or pod's agent holds a whole one in memory."""

import errno
import shlex
from collections.abc import Callable

from orchard_gym.sandboxes.execution import OWN_TOOLS, run_afresh, temporary_path
from orchard_gym.sandboxes.protocol import DEFAULT_TIMEOUT, MiB, Sandbox

PART = 8 * MiB


def read_whole(read: Callable[[int, int | None], bytes], path: str, max_bytes: int) -> bytes:
    """`read(max_bytes, offset)` gives the part at an offset, or without one a file that fits."""
    try:
        return read(min(max_bytes, PART), None)
    except OSError as error:
        if error.errno != errno.EFBIG or max_bytes <= PART:
            raise
    content = bytearray()
    while len(content) <= max_bytes:
        content += (part := read(PART, len(content)))
        if len(part) < PART and len(content) <= max_bytes:
            return bytes(content)
    raise OSError(errno.EFBIG, f"File is larger than {max_bytes} bytes", path)


def write_whole(write: Callable[[bytes, bool], object], data: bytes) -> None:
    """`write(part, append)`."""
    for start in range(0, max(len(data), 1), PART):
        write(data[start : start + PART], start > 0)


def read_part(sandbox: Sandbox, workdir: str, path: str, offset: int, size: int) -> bytes:
    file, source = temporary_path(), shlex.quote(path)
    script = f"[ -f {source} ] && [ -r {source} ] && tail -c +{offset + 1} <{source} | head -c {size} >{file}"
    try:
        if _run(sandbox, workdir, script):
            raise OSError(errno.EIO, "Not a readable file, or /tmp has no room for a part of it", path)
        return sandbox.read(file, max_bytes=size)
    finally:
        _run(sandbox, "/", f"rm -f {file}")


def append(sandbox: Sandbox, workdir: str, path: str, data: bytes) -> None:
    file, target = temporary_path(), shlex.quote(path)
    try:
        try:
            sandbox.write(file, data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        if status := _run(sandbox, workdir, f"[ -f {target} ] || exit 202; cat {file} >>{target}"):
            code, reason = (
                (errno.ENOENT, "No such file") if status == 202 else (errno.ENOSPC, "No space left")
            )
            raise OSError(code, reason, path)
    finally:
        _run(sandbox, "/", f"rm -f {file}")


def _run(sandbox: Sandbox, workdir: str, script: str) -> int:
    return run_afresh(sandbox, workdir, OWN_TOOLS + script, timeout=DEFAULT_TIMEOUT).exit_code
