"""The `office` taskset: those of `mobile`'s tasks that Orchard/GUI-v0 also serves as a web site."""

import contextlib

from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset
from orchard_gym.envs.claw.mobile.taskset import Mobile

# None of them needs files, cabs, flats or waiting.
FAMILIES = (
    "act-on-the-rsvps",
    "action-items-by-first-name",
    "clear-a-day",
    "corrected-quote",
    "cost-of-the-wishes",
    "details-from-the-group",
    "disputed-curtain-time",
    "earliest-shared-gap",
    "hand-over-open-cards",
    "keep-the-newest-mailshot",
    "maybe-sold-out",
    "minutes-into-cards",
    "move-without-double-booking",
    "order-the-list-with-a-code",
    "orders-for-the-group",
    "phone-of-my-guest",
    "trail-of-a-loan",
    "when-i-ordered",
    "which-card-is-finished",
    "which-namesake",
    "who-is-still-coming",
)


class OfficeTasks(Taskset):
    def __init__(self) -> None:
        super().__init__(name="office-v1")
        self._mobile = Mobile()
        self._ids = {split: list(filter(_is_office, self._mobile.ids(split))) for split in (*SPLITS, ALL)}

    def get(self, task_id: str) -> Task:
        if _is_office(task_id):
            with contextlib.suppress(InputError):
                return self._mobile.get(task_id)
        raise self._unknown(task_id)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ()


def _is_office(task_id: str) -> bool:
    return task_id.partition("/")[0] in FAMILIES
