"""Time things side by side, and print the ratios."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table


class Clock:
    """A trial puts what counts in `with clock():`, or adds seconds that another process measured."""

    def __init__(self) -> None:
        self.samples: list[float] = []

    @contextmanager
    def __call__(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.samples.append(time.perf_counter() - started)

    def add(self, seconds: Iterable[float]) -> None:
        self.samples += seconds


def medians(rounds: int, **trials: Callable[[Clock], None]) -> dict[str, float]:
    """Each trial's median seconds, after a warm-up. They take turns, so load touches all alike."""
    clocks = {name: Clock() for name in trials}
    for number in range(rounds + 1):
        for name, trial in trials.items():
            trial(clocks[name] if number else Clock())
    return {name: statistics.median(clock.samples) for name, clock in clocks.items()}


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds * 1000:.0f} ms"


class Results:
    def __init__(self) -> None:
        machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
        self._table = Table("What", "Ours", "Beside", "Theirs", "Ratio", "Goal", caption=machine)

    def within(self, what: str, ours: float, other: str, theirs: float, goal: float) -> None:
        ratio = ours / theirs
        self._add(
            what, _ms(ours), other, _ms(theirs), f"{ratio:.2f}× the time", f"≤ {goal:g}×", met=ratio <= goal
        )

    def faster(self, what: str, ours: float, other: str, theirs: float, goal: float) -> None:
        ratio = theirs / ours
        self._add(
            what, _ms(ours), other, _ms(theirs), f"{ratio:.1f}× faster", f"≥ {goal:g}×", met=ratio >= goal
        )

    def under(
        self, what: str, ours: float, goal: float, unit: str, beside: tuple[str, float] | None = None
    ) -> None:
        cells = (
            (beside[0], f"{beside[1]:.3g} {unit}", f"{beside[1] / ours:.0f}× less")
            if beside
            else ("", "", "")
        )
        self._add(what, f"{ours:.3g} {unit}", *cells, f"< {goal:g} {unit}", met=ours < goal)

    def plain(self, what: str, ours: float, beside: tuple[str, float] | None = None) -> None:
        """A time that has no goal."""
        cells = (beside[0], _ms(beside[1]), f"{ours / beside[1]:.2f}× the time") if beside else ()
        self._table.add_row(what, _ms(ours), *cells)

    def figure(self, what: str, ours: str) -> None:
        self._table.add_row(what, ours)

    def _add(self, *cells: str, met: bool) -> None:
        self._table.add_row(*cells[:-1], f"{cells[-1]}, {'met' if met else 'missed'}")

    def print(self) -> None:
        Console(width=130).print(self._table)
