"""Tar files that clients have uploaded, kept in the cache by owner and SHA-256."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.sandboxes.requests import Refused

_KIND, _FILE = "uploads", "archive.tar"


def find(owner: str, digest: str) -> Path:
    def missing(folder: Path) -> None:
        raise Refused(f"The archive {digest} has not been uploaded.", status=424)

    return storage.cached(_KIND, f"{owner}-{digest}", missing) / _FILE


async def keep(owner: str, digest: str, chunks: AsyncIterator[bytes]) -> None:
    with tempfile.TemporaryDirectory(dir=storage.scratch()) as partial:
        received, hashed = Path(partial, _FILE), hashlib.sha256()
        with received.open("wb") as file:
            async for chunk in chunks:
                hashed.update(chunk)
                file.write(chunk)
        if hashed.hexdigest() != digest:
            raise Refused(f"The body's SHA-256 is {hashed.hexdigest()}, not {digest}.", status=422)

        def move_in(folder: Path) -> None:
            shutil.move(received, folder / _FILE)

        await asyncio.to_thread(storage.cached, _KIND, f"{owner}-{digest}", move_in)
