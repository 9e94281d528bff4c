"""A `Channel` over file descriptors."""

import contextlib
import os
import select
from collections.abc import Callable

_CHUNK = 1 << 16  # a read allocates all of it first, and larger ones fragment the heap
_MAX_PIPE = 1 << 20


class Pipes:
    """The supervisor's streams, none of which this closes.

    Attributes:
        errors: A third stream, which the supervisor has as descriptor 5, for commands' own stderr.
        on_errors: Gets what comes on it.
    """

    def __init__(self, send: Callable[[bytearray], int], stdin: int, output: int, control: int) -> None:
        self.errors: int | None = None
        self.on_errors: Callable[[bytes], None] | None = None
        self._send, self._stdin, self._output, self._control = send, stdin, output, control
        os.set_blocking(stdin, False)
        self._poll = select.poll()
        self._poll.register(output, select.POLLIN)
        self._poll.register(control, select.POLLIN)

    def add_errors(self, descriptor: int) -> None:
        self.errors = descriptor
        os.set_blocking(descriptor, False)
        self._poll.register(descriptor, select.POLLIN)

    def exchange(self, outgoing: bytearray, timeout: float) -> tuple[bytes, bytes]:
        if outgoing:
            # If the supervisor is gone, what it said last is still to be read.
            with contextlib.suppress(BlockingIOError, ConnectionError):
                del outgoing[: self._send(outgoing)]
        if waits_to_send := bool(outgoing):
            self._poll.register(self._stdin, select.POLLOUT)
        try:
            ready = dict(self._poll.poll(timeout * 1000))
        finally:
            if waits_to_send:
                self._poll.unregister(self._stdin)
        if self.errors in ready:
            self.read_errors()
        output = os.read(self._output, _CHUNK) if self._output in ready else b""
        control = os.read(self._control, _CHUNK) if self._control in ready else b""
        if self._control in ready and not control and not output:
            raise EOFError
        return output, control

    def read_errors(self) -> None:
        """All that the third stream holds now."""
        with contextlib.suppress(BlockingIOError):
            for _ in range(_MAX_PIPE // _CHUNK):
                if self.errors is None or not (data := os.read(self.errors, _CHUNK)):
                    return
                if self.on_errors:
                    self.on_errors(data)
