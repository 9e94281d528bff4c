"""Server-sent events, cut apart with their bytes unchanged."""

import re
from collections.abc import AsyncIterable, AsyncIterator

_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")


async def split_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Each event as soon as its last byte has come, and at the end whatever is left."""
    pending = bytearray()
    async for chunk in chunks:
        searched, start = max(len(pending) - 2, 0), 0
        pending += chunk
        for end in [found.end() for found in _BLANK_LINE.finditer(pending, searched)]:
            yield bytes(pending[start:end])
            start = end
        del pending[:start]
    if pending:
        yield bytes(pending)


def field_of(event: bytes, name: bytes) -> bytes:
    lines = (line.partition(b":") for line in event.splitlines())
    return b"\n".join(value.removeprefix(b" ") for field, _, value in lines if field == name)
