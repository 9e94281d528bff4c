"""The `miniwob` taskset."""

import functools
import hashlib
from pathlib import Path

from orchard_gym.core.tasks import Task
from orchard_gym.envs.gui.miniwob.episode import Episode
from orchard_gym.envs.gui.miniwob.families import DESCRIPTIONS, FLAWED, PASS_MARKS, SKILLS
from orchard_gym.envs.gui.miniwob.package import html_folder
from orchard_gym.envs.gui.miniwob.solutions import SOLVERS
from orchard_gym.envs.gui.scene import SceneTaskset


class MiniWoB(SceneTaskset):
    """A task's number is the seed that the package would be given for the same problem."""

    viewport = (160, 210)

    def __init__(self) -> None:
        self._folder = html_folder()
        super().__init__("miniwob-v1", list(DESCRIPTIONS))

    def make(self, family: str, number: int, split: str) -> Task:
        marks = {
            "no-solution": family not in SOLVERS,
            "thresholded": family in PASS_MARKS,
            "flawed-scoring": family in FLAWED,
        }
        return Task.model_validate(
            {
                "id": f"{family}/{number}",
                "prompt": DESCRIPTIONS[family],
                "tags": (SKILLS[family], family, *(tag for tag, applies in marks.items() if applies)),
                "data": {
                    "source": _digest(self._folder / "miniwob" / f"{family}.html"),
                    "episode": {
                        "page": family,
                        "seed": number,
                        "mode": "test" if split == "test" else "train",  # five pages hold problems back
                        "pass_mark": PASS_MARKS.get(family, 1.0),
                    },
                },
                "split": split,
            }
        )

    def scene(self, task: Task) -> Episode:
        return Episode(self._folder, **task.data["episode"])


@functools.cache
def _digest(page: Path) -> str:
    return hashlib.sha256(page.read_bytes()).hexdigest()[:16]
