"""A real server is not copied by a fork. So a branch holds only as long as nobody writes to the server."""

from dataclasses import dataclass, field

from orchard_gym.core.errors import Fault, ForkError

_SHARED = "A fork shares its server with its parent, and {}. Mark the task as `live`."


@dataclass
class SharedServer:
    is_branch: bool = False
    _writes: list[None] = field(default_factory=list)  # shared by the whole family

    def before_write(self) -> None:
        if self.is_branch:
            raise Fault(_SHARED.format("so may not send it a form"), code="site_unavailable")
        self._writes[:] = [None]

    def check(self) -> None:
        if self.is_branch and self._writes:
            raise Fault(_SHARED.format("the parent has changed it"), code="site_unavailable")

    def for_branch(self) -> "SharedServer":
        if self._writes:
            raise ForkError("The episode has written to a real server, which a fork cannot copy.")
        return SharedServer(True, self._writes)
