"""One writer at a time for an output that a command resumes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from orchard_gym.core.errors import InputError


@contextlib.contextmanager
def refusing_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


class WriterLock:
    """Taken as it is made. It does not wait: if another holds it, `refusal` is the error."""

    def __init__(self, file: Path, refusal: str) -> None:
        self._lock = filelock.FileLock(file, timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(refusal) from None

    @contextlib.contextmanager
    def released_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        with contextlib.suppress(OSError):
            self._lock.release()
