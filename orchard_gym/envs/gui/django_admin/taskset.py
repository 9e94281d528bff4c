"""The `django-admin` taskset."""

import hashlib
import json
from dataclasses import asdict

from orchard_gym.core.tasks import Task
from orchard_gym.envs.gui.django_admin.families import FAMILIES
from orchard_gym.envs.gui.django_admin.family import Job
from orchard_gym.envs.gui.django_admin.installation import admin_folder
from orchard_gym.envs.gui.django_admin.scene import AdminScene
from orchard_gym.envs.gui.django_admin.shop import Records, Shop
from orchard_gym.envs.gui.django_admin.worker import PROJECT
from orchard_gym.envs.gui.scene import SceneTaskset

_PAGE_SOURCES = ("admin.py", "models.py")


class DjangoAdmin(SceneTaskset):
    max_steps = 80

    def __init__(self) -> None:
        self._static_folder = admin_folder() / "static"
        self._sources = "".join((PROJECT / "bookshop" / name).read_text("utf-8") for name in _PAGE_SOURCES)
        held_out = [name for name, family in FAMILIES.items() if family.held_out]
        super().__init__("django-admin-v1", list(FAMILIES), held_out=held_out)

    def make(self, family: str, number: int, split: str) -> Task:
        task_id = f"{family}/{number}"
        records, job = draw_job(task_id)
        return Task.model_validate(
            {
                "id": task_id,
                "prompt": job.prompt,
                "tags": (FAMILIES[family].difficulty, family),
                "data": {
                    "site": hashlib.sha256((self._sources + json.dumps(records)).encode()).hexdigest()[:16],
                    "expected": job.answer or [asdict(change) for change in job.changes],
                },
                "split": split,
            }
        )

    def scene(self, task: Task) -> AdminScene:
        return AdminScene(*draw_job(task.id), self._static_folder)


def draw_job(task_id: str) -> tuple[Records, Job]:
    shop = Shop(task_id)
    return shop.records, FAMILIES[task_id.partition("/")[0]].make(shop)
