"""A `Channel` over the engine's attach socket, which carries stdout and stderr in frames."""

import contextlib
import select
import socket
import ssl
import struct
from typing import Any

_HEADER = struct.Struct(">BxxxI")  # stream, length
_CHUNK = 1 << 16
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class AttachedStream:
    def __init__(self, attachment: Any) -> None:
        self._attachment = attachment  # holds the HTTP response, and with it the connection
        self._socket = getattr(attachment, "_sock", attachment)
        self._socket.setblocking(False)
        self._received = bytearray()

    def exchange(self, outgoing: bytearray, timeout: float) -> tuple[bytes, bytes]:
        if outgoing:
            with contextlib.suppress(*_NOT_READY):
                del outgoing[: self._socket.send(outgoing[:_CHUNK])]
        poll = select.poll()
        poll.register(self._socket, select.POLLIN | (select.POLLOUT if outgoing else 0))
        poll.poll(timeout * 1000)
        with contextlib.suppress(*_NOT_READY):
            if not (chunk := self._socket.recv(_CHUNK)):
                raise EOFError
            self._received += chunk
        streams = {1: b"", 2: b""}
        while len(self._received) >= _HEADER.size:
            stream, length = _HEADER.unpack_from(self._received)
            if len(self._received) < (end := _HEADER.size + length):
                break
            streams[min(stream, 2)] += self._received[_HEADER.size : end]
            del self._received[:end]
        return streams[1], streams[2]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if response := getattr(self._attachment, "_response", None):
            response.close()
        self._socket.close()
