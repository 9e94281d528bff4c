"""Where files go: a cache that lasts, scratch space that does not, and who owns what is left behind."""

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from orchard_gym.core.errors import Fault


def is_offline() -> bool:
    return os.environ.get("ORCHARD_OFFLINE", "").lower() in ("1", "true", "yes")


def cache_root() -> Path:
    if path := os.environ.get("ORCHARD_CACHE"):
        root = Path(path).expanduser().absolute()
    else:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "orchard-gym"
    try:
        os.stat(os.path.join(root, "."))  # also fails if the folder itself cannot be entered
    except PermissionError as error:
        message = f"The cache {root} cannot be read ({error.strerror}). Set ORCHARD_CACHE to another folder."
        raise Fault(message, code="sandbox_unavailable") from error
    except OSError:
        pass  # it is made on first use, or scratch space stands in
    return root


@functools.cache
def _machine() -> str:
    """Names the set of processes that a process id is unique in."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:10]


def owner() -> str:
    """A name for this process, put on everything that it must clean up."""
    return f"orchard-{_machine()}-{os.getpid()}"


def is_abandoned(name: str) -> bool:
    """Whether `name` starts with the `owner()` of a process on this machine that has ended."""
    prefix = f"orchard-{_machine()}-"
    pid = name.removeprefix(prefix).partition("-")[0]
    # On Windows, `os.kill` has no signal that only asks.
    if not name.startswith(prefix) or not pid.isdecimal() or sys.platform == "win32":
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False


def remove_tree(path: Path) -> None:
    """Remove a folder, also where a sandbox took away its own permissions or nested it very deeply."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists() and sys.platform != "win32":
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], capture_output=True, check=False)


def _remove_abandoned(folder: Path) -> None:
    for entry in folder.iterdir():
        if is_abandoned(entry.name):
            remove_tree(entry)


def _remove_if_ours(folder: Path) -> None:
    if folder.name == owner():  # a forked child inherits its parent's exit handlers
        remove_tree(folder)


def _user() -> int:
    """On Windows every file's owner reads as 0, and the temporary folder is the user's own."""
    return 0 if sys.platform == "win32" else os.getuid()


def scratch_root() -> Path:
    parent = Path(os.environ.get("ORCHARD_SCRATCH") or tempfile.gettempdir()).expanduser().absolute()
    return parent / f"orchard-gym-{_user()}"


def scratch() -> Path:
    """This process's own scratch folder. Making it clears those of runs that were killed."""
    root = scratch_root()
    folder = root / owner()
    if not os.path.isdir(folder):
        try:
            root.mkdir(mode=0o711, parents=True, exist_ok=True)
            status = root.lstat()
            if status.st_uid != _user() or not stat.S_ISDIR(status.st_mode):
                raise PermissionError("it belongs to another user")
            _remove_abandoned(root)
            folder.mkdir(mode=0o711, exist_ok=True)
            for made in (root, folder):
                made.chmod(0o711)  # whatever the umask: root's sandboxes run as another user
        except OSError as error:
            message = f"The scratch folder {root} cannot be used ({error}). Set ORCHARD_SCRATCH elsewhere."
            raise Fault(message, code="sandbox_unavailable") from error
        atexit.register(_remove_if_ours, folder)
    return folder


def clear_scratch() -> None:
    """For a process that is about to be killed, and so runs no exit handler."""
    remove_tree(scratch_root() / owner())


def cached(kind: str, key: str, build: Callable[[Path], None], *, in_scratch: bool = False) -> Path:
    """The cache's folder for `key`, filled by `build` on first use.

    It appears whole or not at all, and only one thread or process builds it. With a read-only
    cache, what is missing is built in scratch space; with `in_scratch`, always.
    """
    import filelock

    shelf = (scratch() if in_scratch else cache_root()) / kind
    if os.path.isdir(shelf / key):
        return shelf / key
    with contextlib.suppress(OSError):
        shelf.mkdir(parents=True, exist_ok=True)
    if not os.access(shelf, os.W_OK):
        shelf = scratch() / kind
        shelf.mkdir(exist_ok=True)
    with filelock.FileLock(shelf / f"{key}.lock"):
        if not (shelf / key).is_dir():
            _remove_abandoned(shelf)
            partial = Path(tempfile.mkdtemp(prefix=f"{owner()}-", dir=shelf))
            try:
                build(partial)
                partial.chmod(0o755)
                partial.rename(shelf / key)
            finally:
                remove_tree(partial)
    return shelf / key


def digest_of(*parts: object) -> str:
    """A cache key."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
