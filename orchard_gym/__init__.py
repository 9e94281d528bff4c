"""Gymnasium environments for training and judging language-model agents."""

import importlib
import typing

import gymnasium
import pettingzoo

from orchard_gym.core.team_ids import TEAMS as _TEAMS

if typing.TYPE_CHECKING:
    from orchard_gym.core.calls import FINISH, call
    from orchard_gym.core.env import ToolEnv
    from orchard_gym.core.errors import Fault, ForkError, InputError, ToolError
    from orchard_gym.core.forking import fork
    from orchard_gym.core.functions import finish, get_system_prompt, get_tasks, get_tools, oracle_action
    from orchard_gym.core.messages import to_messages
    from orchard_gym.core.tasks import Task, Taskset, Verdict
    from orchard_gym.core.tools import tool
    from orchard_gym.rollouts.async_env import make_async
    from orchard_gym.rollouts.auditing import audit
    from orchard_gym.rollouts.collecting import collect
    from orchard_gym.rollouts.conformance import check_env
    from orchard_gym.rollouts.evaluation import evaluate
    from orchard_gym.rollouts.vector.env import make_vec
    from orchard_gym.traces.folder import read_traces
    from orchard_gym.traces.format import Trace

__version__ = "0.1.0"

__all__ = [
    "FINISH",
    "Fault",
    "ForkError",
    "InputError",
    "Task",
    "Taskset",
    "ToolEnv",
    "ToolError",
    "Trace",
    "Verdict",
    "audit",
    "call",
    "check_env",
    "collect",
    "evaluate",
    "finish",
    "fork",
    "get_system_prompt",
    "get_tasks",
    "get_tools",
    "make_async",
    "make_vec",
    "oracle_action",
    "read_traces",
    "to_messages",
    "tool",
]

_NAMES_BY_MODULE = {
    "core.calls": ["FINISH", "call"],
    "core.env": ["ToolEnv"],
    "core.errors": ["Fault", "ForkError", "InputError", "ToolError"],
    "core.forking": ["fork"],
    "core.functions": ["finish", "get_system_prompt", "get_tasks", "get_tools", "oracle_action"],
    "core.messages": ["to_messages"],
    "core.tasks": ["Task", "Taskset", "Verdict"],
    "core.tools": ["tool"],
    "rollouts.async_env": ["make_async"],
    "rollouts.auditing": ["audit"],
    "rollouts.collecting": ["collect"],
    "rollouts.conformance": ["check_env"],
    "rollouts.evaluation": ["evaluate"],
    "rollouts.vector.env": ["make_vec"],
    "traces.folder": ["read_traces"],
    "traces.format": ["Trace"],
}

if not typing.TYPE_CHECKING:

    def __getattr__(name: str) -> typing.Any:
        # Loading on first use keeps `import orchard_gym` down to the registration below.
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# Gymnasium 1.4's passive checker crashes in `step` if the first `reset` raised, as it does on a fault.
for _name in ("SWE", "GUI", "Claw"):
    _entry_point = f"orchard_gym.envs.{_name.lower()}.env:{_name}Env"
    gymnasium.register(f"Orchard/{_name}-v0", entry_point=_entry_point, disable_env_checker=True)

for _name in _TEAMS:
    _maker, _team = "orchard_gym.multiagent.making:", {"team": _name}
    pettingzoo.register("parallel", _name, f"{_maker}parallel", kwargs=_team)
    pettingzoo.register("aec", _name, f"{_maker}aec", kwargs=_team)
    gymnasium.register(_name, f"{_maker}single_agent", kwargs=_team, disable_env_checker=True)
