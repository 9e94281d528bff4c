"""The `miniwob` taskset."""

from orchard_gym.core.tasks import Task
from orchard_gym.envs.gui.miniwob.episode import Episode
from orchard_gym.envs.gui.miniwob.package import html_folder
from orchard_gym.envs.gui.scene import SceneTaskset


class MiniWoB(SceneTaskset):
    viewport = (160, 210)

    def __init__(self) -> None:
        self._folder = html_folder()
        super().__init__("miniwob-v1", [page.stem for page in self._folder.glob("miniwob/*.html")])

    def make(self, family: str, number: int, split: str) -> Task:
        return Task.model_validate(
            {
                "id": f"{family}/{number}",
                "prompt": f"Follow the instruction on the {family} page.",
                "tags": (family, "no-solution"),
                "data": {"page": family, "seed": number, "mode": "test" if split == "test" else "train"},
                "split": split,
            }
        )

    def scene(self, task: Task) -> Episode:
        return Episode(self._folder, task.data["page"], task.data["seed"], task.data["mode"])
