"""Whether a trace's env may be made without asking. A trace can name any code, command, file or URL."""

import re
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.core.team_ids import TEAMS
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.viewer.shelf import Shelf

SWE, GUI, CLAW = "Orchard/SWE-v0", "Orchard/GUI-v0", "Orchard/Claw-v0"
TASKSETS = {
    SWE: ("starter", "pypi-fixes", "pypi-bugs"),
    GUI: ("starter", "office", "miniwob", "django-admin"),
    CLAW: ("mobile", "office"),
}

_HARMLESS = {
    *("split", "task_id", "max_steps", "score_at_limit", "render_mode", "notifications", "hints"),
    *("viewport", "coordinates", "action_format", "marks", "page_text"),
    *("plain_text", "command_timeout", "test_timeout"),
}
_OUR_WRAPPER = re.compile(r"orchard_gym\.(wrappers|multiagent)(\.\w+)*:\w+")
_REACHES_OUT = ("model", "tokenizer", "policies", "partners", "roles")


class NeedsConsent(InputError):
    """`env` is for the user to read first."""

    def __init__(self, env: dict[str, Any]) -> None:
        super().__init__("This episode's env names code, files or servers of its own.")
        self.env = env


def domain_of(env: dict[str, Any]) -> str:
    name = str(env.get("id"))
    return TEAMS[name][0] if name in TEAMS else name


def recipe_for(env: dict[str, Any], shelf: Shelf, *, has_consent: bool) -> EnvRecipe:
    if not has_consent and not _is_plain(env, shelf):
        raise NeedsConsent(env)
    return EnvRecipe.from_json(env)


def _is_plain(env: dict[str, Any], shelf: Shelf) -> bool:
    try:
        return (
            (domain := domain_of(env)) in TASKSETS
            and not env.get("args")
            and all(_is_plain_argument(domain, name, value, shelf) for name, value in env["kwargs"].items())
            and all(
                _OUR_WRAPPER.fullmatch(wrapper["entry_point"])
                and all(wrapper["kwargs"].get(name) is None for name in _REACHES_OUT)
                for wrapper in env["wrappers"]
            )
        )
    except (KeyError, TypeError, AttributeError, InputError):
        return False


def _is_plain_argument(domain: str, name: str, value: Any, shelf: Shelf) -> bool:
    if name == "taskset":
        if value.removesuffix("-v1") in TASKSETS[domain]:
            return True
        # A scenario is data alone, where SWE's and the GUI's tasks name repositories and sites.
        path = shelf.inside(value)
        is_there = domain == CLAW and value == str(path) and path.exists()
        return is_there and all(shelf.inside(str(file)) for file in path.glob("*"))
    is_built_in = name == "runtime" and value in ("auto", "local", "docker", "apptainer")
    return name in _HARMLESS or value is None or is_built_in
