"""Places the runs of recurring jobs on a single worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from .errors import CadenceError
from .intervals import Interval, IntervalSet
from .schedule import Schedule, occurrences


@dataclass(frozen=True)
class Job:
    """Work that falls due on a schedule."""

    name: str
    schedule: Schedule
    duration: timedelta
    priority: int = 0

    def __post_init__(self) -> None:
        if self.duration <= timedelta(0):
            raise CadenceError(f"job {self.name!r} needs a positive duration, not {self.duration}")


@dataclass(frozen=True)
class Run:
    """One occurrence of a job, and the time set aside for it."""

    job: str
    due: datetime
    slot: Interval

    @property
    def delay(self) -> timedelta:
        """How long the run waits after it falls due."""
        return self.slot.start - self.due


class Planner:
    """Plans jobs so that no two runs overlap."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._jobs: dict[str, Job] = {}
        self._blocked = IntervalSet()
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        """Include a job in future plans."""
        if job.name in self._jobs:
            raise CadenceError(f"there is already a job named {job.name!r}")
        self._jobs[job.name] = job

    def block(self, interval: Interval) -> None:
        """Keep all runs out of a period."""
        self._blocked.add(interval)

    def plan(self, window: Interval) -> list[Run]:
        """Place the runs that fall due in a window, and list them by their start."""
        pending = [(job, due) for job in self._jobs.values() for due in occurrences(job.schedule, window)]
        pending.sort(key=lambda item: (-item[0].priority, item[1], item[0].name))
        busy = IntervalSet(self._blocked)
        runs = []
        for job, due in pending:
            slot = busy.first_fit(due, job.duration)
            busy.add(slot)
            runs.append(Run(job.name, due, slot))
        return sorted(runs, key=lambda run: run.slot)

    def free_time(self, window: Interval) -> list[Interval]:
        """List the parts of a window that are neither blocked nor used by its plan."""
        slots = [run.slot for run in self.plan(window)]
        return IntervalSet([*self._blocked, *slots]).gaps(window)
