"""Which actions of a failed episode earn credit."""

import itertools
import math
from collections.abc import Iterable
from numbers import Real

from orchard_gym.core.errors import InputError
from orchard_gym.traces.format import Trace
from orchard_gym.training.outcomes import listed, plain

_ROUNDING = 1e-7  # covers a difference of two probabilities in single precision


def rise_segments(values: Iterable[float], threshold: float = 0.05) -> list[tuple[int, int]]:
    """The longest runs of actions that each raise the value by `threshold` or more.

    `values[t]` is the value of the state before action `t`. A run is `(first_action, end_action)`,
    with the end left out.

    >>> rise_segments([0.10, 0.15, 0.40, 0.20, 0.30, 0.0])
    [(0, 2), (3, 4)]
    """
    check_threshold(threshold)
    numbers = listed(values, "values")
    for place, value in enumerate(numbers):
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"values[{place}] must be a finite number, not {value!r:.100}.")
    enough = threshold - min(_ROUNDING, threshold / 2)
    segments: list[tuple[int, int]] = []
    for action, (before, after) in enumerate(itertools.pairwise(numbers)):
        if after - before >= enough:
            first = segments.pop()[0] if segments and segments[-1][1] == action else action
            segments.append((first, action + 1))
    return segments


def check_threshold(threshold: object) -> None:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) < math.inf:
        raise InputError(f"threshold must be a number from 0, not {threshold!r}.")


def image_count_of(value: object) -> int:
    if type(count := plain(value)) is not int or count < 0:
        raise InputError(f"max_images must be a whole number from 0, not {count!r}.")
    return count


def check_trace(trace: object) -> None:
    if not isinstance(trace, Trace):
        raise InputError(f"Expected an og.Trace, not {type(trace).__name__}. Use og.read_traces(path).")


def final_value(trace: Trace) -> float:
    """The value after the last step, which is the verdict."""
    check_trace(trace)
    if trace.fault or not trace.steps:
        raise InputError(f"The trace of {trace.task_id} has no values: it ended in the fault {trace.fault}.")
    return float(bool(trace.is_success))
