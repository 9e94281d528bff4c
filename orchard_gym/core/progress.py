"""Progress bars on stderr. Everything shares one display, so threads do not draw over each other."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchard_gym.core.terminal import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


@functools.cache
def _display(pid: int) -> "tuple[Progress, threading.Lock]":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False), threading.Lock()


class Bar:
    def __init__(self, display: "Progress", task: "TaskID") -> None:
        self._display = display
        self._task = task

    def update(self, *, advance: int = 0, total: int | None = None, description: str | None = None) -> None:
        self._display.update(self._task, advance=advance, total=total, description=description)


@contextlib.contextmanager
def activity(description: str, *, total: int | None = None) -> Iterator[Bar]:
    """Show a bar while the block runs; where stderr is no terminal, print one line instead."""
    display, lock = _display(os.getpid())
    console = display.console
    with lock:
        task = display.add_task(printable(description), total=total)
        if console.is_terminal or console.is_jupyter:
            display.start()
        else:
            console.print(printable(description), markup=False, highlight=False, soft_wrap=True)
    try:
        yield Bar(display, task)
    finally:
        with lock:
            display.remove_task(task)
            if not display.tasks and display.live.is_started:
                display.stop()
