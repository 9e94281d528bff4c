"""`Orchard/Claw-A2A-v0`: Gaia2's Agent2Agent."""

import math
import re
from typing import Annotated

import pydantic

from orchard_gym.core.seam import AnyEnv
from orchard_gym.envs.claw.apps.system import System, UserInterface
from orchard_gym.envs.claw.env import ClawEnv
from orchard_gym.envs.claw.mobile.family import _APPS
from orchard_gym.envs.claw.mobile.office import OfficeTasks
from orchard_gym.envs.claw.mobile.taskset import Mobile
from orchard_gym.envs.claw.task import plan_of
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.table import Table
from orchard_gym.wrappers.base import Options

_MAIN = "main"
_MAIN_PROMPT = """\
Some apps are run by agents of their own, and you can only use those by writing to their agents. They know \
nothing but what you tell them, so say exactly what to look up or change, with every name, date and value. \
Writing to them takes no time, but their calls do. Notifications still come to you.\
"""
_APP_PROMPT = """\
You run the user's {0} app for their assistant. Do exactly what it asks, and change nothing else. Then \
reply with what you did or found, in full and with the ids. If a request is unclear, say so and do not guess.\
"""


class _Options(Options):
    ratio: Annotated[float, pydantic.Field(ge=0, le=1)]


class AppAgents(Table):
    """Args:
    ratio: The share of each task's apps, rounded down, that agents run. The episode's seed picks them.
    """

    team_name = "Orchard/Claw-A2A-v0"
    arguments = ("ratio", "max_messages")
    _base: ClawEnv

    def __init__(self, env: AnyEnv, *, ratio: float = 1.0, max_messages: int | None = None) -> None:
        base = env.unwrapped
        assert isinstance(base, ClawEnv)
        self._apps = {_role_name(app): app for app in _app_names(base)}
        super().__init__(env, roles=self._roles_for(list(self._apps)), max_messages=max_messages)
        self._ratio = self._checked(_Options, ratio=ratio).ratio

    def _roles_for(self, names: list[str]) -> list[Role]:
        main = Role(
            _MAIN, prompt=_MAIN_PROMPT if names else "", sees_task=True, sees_world=True, talks_to=names
        )
        return [main, *map(self._app_role, names)]

    def _app_role(self, name: str) -> Role:
        app = self._apps[name]
        return Role(
            name,
            tools=[f"{app}__*"],
            prompt=_APP_PROMPT.format(app),
            about=f"It runs the {app} app.",
            sees_task=False,
            sees_world=False,
            talks_to=[_MAIN],
        )

    def _draw_cast(self) -> dict[str, Role]:
        installed = self._base._running.world.scenario.apps
        present = [name for name, app in self._apps.items() if app in installed]
        drawn = self._rng.sample(present, math.floor(self._ratio * len(present) + 1e-9))
        names = [name for name in self._apps if name in drawn or name == self.insisted]
        return {role.name: role for role in self._roles_for(names)}

    def _manners(self, role: Role) -> str:
        return "" if role.sees_task else "A reply with no tool call goes to the assistant."

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        today = "" if role.sees_task else self._base.system_prompt.rpartition("\n\n")[2]
        return [*super()._prompt(role, of_env), today if today.startswith("It is ") else ""]


def _app_names(env: ClawEnv) -> list[str]:
    """Of all its tasks. The user's messages and the clock stay with the main agent."""
    if isinstance(env._taskset, Mobile | OfficeTasks):
        return list(_APPS)
    scenarios = (plan_of(task).scenario for task in env._taskset)
    return list(
        dict.fromkeys(
            tool.app
            for scenario in scenarios
            for tool in scenario.agent_tools.values()
            if not issubclass(scenario.apps[tool.app].kind, System | UserInterface)
        )
    )


def _role_name(app: str) -> str:
    name = re.sub(r"[^a-z0-9_-]", "_", app.lower())[:40]
    return name if name != _MAIN and name[:1].isalpha() else f"app_{name}"
