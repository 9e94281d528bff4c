"""A text space that holds any string and survives `AsyncVectorEnv`'s shared memory."""

import multiprocessing
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

_LENGTH_BYTES = 4


class Unicode(Text):
    """Any string of at most `max_length` characters. Samples are short lower-case words."""

    def __init__(self, max_length: int, *, seed: int | np.random.Generator | None = None) -> None:
        # A charset of all Unicode takes seconds to build, so `contains` ignores this one.
        super().__init__(max_length, min_length=0, charset="abcdefghijklmnopqrstuvwxyz", seed=seed)
        # With no shape Stable-Baselines3 crashes, and with dtype=str it keeps one character.
        self._shape = ()
        self.dtype = np.dtype(object)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None:
            raise ValueError("Unicode.sample takes no mask or probability.")
        letters = self.np_random.integers(ord("a"), ord("z") + 1, size=self.np_random.integers(1, 17))
        return "".join(map(chr, letters))[: self.max_length]

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unicode) and other.max_length == self.max_length

    def __repr__(self) -> str:
        return f"Unicode({self.max_length})"


def _slot(space: Unicode, memory: Any, index: int) -> memoryview:
    size = _LENGTH_BYTES + 4 * space.max_length
    return memoryview(memory).cast("B")[index * size : (index + 1) * size]


class _SharedTexts(Sequence[str]):
    """A live view of the workers' texts.

    `AsyncVectorEnv` reads shared memory once and deep-copies the result at each step, so plain
    strings would stay as they were first read.
    """

    def __init__(self, space: Unicode, memory: Any, count: int) -> None:
        self._slots = [_slot(space, memory, index) for index in range(count)]

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        slot = self._slots[index]
        length = int.from_bytes(slot[:_LENGTH_BYTES], "little")
        return str(slot[_LENGTH_BYTES : _LENGTH_BYTES + length], "utf-8", "surrogatepass")

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(Unicode)
def _create(space: Unicode, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return ctx.RawArray("B", n * (_LENGTH_BYTES + 4 * space.max_length))


@read_from_shared_memory.register(Unicode)
def _read(space: Unicode, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(space, shared_memory, n)


@write_to_shared_memory.register(Unicode)
def _write(space: Unicode, index: int, value: str, shared_memory: Any) -> None:
    data = value.encode("utf-8", "surrogatepass")
    record = len(data).to_bytes(_LENGTH_BYTES, "little") + data
    _slot(space, shared_memory, index)[: len(record)] = record
