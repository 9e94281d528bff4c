"""A real server is not copied by a fork. So a branch holds only as long as nobody writes to the server."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Self

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.envs.gui.browser.origins import Origin

_SHARED = "A fork shares its server with other episodes, and {}. Mark the task as `live`."
_last_writes: dict[Origin, object] = {}  # by any episode of this process


class SharedServer:
    def __init__(self, origins: Collection[Origin]) -> None:
        self._origins = origins
        self._at_start = self._writes()
        self._is_branch = self._is_reading = False

    def before_write(self) -> None:
        if self._is_reading:
            return
        if self._is_branch:
            raise Fault(_SHARED.format("so may not write to it"), code="site_unavailable")
        _last_writes.update(dict.fromkeys(self._origins, object()))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Around a check, which may well ask by POST."""
        self._is_reading = True
        yield
        self._is_reading = False

    def check(self) -> None:
        if self._is_branch and self._writes() != self._at_start:
            raise Fault(_SHARED.format("one of them has changed it"), code="site_unavailable")

    def for_branch(self) -> Self:
        if self._writes() != self._at_start:
            raise ForkError("An episode has written to this one's real server, which a fork cannot copy.")
        branch = type(self)(self._origins)
        branch._is_branch = True
        return branch

    def _writes(self) -> list[object]:
        return [_last_writes.get(origin) for origin in self._origins]
