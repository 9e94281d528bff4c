"""What a vector env has each of its envs do, wherever that env lives."""

from typing import Any

from orchard_gym.core.errors import Fault
from orchard_gym.core.functions import base_of
from orchard_gym.core.seam import AnyEnv, Info, StepResult


class NotStarted:
    """Stands for a `reset` that had a fault, and says which task that was."""

    def __init__(self, fault: Fault, task_id: str) -> None:
        self.code, self.reason, self.task_id = fault.code, str(fault), task_id


def describe(env: AnyEnv) -> tuple[Any, ...]:
    return env.observation_space, env.action_space, env.metadata, env.render_mode


def reset(env: AnyEnv, seed: int | None, options: Info | None, settings: dict[str, Any]) -> Any:
    for name, value in settings.items():
        env.set_wrapper_attr(name, value)
    try:
        return env.reset(seed=seed, options=options)
    except Fault as fault:
        episode = base_of(env)._episode
        return NotStarted(fault, episode.task.id if episode else "")


def step(env: AnyEnv, action: Any) -> StepResult:
    return env.step(action)


def call(env: AnyEnv, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    value = env.get_wrapper_attr(name)
    return value(*arguments, **keywords) if callable(value) else value


def set_attribute(env: AnyEnv, name: str, value: Any) -> None:
    env.set_wrapper_attr(name, value)
