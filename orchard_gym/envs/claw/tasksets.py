"""Claw's tasksets, each loaded once: the built-in ones, and those in scenario files."""

import functools
from pathlib import Path

from orchard_gym.core.tasks import Taskset
from orchard_gym.envs.claw.app import App
from orchard_gym.envs.claw.scenario_files import load_scenarios

VERSIONS = {"mobile": "mobile-v1", "office": "office-v1"}  # fixed for Orchard/Claw-v0


def built_in(name: str) -> Taskset | None:
    load = {"mobile-v1": _mobile, "office-v1": _office}.get(VERSIONS.get(name, name))
    return load() if load else None


@functools.cache
def _mobile() -> Taskset:
    from orchard_gym.envs.claw.mobile.taskset import Mobile

    return Mobile()


@functools.cache
def _office() -> Taskset:
    from orchard_gym.envs.claw.mobile.office import OfficeTasks

    return OfficeTasks()


def from_files(source: str, own_apps: tuple[type[App], ...], servers: tuple[str, ...]) -> Taskset:
    return _from_files(source, _version_of(source), own_apps, servers)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=4)
def _from_files(
    source: str, version: object, own_apps: tuple[type[App], ...], servers: tuple[str, ...]
) -> Taskset:
    """Envs on the same files share their scenarios."""
    return load_scenarios(source, {kind.__name__: kind for kind in own_apps}, servers)


def _version_of(source: str) -> object:
    path = Path(source).expanduser().resolve()
    files = filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path])
    return tuple(
        (file, (status := file.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for file in files
    )
