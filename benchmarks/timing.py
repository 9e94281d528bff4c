"""Time things side by side, and print the ratios."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.table import Table

Trial = Callable[[Callable[[], AbstractContextManager[None]]], None]


def medians(rounds: int, **trials: Trial) -> dict[str, float]:
    """Each trial's median seconds. A trial puts what counts in `with clock():`.

    Trials take turns, so a change in the machine's load touches all alike. The first round is a warm-up.
    """
    samples: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds + 1):
        for name, trial in trials.items():
            trial(lambda name=name: _clock(samples[name]))
    return {
        name: statistics.median(seconds[len(seconds) // (rounds + 1) :]) for name, seconds in samples.items()
    }


@contextmanager
def _clock(samples: list[float]) -> Iterator[None]:
    started = time.perf_counter()
    yield
    samples.append(time.perf_counter() - started)


class Results:
    def __init__(self) -> None:
        machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
        self._table = Table("What", "Ours", "Beside", "Its time", "Ratio", "Goal", caption=machine)

    def within(self, what: str, ours: float, other: str, theirs: float, goal: float) -> None:
        ratio = ours / theirs
        self._add(what, ours, other, theirs, f"{ratio:.2f}× the time", f"≤ {goal:g}×", ratio <= goal)

    def faster(self, what: str, ours: float, other: str, theirs: float, goal: float) -> None:
        ratio = theirs / ours
        self._add(what, ours, other, theirs, f"{ratio:.1f}× faster", f"≥ {goal:g}×", ratio >= goal)

    def _add(
        self, what: str, ours: float, other: str, theirs: float, ratio: str, goal: str, met: bool
    ) -> None:
        verdict = f"{goal}, {'met' if met else 'missed'}"
        self._table.add_row(what, f"{ours * 1000:.1f} ms", other, f"{theirs * 1000:.1f} ms", ratio, verdict)

    def print(self) -> None:
        Console(width=130).print(self._table)
