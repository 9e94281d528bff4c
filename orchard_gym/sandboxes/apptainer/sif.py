"""The little that must be known of a SIF file before Apptainer runs it."""

import contextlib
import struct
from pathlib import Path

_MAGIC, _MAGIC_AT = b"SIF_MAGIC", 32
_SQUASHFS_MAGIC = b"hsqs"
_ALIGNMENT, _SEARCHED = 4096, 2**24  # only labels and the recipe come before the file system
_SUPERBLOCK = struct.Struct("<4s22xH20xQ")  # the magic, the number of ids, and where their table is
_ONLY_ROOT = struct.pack("<HI", 0x8004, 0)  # a block of four bytes, not compressed, that holds id 0


def is_sif(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).startswith(_MAGIC, _MAGIC_AT)


def is_all_roots(path: Path) -> bool:
    """Whether root owns every file. A sandbox has that one id, and could not change another's files."""
    with path.open("rb") as file, contextlib.suppress(struct.error, OSError, ValueError):

        def read(at: int, size: int) -> bytes:
            file.seek(at)
            return file.read(size)

        for start in range(0, _SEARCHED, _ALIGNMENT):
            magic, ids, table = _SUPERBLOCK.unpack(read(start, _SUPERBLOCK.size))
            if magic == _SQUASHFS_MAGIC:
                block = int.from_bytes(read(start + table, 8), "little")
                return bool(ids == 1) and read(start + block, len(_ONLY_ROOT)) == _ONLY_ROOT
    return False
