"""The base env's record of the running episode."""

import math
from dataclasses import dataclass, field

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import Fault
from orchard_gym.core.seam import Limit
from orchard_gym.core.tasks import Task, Verdict


@dataclass
class Episode:
    task: Task
    seed: int
    steps: int = 0
    over: bool = False
    submitted: bool = False
    wrecked: Verdict | None = None
    limit: Limit | None = None
    mark: object = field(default_factory=object)  # held by each wrapper that saw it start
    calls: int = 1  # in the running step
    format_error: bool = False  # in the running step, as is the next
    deadline: float = math.inf  # by `time.monotonic`, at which a call is interrupted
    noise: list[dict[str, str]] = field(default_factory=list)  # that the next info will list
    solution_left: list[Call] | None = None
    transcript: list[tuple[str, str]] = field(default_factory=list)  # (role, text), for `render`

    def reach(self, limit: Limit) -> None:
        """Of several, one that gives 0 holds, or an agent could dodge it by running into another."""
        self.limit = min(limit, self.limit or limit, key=lambda each: (each.score, each.name))

    def advance_solution(self, done: Call) -> None:
        """Move on only when the next reference action really ran, so one that was lost is offered again."""
        if self.solution_left and self.solution_left[0] == done:
            del self.solution_left[0]


def final_info(verdict: Verdict) -> dict[str, object]:
    return {
        "is_success": bool(verdict.success),
        "progress": float(verdict.success if verdict.progress is None else verdict.progress),
        "reason": str(verdict.reason or "")
        or ("The task was done." if verdict.success else "The task was not done."),
    }


def fault_info(fault: Fault) -> dict[str, object]:
    return {"fault": fault.code, "reason": str(fault)}


def final_reward(verdict: Verdict) -> float:
    return float(verdict.success if verdict.reward is None else verdict.reward)
