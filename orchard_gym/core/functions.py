"""The `og.` functions that work through any stack of wrappers."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium as gym

from orchard_gym.core import seam
from orchard_gym.core.calls import call
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Front, StepResult
from orchard_gym.core.tasks import TaskView

Answer = TypeVar("Answer")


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
        hint = " Ask with envs.apply(og.get_tools), and finish with the action og.FINISH." * hasattr(
            base, "apply"
        )
        raise InputError(f"Expected a single env built on og.ToolEnv, not {type(base).__name__}.{hint}")
    return base


def _also_for_a_front(function: Callable[[AnyEnv], Answer]) -> Callable[[AnyEnv | Front], Answer]:
    @functools.wraps(function)
    def ask(env: AnyEnv | Front) -> Answer:
        answer: Answer = env._ask(function) if isinstance(env, Front) else function(env)
        return answer

    return ask


@_also_for_a_front
def get_system_prompt(env: AnyEnv) -> str:
    """The domain's rules, fixed from `reset` to the episode's end."""
    prompt = base_of(env).system_prompt
    for wrapper in seam.hooks_of(env).wrappers:
        prompt = wrapper._on_system_prompt(prompt)
    return prompt


@_also_for_a_front
def get_tools(env: AnyEnv) -> list[Any]:
    """The tools' schemas in OpenAI's format, fixed from `reset` to the episode's end."""
    schemas = base_of(env)._schemas()
    for wrapper in seam.hooks_of(env).wrappers:
        schemas = wrapper._on_tools(schemas)
    return schemas


@_also_for_a_front
def get_tasks(env: AnyEnv) -> TaskView:
    """The tasks that `reset` draws from, as a lazy sequence. Works before `reset`."""
    return base_of(team._table if (team := team_of(env)) else env)._tasks()


@_also_for_a_front
def oracle_action(env: AnyEnv) -> str:
    """The reference solution's next action. Asking changes nothing; stepping it moves on."""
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
