"""`ToolNoise`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Trouble
from orchard_gym.core.seam import AnyEnv, Proceed
from orchard_gym.core.trouble import KINDS
from orchard_gym.wrappers.base import TOOLS
from orchard_gym.wrappers.noise import Noise

_CALM_RUNS = 2  # so that two results in a row that agree are true


@dataclass(slots=True)
class _Struck:
    call: Call
    failures: int = 0
    calm_runs: int = 0


class ToolNoise(Noise):
    """Calls fail, or their results are incomplete, misleading or redundant. See docs/wrappers.md.

    Args:
        rate: The chance for each call.
        kinds: Some of `failure`, `incomplete`, `misleading` and `redundant`; by default all that suit.
        level: 1 to 3: how often in a row a call may fail, and how much of a result is changed.
    """

    _source = "tool"
    _all_kinds = KINDS
    _layer = TOOLS

    def __init__(
        self, env: AnyEnv, *, rate: float = 0.1, kinds: Sequence[str] | None = None, level: int = 1
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
        self._trouble: Trouble | None = None
        self._struck: dict[str, list[_Struck]] = {}  # by tool

    def _suited_kinds(self) -> Collection[str]:
        return self._base._trouble().kinds

    def _why_not(self, kind: str) -> str:
        return f"{kind} results need a tool that is safe to call again, marked @og.tool(read_only=True)."

    def _prepare(self, length: int) -> int:
        self._struck = {}
        self._trouble = self._base._trouble() if self._dials else None
        return self._trouble.be_careful(self._expected_kinds, length) if self._trouble else 0

    @property
    def _draws_in_step(self) -> int:
        return self._base._running_episode().calls

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if (trouble := self._trouble) is None:
            return proceed(call)
        earlier = self._forget(call) if call.name in self._struck else None
        result = None
        if earlier and earlier.calm_runs:
            earlier.calm_runs -= 1
            if earlier.calm_runs:
                self._remember(earlier)
        else:
            for dial in self._dials:
                if dial.rng.random() < dial.rate and (strike := self._strike(dial, trouble.options(call))):
                    result = trouble.disturb(call, proceed, strike)
                    if strike.detail:
                        self._note(strike, tool=call.name)
                        failures = 1 + (earlier.failures if earlier else 0)
                        may_recur = strike.kind == "failure" and failures < strike.level
                        self._remember(_Struck(call, failures, 0 if may_recur else _CALM_RUNS))
                    break
        result = result or proceed(call)
        trouble.saw(call, result)
        return result

    def _remember(self, struck: _Struck) -> None:
        self._struck.setdefault(struck.call.name, []).append(struck)

    def _forget(self, call: Call) -> _Struck | None:
        same_tool = self._struck[call.name]
        for place, struck in enumerate(same_tool):
            if struck.call.arguments == call.arguments:
                return same_tool.pop(place)
        return None

    def _on_oracle_action(self, action: Call) -> Call:
        return self._trouble.next_call(action) if self._trouble else action
