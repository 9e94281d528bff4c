"""What the env needs of an episode, whichever kind of task it has."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from orchard_gym.core.seam import Info
from orchard_gym.core.tasks import Verdict
from orchard_gym.sandboxes.protocol import Sandbox, SandboxSpec

ChangeSpec = Callable[[str, SandboxSpec], SandboxSpec]  # given the runtime


class Session(Protocol):
    """Making one prepares its task, and a deep copy is a fork.

    It still knows its solution and its cheats once it is closed, which is when `audit` asks.
    """

    is_graded_in_place: ClassVar[bool]  # or else it is closed between `hand_in` and `grade`

    @property
    def agent_timeout(self) -> float | None:
        """The task's own limit, in seconds."""

    @property
    def workdir(self) -> str: ...

    @property
    def sandbox(self) -> Sandbox:
        """The one for the tools."""

    def lend_sandbox(self) -> Sandbox:
        """The runtime's own, for a harness."""

    def fetch(self) -> None:
        """Put all that `start` needs into the cache."""

    def start(self, change: ChangeSpec) -> None: ...

    def system_prompt(self, command_timeout: float, seconds: float | None) -> str: ...

    def time_for(self, command: str, usual: float) -> float: ...

    def solution(self) -> list[dict[str, Any]] | None: ...

    def known_cheats(self) -> dict[str, list[Any]]: ...

    def hand_in(self) -> Info:
        """Take the work, at any ending but a fault. Returns keys for the info."""

    def grade(self) -> Verdict: ...

    def graded_info(self) -> Info:
        """The keys that only `grade` finds out."""

    def close(self) -> None:
        """It may be called again."""
