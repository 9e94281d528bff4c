"""Messages between a pod's agent and its host: two lengths, JSON, and bytes."""

import json
import struct
from collections.abc import Iterator
from typing import Any

_HEADER = struct.Struct(">II")


def pack(fields: dict[str, Any]) -> bytes:
    text = json.dumps({name: value for name, value in fields.items() if name != "data"}).encode()
    data = fields.get("data", b"")
    return b"".join((_HEADER.pack(len(text), len(data)), text, data))


class Unpacker:
    def __init__(self) -> None:
        self._received = bytearray()

    def feed(self, chunk: bytes) -> Iterator[dict[str, Any]]:
        received = self._received
        received += chunk
        while len(received) >= _HEADER.size:
            text_size, data_size = _HEADER.unpack_from(received)
            middle = _HEADER.size + text_size
            if len(received) < middle + data_size:
                return
            fields = json.loads(received[_HEADER.size : middle])
            fields["data"] = bytes(received[middle : middle + data_size])
            del received[: middle + data_size]
            yield fields
