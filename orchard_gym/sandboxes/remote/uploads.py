"""Send a service each archive once."""

import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from orchard_gym.sandboxes.protocol import archive_identity
from orchard_gym.sandboxes.remote.connection import Connection
from orchard_gym.sandboxes.requests import Refused

T = TypeVar("T")

_MISSING = 424
_locks: dict[tuple[int, str], threading.Lock] = {}


def digest_of(archive: Path) -> str:
    return _digest(archive_identity(archive))


@functools.lru_cache(4096)
def _digest(identity: tuple[str, int, int]) -> str:
    with open(identity[0], "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_archives(connection: Connection, archives: Iterable[Path], create: Callable[[], T]) -> T:
    """Call `create`, and upload whichever archives the service says it lacks."""
    unsent = {digest_of(archive): archive for archive in archives}
    while True:
        try:
            return create()
        except Refused as refusal:
            digest = next((digest for digest in unsent if digest in str(refusal)), None)
            if refusal.status != _MISSING or digest is None:
                raise
        lock = _locks.setdefault((os.getpid(), digest), threading.Lock())
        is_under_way = lock.locked()
        with lock:
            if not is_under_way:  # else see first whether the other thread succeeded
                connection.request(
                    "PUT",
                    f"/archives/{digest}",
                    unsent.pop(digest),
                    content_type="application/x-tar",
                    wait=300,
                    code="sandbox_unavailable",
                )
