"""Frames that one browser draws at the same time wait for each other for ever, so they take turns."""

import threading
from collections.abc import Callable


class FrameQueue:
    """The pipe's reader starts the next frame, so that no turn waits for a busy Python thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._starts: dict[int, Callable[[], None]] = {}  # by command, in order; the first is being drawn

    def add(self, number: int, start: Callable[[], None]) -> None:
        with self._lock:
            self._starts[number] = start
            if len(self._starts) == 1:
                start()

    def withdraw(self, number: int) -> bool:
        """False if it has already begun."""
        with self._lock:
            return next(iter(self._starts), None) != number and bool(self._starts.pop(number, None))

    def end(self, number: int) -> None:
        """A command has been answered, or never will be. It need not be a frame."""
        if number in self._starts:
            with self._lock:
                was_drawing = next(iter(self._starts), None) == number
                self._starts.pop(number, None)
                if was_drawing and self._starts:
                    next(iter(self._starts.values()))()
