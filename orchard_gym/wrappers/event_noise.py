"""`EventNoise`."""

import math
from collections.abc import Collection, Sequence

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Inbox
from orchard_gym.core.seam import AnyEnv, Proceed
from orchard_gym.wrappers.base import WORLD
from orchard_gym.wrappers.noise import Dial, Noise

_MOST_PER_LEVEL = 20  # in an episode


class EventNoise(Noise):
    """Unrelated mail, messages and listings arrive as simulated time passes. See docs/wrappers.md.

    Args:
        rate: The chance for each simulated second. Gaia2's ten a minute is 1/6.
        kinds: Some of `mail`, `message` and `listing`; by default all.
        level: 1 to 3: how many may come, and how hard they press to be acted on.
    """

    _source = "event"
    _all_kinds = ("mail", "message", "listing")
    _layer = WORLD

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.02, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
        self._clock = self._needs_clock()
        self._times: list[float] = []  # of each dial's next event
        self._idle_hooks = ["_after_action"] if self._base._stops_at_timers else []
        self._drawn = 0
        self._looks: list[Call] = []

    def _suited_kinds(self) -> Collection[str]:
        if not isinstance(self._base, Inbox) or not self._base._has_inbox():
            raise self._unsuited("it has no mail, messages or listings.")
        return self._all_kinds

    def _prepare(self, length: int) -> int:
        self._drawn, self._looks = 0, []
        self._times = [_gap(dial) for dial in self._dials]
        self._due = min(self._times, default=math.inf)
        return 0

    def _on_due(self) -> bool:
        inbox: Inbox = self._base  # type: ignore[assignment]
        place = self._times.index(self._due)
        dial = self._dials[place]
        if strike := self._strike(dial, inbox._arrival_kinds()):
            if look := inbox._arrive(strike):
                self._looks.append(look)
            self._note(strike)
            self._drawn += bool(strike.detail)
        is_spent = not strike or self._drawn >= _MOST_PER_LEVEL * dial.level
        # After one that found no room, they come ever more rarely: a long wait would try thousands.
        pause = 0 if strike and strike.detail else self._due / 4
        self._times[place] += math.inf if is_spent else _gap(dial) + pause
        self._due = min(self._times)
        return False

    def _after_action(self) -> None:
        """For a clock that does not stop at `_due` by itself."""
        while self._due <= self._clock.elapsed_time():
            self._on_due()

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if self._looks and call in self._looks:
            self._looks.remove(call)
        return proceed(call)

    def _on_oracle_action(self, action: Call) -> Call:
        """Only by reading it can an agent know that it is unrelated."""
        return self._looks[0] if self._looks else action


def _gap(dial: Dial) -> float:
    """Whole seconds until the next one."""
    return 1 if dial.rate == 1 else 1 + math.log1p(-dial.rng.random()) // math.log1p(-dial.rate)
