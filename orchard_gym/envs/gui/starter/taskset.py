"""The `starter` taskset."""

import hashlib

from orchard_gym.core.tasks import Task
from orchard_gym.envs.gui.scene import SceneTaskset
from orchard_gym.envs.gui.starter.application import Application
from orchard_gym.envs.gui.starter.draw import Draw
from orchard_gym.envs.gui.starter.families import FAMILIES
from orchard_gym.envs.gui.starter.family import Exercise
from orchard_gym.envs.gui.starter.look import Look
from orchard_gym.envs.gui.starter.pages import sources_digest


class Starter(SceneTaskset):
    def __init__(self) -> None:
        held_out = [name for name, family in FAMILIES.items() if family.held_out]
        super().__init__("starter-v1", list(FAMILIES), held_out=held_out)

    def make(self, family: str, number: int, split: str) -> Task:
        task_id = f"{family}/{number}"
        exercise, look = draw_exercise(task_id)
        shown = repr((sources_digest(), look, exercise.view, exercise.more_views, exercise.fields))
        return Task.model_validate(
            {
                "id": task_id,
                "prompt": exercise.prompt,
                "tags": (FAMILIES[family].skill, FAMILIES[family].difficulty, family),
                "data": {
                    "pages": hashlib.sha256(shown.encode()).hexdigest()[:16],
                    "expected": exercise.answer or dict(exercise.goal),
                },
                "split": split,
            }
        )

    def scene(self, task: Task) -> Application:
        return Application(*draw_exercise(task.id))


def draw_exercise(task_id: str) -> tuple[Exercise, Look]:
    draw = Draw(task_id)
    return FAMILIES[task_id.partition("/")[0]].make(draw), draw.look
