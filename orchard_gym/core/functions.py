"""The `og.` functions that work through any stack of wrappers."""

from typing import Any

import gymnasium as gym

from orchard_gym.core import seam
from orchard_gym.core.calls import call
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Front, StepResult
from orchard_gym.core.tasks import TaskView


def team_of(env: object) -> Any:
    """The team of ours that a PettingZoo env is, if it is one."""
    team = getattr(env, "unwrapped", None)
    return team if not isinstance(team, gym.Env) and hasattr(team, "_table") else None


def base_of(env: AnyEnv) -> ToolEnv:
    base = getattr(env, "unwrapped", env)
    if team_of(env):
        raise InputError("A team has no single agent's side. Pass team.view(agent).")
    if not isinstance(base, ToolEnv):
        if isinstance(base, Front):
            raise InputError(
                "An async env has its own finish() and fork(), and gets wrappers when it is made."
            )
        hint = " Ask each of its envs, as in envs.apply(og.get_tools)." * hasattr(base, "apply")
        raise InputError(f"Expected a single env built on og.ToolEnv, not {type(base).__name__}.{hint}")
    return base


def _behind(env: AnyEnv | Front) -> AnyEnv:
    return env._env if isinstance(env, Front) else env


def get_system_prompt(env: AnyEnv | Front) -> str:
    """The domain's rules, fixed from `reset` to the episode's end."""
    prompt = base_of(env := _behind(env)).system_prompt
    for wrapper in seam.hooks_of(env).wrappers:
        prompt = wrapper._on_system_prompt(prompt)
    return prompt


def get_tools(env: AnyEnv | Front) -> list[Any]:
    """The tools' schemas in OpenAI's format, fixed from `reset` to the episode's end."""
    schemas = base_of(env := _behind(env))._schemas()
    for wrapper in seam.hooks_of(env).wrappers:
        schemas = wrapper._on_tools(schemas)
    return schemas


def get_tasks(env: AnyEnv | Front) -> TaskView:
    """The tasks that `reset` draws from, as a lazy sequence. Works before `reset`."""
    return base_of(team._table if (team := team_of(env)) else _behind(env))._tasks()


def oracle_action(env: AnyEnv | Front) -> str:
    """The reference solution's next action. Asking changes nothing; stepping it moves on."""
    env = _behind(env)
    try:
        action = base_of(env)._oracle_action()
    except gym.error.ResetNeeded:
        if any(getattr(wrapper, "_is_ending_untold", False) for wrapper in seam.wrappers_of(env)):
            return ""  # the agent's partners have ended it, which any step will tell
        raise
    for wrapper in seam.hooks_of(env).wrappers:
        action = wrapper._on_oracle_action(action)
    return call(action.name, **action.arguments) if action.name else ""  # a role with nothing to do passes


def finish(env: AnyEnv) -> StepResult:
    """End the episode now and score the work as it stands. Returns a step's five values."""
    if (team := team_of(env)) and id(team) != id(env):
        raise InputError(f"{type(env).__name__} would not learn of the ending. Finish the team inside it.")
    token = seam.finishing.set(base_of(team._table if team else env))
    try:
        # A real step, so that every wrapper sees the ending and the reward.
        return team._finish() if team else env.step("")
    finally:
        seam.finishing.reset(token)
