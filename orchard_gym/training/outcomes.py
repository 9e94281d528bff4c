"""What the recipes need to know of a rollout, whoever produced it."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, get_args

from orchard_gym.core.errors import InputError
from orchard_gym.rollouts.workers import check_count
from orchard_gym.traces.format import Trace

Status = Literal["completed", "truncated", "timed_out", "fault"]
STATUSES = get_args(Status)  # best first

_NO_SPREAD = 1e-6


@dataclass(frozen=True)
class Outcome:
    """A rollout of a trainer's own.

    Attributes:
        reward: `None` or NaN for a fault.
        length: In any unit. Of rollouts with the same status, the shorter is preferred.
        status: `truncated` is a limit on steps, tokens or simulated time; `timed_out` one on the wall clock.
        success: By default, whether the reward is above 0.
    """

    reward: float | None
    _: KW_ONLY
    length: float = 0
    status: Status = "completed"
    success: bool | None = None

    def __post_init__(self) -> None:
        reward, length = plain(self.reward), plain(self.length)
        if self.status not in STATUSES:
            raise InputError(f"status must be one of {', '.join(STATUSES)}, not {self.status!r}.")
        if reward is not None and (not isinstance(reward, Real) or math.isinf(reward)):
            raise InputError(f"A reward is a finite number, or None for a fault, not {self.reward!r:.100}.")
        if not isinstance(length, Real) or not 0 <= float(length) < math.inf:
            raise InputError(f"length must be a number from 0, not {self.length!r:.100}.")
        if plain(self.success) not in (None, True, False):
            raise InputError(f"success must be True, False or None, not {self.success!r:.100}.")
        if reward is None or math.isnan(reward) or self.status == "fault":
            vars(self).update(reward=None, length=length, status="fault", success=None)
        else:
            success = float(reward) > 0 if self.success is None else bool(self.success)
            vars(self).update(reward=float(reward), length=length, success=success)


Rollout = Trace | Outcome | float | None


def plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def count_of(value: Any, name: str) -> int:
    """A whole number from 1. A sweep's are often NumPy's."""
    check_count(name, count := plain(value))
    return int(count)


def listed(values: Any, name: str) -> list[Any]:
    values = plain(values)
    if not isinstance(values, Iterable) or isinstance(values, str | bytes | Mapping | Trace):
        raise InputError(f"{name} must be a list, not {type(values).__name__}.")
    return [plain(value) for value in values]


def outcomes_of(rollouts: Iterable[Rollout], name: str = "rollouts") -> list[Outcome]:
    rollouts = listed(rollouts, name)
    counts = [count for each in rollouts if isinstance(each, Trace) for count in _tokens_of(each)]
    reported = [count for count in counts if count is not None]
    # A server reports none for a call that it cannot read, which must not make that rollout the shortest.
    typical = statistics.fmean(reported) if reported else None
    return [_outcome_of(rollout, typical) for rollout in rollouts]


def _tokens_of(trace: Trace) -> list[int | None]:
    return [(step.model or {}).get("completion_tokens") for step in trace.steps if step.action is not None]


def _outcome_of(rollout: Rollout, typical_tokens: float | None) -> Outcome:
    if isinstance(rollout, Outcome):
        return rollout
    if not isinstance(rollout, Trace):
        return Outcome(rollout)
    length: float = len(rollout.steps)
    if typical_tokens is not None:
        length = sum(typical_tokens if count is None else count for count in _tokens_of(rollout))
    return Outcome(rollout.reward, length=length, status=_status_of(rollout), success=rollout.is_success)


def _status_of(trace: Trace) -> Status:
    if trace.fault or not trace.steps:
        return "fault"
    if trace.steps[-1].info.get("limit") == "wall_clock":
        return "timed_out"
    return "truncated" if trace.steps[-1].truncated else "completed"


def mean_and_spread(rewards: list[float]) -> tuple[float, float]:
    """The spread is the population's standard deviation, and 0 where only rounding sets them apart."""
    if not rewards:
        return 0.0, 0.0
    mean = statistics.mean(rewards)
    spread = statistics.pstdev(rewards)
    return mean, spread if spread > max(_NO_SPREAD, abs(mean) * 1e-12) else 0.0
