"""Split the supervisor's byte streams into data and marks, and keep output within a limit."""

from collections.abc import Iterator
from typing import NamedTuple

from orchard_gym.core.notices import cut_notice

_FIELDS = 12  # request (8 digits), letter, status (3 digits)


class Mark(NamedTuple):
    request: int
    letter: str
    status: int


class MarkedStream:
    """Finds marks wherever the chunks happen to be cut."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._held = b""

    def feed(self, chunk: bytes) -> Iterator[bytes | Mark]:
        data, position = self._held + chunk, 0
        while (start := data.find(self._key, position)) >= 0:
            end = start + len(self._key) + _FIELDS
            if end > len(data):
                break
            fields = data[end - _FIELDS : end]
            if fields[:8].isdigit() and fields[9:].isdigit():
                yield data[position:start]
                yield Mark(int(fields[:8]), chr(fields[8]), int(fields[9:]))
            else:  # a command printed the key, as `set` does
                end -= _FIELDS
                yield data[position:end]
            position = end
        keep_from = start if start >= 0 else max(position, len(data) - len(self._key) + 1)
        self._held = data[keep_from:]
        yield data[position:keep_from]


class HeadAndTail:
    """Keeps the first and last bytes of output of any length."""

    def __init__(self, limit: int) -> None:
        self._tail_size = limit // 2
        self._head_size = limit - self._tail_size
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def add(self, data: bytes) -> None:
        self._total += len(data)
        room = self._head_size - len(self._head)
        self._head += data[:room]
        self._tail += data[max(room, len(data) - self._tail_size) :]
        del self._tail[: max(len(self._tail) - self._tail_size, 0)]

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        notice = cut_notice(cut, "bytes").encode() if cut else b""
        return (self._head + notice + self._tail).decode("utf-8", "replace")
