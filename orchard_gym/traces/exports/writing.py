"""Write an export whole or not at all, and never over a run."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.core.locking import refusing_unwritable
from orchard_gym.traces.folder import CLEAN, EPISODES, OWN_NAMES, SETTINGS


def check_target(out: Path, source: Path, *, is_folder: bool) -> None:
    target = Path(os.path.realpath(out))
    episodes = source / EPISODES if source.is_dir() else source
    if not episodes.is_file():
        raise InputError(f"There are no episodes at {episodes}.")
    home = Path(os.path.realpath(episodes.parent))
    is_in_a_run = any(
        place.name in OWN_NAMES and (place.parent == home or (place.parent / SETTINGS).exists())
        # A noisy run's counterpart is a run, and so may hold exports too.
        for place in (target, *(parent for parent in target.parents if parent.name != CLEAN))
    )
    if is_in_a_run or (target.exists() and target.samefile(episodes)):
        raise InputError(f"{out} belongs to a run. Choose another --out.")
    if is_folder and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{out} is in the way: this format needs a new or empty folder.")
    if not is_folder and out.exists() and not out.is_file():
        raise InputError(f"{out} is not a file, and this format is one file.")


@contextlib.contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A path for a file or a folder, which takes the place of `out` if all goes well."""
    target = Path(os.path.realpath(out))
    partial = target.with_name(f".export-{secrets.token_hex(4)}.part")
    try:
        with refusing_unwritable(out):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        with contextlib.suppress(OSError):
            partial.unlink()


def write(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def json_line(content: Any) -> bytes:
    """A lone surrogate becomes `?`, since Arrow and pydantic refuse a file that holds one."""
    text = json.dumps(content, ensure_ascii=False)
    for line_break in "\x85\u2028\u2029":  # some readers split at these too
        text = text.replace(line_break, f"\\u{ord(line_break):04x}")
    return text.encode(errors="replace") + b"\n"
