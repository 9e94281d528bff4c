"""How tools that answer in text go wrong, and how the reference solution gets over it."""

import random
from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar

from orchard_gym.core import garbling
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.seam import Proceed

if TYPE_CHECKING:
    from orchard_gym.core.env import ToolEnv

KINDS = ("failure", "incomplete", "misleading", "redundant")
_HIDDEN = frozenset({"incomplete", "misleading"})  # nothing in such a result need give it away
_MAX_LOOKS = 4  # at a result that keeps changing by itself


class ServiceTrouble:
    """That of web services, which is what a user's own tools are taken for. Domains change the texts.

    Attributes:
        refusals: Errors after which the call has surely not run.
        silences: Errors that come whether or not it has.
    """

    refusals: ClassVar[tuple[Result, ...]] = tuple(
        map(
            Result.error,
            (
                "503 Service Unavailable",
                "503 Service Temporarily Unavailable: no healthy upstream",
                "429 Too Many Requests",
                "Rate limit exceeded. The request was not processed.",
                "[Errno 111] Connection refused",
                "[Errno -3] Temporary failure in name resolution",
                "401 Unauthorized: the access token had expired and has been renewed.",
                "The service is starting up and does not take requests yet.",
            ),
        )
    )
    silences: ClassVar[tuple[Result, ...]] = tuple(
        map(
            Result.error,
            (
                "504 Gateway Timeout",
                "502 Bad Gateway",
                "500 Internal Server Error",
                "[Errno 104] Connection reset by peer",
                "Remote end closed connection without response",
                "The read operation timed out",
            ),
        )
    )

    def __init__(self, env: "ToolEnv") -> None:
        self.env = env
        self._looks_twice = False
        self._unread: list[tuple[Call, Result]] = []
        self._offered: Call | None = None
        self._read: Call | None = None  # whose results, in `_seen`, do not agree yet
        self._seen: list[str] = []
        self._doubt: tuple[Call, Call] | None = None  # a write that got no answer, and its check
        self._redo: Call | None = None

    # What a domain may know better.

    @property
    def kinds(self) -> Collection[str]:
        has_reads = any(tool.read_only for tool in self.env._tools().values())
        return KINDS if has_reads else ("failure", "redundant")

    def is_exempt(self, call: Call) -> bool:
        return (tool := self.env._tools().get(call.name)) is None or tool.ends_episode

    def can_repeat(self, call: Call) -> bool:
        """Whether making it again does no harm, and shows the same while the world stays the same."""
        return self.env._only_reads(call)

    def check(self, write: Call) -> Call | None:
        """The read that shows whether a write has taken effect. Without one, its reply is never lost."""
        return None

    def took_effect(self, write: Call, shown: Result) -> bool:
        """Judged by the result of its `check`."""
        raise NotImplementedError

    def refusal(self, call: Call, rng: random.Random) -> Result:
        return rng.choice(self.refusals)

    def garble(self, call: Call, text: str, strike: Strike) -> tuple[str, str] | None:
        """The result with the strike's kind of noise, and what was done to it."""
        return garbling.garble(text, strike.kind, strike.level, strike.rng)

    # The noise.

    def options(self, call: Call) -> Collection[str]:
        if self.is_exempt(call):
            return ()
        return KINDS if self._looks_twice and self.can_repeat(call) else ("failure", "redundant")

    def disturb(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        if strike.kind == "failure":
            return self._fail(call, proceed, strike)
        if (result := proceed(call)).is_error:
            return result
        garbled = self.garble(call, result.content, strike)
        further_looks = int(self._looks_twice and self.can_repeat(call))
        if garbled is None or garbled[0] == result.content or not strike.afford(further_looks):
            return result
        text, strike.detail = garbled
        return Result(text)

    def _fail(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        rng, is_read = strike.rng, self.can_repeat(call)
        is_silent = rng.random() < (1 + strike.level) / 5 and (is_read or self.check(call) is not None)
        # Half of the silent writes run, so the error tells nothing.
        if is_silent and not is_read and strike.afford(2 + self._looks_twice):
            if rng.random() < 0.5:
                strike.detail = "It got no answer, and did not run."
            elif (result := proceed(call)).is_error:
                return result
            else:
                strike.detail = "It ran, but its reply was lost."
            return rng.choice(self.silences)
        if not strike.afford(1):
            return proceed(call)
        strike.detail = "It did not run."
        return rng.choice(self.silences) if is_silent and is_read else self.refusal(call, rng)

    # The careful agent.

    def be_careful(self, kinds: Collection[str], length: int) -> int:
        self._looks_twice = not _HIDDEN.isdisjoint(kinds)
        return length * self._looks_twice

    def saw(self, call: Call, result: Result) -> None:
        """It is thought about only when the reference is asked, so that other agents do not pay for it."""
        self._unread.append((call, result))
        if result.is_error:  # a check depends on the world as it is now
            self._catch_up()

    def _catch_up(self) -> None:
        for call, result in self._unread:
            self._consider(call, result)
        self._unread.clear()

    def _consider(self, call: Call, result: Result) -> None:
        if result.is_error and self._is_outage(call, result):
            return
        if self._looks_twice and self.can_repeat(call):
            seen = self._seen if self._read is not None and call == self._read else []
            if result.content not in seen and len(seen) + 1 < _MAX_LOOKS:
                self._read, self._seen = call, [*seen, result.content]
                return
        self._read = None
        if self._redo is not None and call == self._redo:
            self._redo = None
        if self._doubt is not None and call in self._doubt:
            (write, check), self._doubt = self._doubt, None
            if call == check and write == self._offered and not self.took_effect(write, result):
                self._redo = write

    def _is_outage(self, call: Call, result: Result) -> bool:
        if result not in self.silences:
            return result in self.refusals
        if not self.can_repeat(call) and (check := self.check(call)):
            self._doubt, self._read, self._redo = (call, check), None, None
        return True

    def next_call(self, planned: Call) -> Call:
        self._catch_up()
        if self._read or self._doubt:
            return self._read or self._doubt[1]  # type: ignore[index]
        self._offered = self._redo or planned
        return self._offered
