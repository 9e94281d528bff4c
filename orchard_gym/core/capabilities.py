"""What a wrapper may ask of an env, in place of asking which domain it is."""

import random
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.seam import Proceed


@runtime_checkable
class Clock(Protocol):
    """An env with simulated time. A user's own env may have these two methods too."""

    def elapsed_time(self) -> float:
        """Simulated seconds since the agent got its task."""

    def advance_time(self, seconds: float) -> Awaitable[None] | None:
        """Let the world go on without the agent."""


@dataclass(slots=True)
class Strike:
    """Noise that was drawn, and may now happen.

    Attributes:
        afford: Asks for the further steps that it takes a careful agent to get over it. True grants them.
        detail: What was done, for `info["noise"]`. It stays empty if nothing was.
    """

    kind: str
    level: int
    rng: random.Random
    afford: Callable[[int], bool]
    detail: str = ""


class Trouble(Protocol):
    """How one episode's tools go wrong, and how a careful agent gets over it. From `ToolEnv._trouble`."""

    @property
    def kinds(self) -> Collection[str]:
        """Those of `ToolNoise`'s that can befall any of the env's tools. Asked before any `reset`."""

    def be_careful(self, kinds: Collection[str], length: int) -> int:
        """Have the reference solution, of `length` calls, expect these kinds from now on.

        Returns how many more steps that takes it even if nothing goes wrong.
        """

    def options(self, call: Call) -> Collection[str]:
        """The kinds that may befall this call."""

    def disturb(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        """Run the call once, or not at all, and say in `strike.detail` what was done to it."""

    def saw(self, call: Call, result: Result) -> None:
        """Each call, with what the agent got. It is all that `next_call` may go by."""

    def next_call(self, planned: Call) -> Call:
        """What the reference solution does now, where without noise it would make the planned call."""


@dataclass(frozen=True, kw_only=True)
class Talk:
    """How an env's user is talked to. From `ToolEnv._talk`.

    Attributes:
        closing_tools: The tools that say something to the user and end a turn, with the text's argument.
        quoting_tools: Those that show the user's messages again.
        not_spoken: What follows any of these in a user's message is the env's own text.
        real_questions: Where a question belongs that is about the task and not about noise, if anywhere.
    """

    closing_tools: Mapping[str, str] = field(default_factory=dict)
    quoting_tools: Collection[str] = ()
    not_spoken: Sequence[str] = ()
    real_questions: str = ""


@runtime_checkable
class Inbox(Protocol):
    """An env where mail, messages and listings can arrive."""

    def _has_inbox(self) -> bool:
        """Whether its taskset has one. Asked before any `reset`."""

    def _arrival_kinds(self) -> Collection[str]:
        """Those of `EventNoise`'s kinds that cannot bear on the running task."""

    def _arrive(self, strike: Strike) -> Call | None:
        """Have one arrive now. If the agent is told of it, returns the read that shows what it is."""


@runtime_checkable
class Screen(Protocol):
    """An env whose page can be covered. Its reference solution gets rid of what covers it."""

    def _obstacle_kinds(self) -> Collection[str]:
        """Those of `ScreenNoise`'s `popup`, `banner` and `slow` that may come with the next observation."""

    def _obstruct(self, strike: Strike) -> None:
        """Put one up, unless it would do harm now."""


@runtime_checkable
class Workplace(Protocol):
    """An env with a sandbox that a harness can work in. The types are those of `orchard_gym.sandboxes`."""

    def _furnish(self, change: Callable[[str, Any], Any] | None) -> None:
        """From the next `reset`, start the agent's sandbox from `change(runtime, spec)`."""

    def _lend_sandbox(self) -> Any:
        """The running episode's. The env still closes it."""
