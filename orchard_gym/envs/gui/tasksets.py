"""The built-in tasksets, by name."""

import functools

from orchard_gym.core.loading import load_object
from orchard_gym.envs.gui.scene import SceneTaskset

_CLASSES = {
    "starter-v1": "starter.taskset:Starter",
    "office-v1": "office.taskset:Office",
    "miniwob-v1": "miniwob.taskset:MiniWoB",
    "django-admin-v1": "django_admin.taskset:DjangoAdmin",
}
VERSIONS = {name.removesuffix("-v1"): name for name in _CLASSES}  # fixed for Orchard/GUI-v0


def built_in(name: str) -> SceneTaskset | None:
    name = VERSIONS.get(name, name)
    return _load(name) if name in _CLASSES else None


@functools.cache
def _load(name: str) -> SceneTaskset:
    return load_object(f"{__package__}.{_CLASSES[name]}")()  # type: ignore[no-any-return]
