"""A task that carries its scenario."""

from typing import Any, Self

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import Task
from orchard_gym.envs.claw.plan import Plan


class ScenarioTask(Task):
    """`data` holds only a digest: the scenario is megabytes, and shared."""

    _plan: Plan = pydantic.PrivateAttr()

    @classmethod
    def of(cls, plan: Plan, digest: str, split: Any = None) -> Self:
        scenario = plan.scenario
        prompt = plan.request.arguments["content"]
        task = cls(id=scenario.id, prompt=prompt, tags=scenario.tags, data={"scenario": digest}, split=split)
        task._plan = plan
        return task

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self


def plan_of(task: Task) -> Plan:
    if not isinstance(task, ScenarioTask):
        raise InputError(
            f"Task {task.id} is no Claw task. Take tasks from og.get_tasks, or load scenarios by path."
        )
    return task._plan
