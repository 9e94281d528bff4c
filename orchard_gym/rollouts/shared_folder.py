"""A run's folder that episodes are added to one at a time, by any number of processes."""

import contextlib
import time
from pathlib import Path

from orchard_gym.core.errors import InputError
from orchard_gym.rollouts.metrics import Score, summarize
from orchard_gym.traces.folder import RunFolder
from orchard_gym.traces.format import Trace

_LOCK_SECONDS = 60


def add_episode(trace: Trace, out: Path, settings: dict[str, object]) -> None:
    with contextlib.closing(open_shared(out, settings)) as folder:
        scores, trace.repeat = list[Score](), 0  # another process may have played this task meanwhile
        for earlier in folder.resume(drop_faults=False):
            scores.append(Score.of(earlier))
            trace.repeat += earlier.task_id == trace.task_id
        assert isinstance(trace._images, dict)
        for png in trace._images.values():
            folder.add_image(png)
        folder.add(trace)
        folder.write_summary(summarize([*scores, Score.of(trace)]))


def open_shared(out: Path, settings: dict[str, object]) -> RunFolder:
    """Each process holds it only for a moment."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return RunFolder(out, settings)
        except InputError as error:
            if "is writing to" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
