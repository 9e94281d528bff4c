"""The `office` taskset. Its tasks are the very ones that Orchard/Claw-v0 has under that name."""

from collections.abc import Sequence

from orchard_gym.core.tasks import ALL, Task
from orchard_gym.envs.claw.mobile.office import OfficeTasks
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.envs.gui.office.scene import OfficeScene
from orchard_gym.envs.gui.scene import Scene, SceneTaskset


class Office(SceneTaskset):
    max_steps = 300
    user_replies = True
    has_inbox = True

    def __init__(self) -> None:
        self._claw = OfficeTasks()
        super().__init__(self._claw.name, ())

    def ids(self, split: str = ALL) -> Sequence[str]:
        return self._claw.ids(split)

    def get(self, task_id: str) -> Task:
        return self._claw.get(task_id)

    def scene(self, task: Task) -> Scene:
        assert isinstance(task, ScenarioTask)
        return OfficeScene(task._plan)
