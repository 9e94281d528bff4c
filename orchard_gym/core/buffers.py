"""Memory for screenshots.

malloc keeps freed blocks of this size, several for each thread that ever made one. These are mapped
apart instead, and a few are used again, since fresh pages are slow.
"""

import collections
import contextlib
import mmap
import weakref

import numpy as np
from numpy.typing import NDArray

_LARGE = 2**19
_spare: collections.deque[mmap.mmap] = collections.deque(maxlen=4)


def empty(size: int) -> NDArray[np.uint8]:
    """Like `np.empty`. Its memory is used again only once it and all views of it are gone."""
    if size < _LARGE:
        return np.empty(size, np.uint8)
    # With room to spare, so that an image and its PNG rows fit the same blocks.
    memory = _spare_for(size) or mmap.mmap(-1, size + size // 64, access=mmap.ACCESS_COPY)
    array = np.frombuffer(memory, np.uint8, size)
    weakref.finalize(array, _spare.append, memory).atexit = False
    return array


def _spare_for(size: int) -> mmap.mmap | None:
    with contextlib.suppress(IndexError):
        if size <= len(memory := _spare.pop()) <= 2 * size:
            return memory
    return None
