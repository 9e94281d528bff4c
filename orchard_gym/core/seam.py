"""The one place where wrappers reach into a step.

A wrapper's hooks travel with each `reset` and `step` that passes through it, in a context variable.
So they cross Gymnasium's own wrappers, and the inner env is the same with or without them.
"""

import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.messages import Message

Observation = dict[str, Any]
Info = dict[str, Any]
StepResult = tuple[Observation, SupportsFloat, bool, bool, Info]
AnyEnv = gym.Env[Any, Any]

_passed_through: ContextVar[tuple["ToolWrapper", ...]] = ContextVar("orchard_hooks", default=())
finishing: ContextVar[AnyEnv | None] = ContextVar("orchard_finishing", default=None)


@dataclass(frozen=True)
class Limit:
    """A limit that was reached, and whether the work so far is scored."""

    reason: str
    score: bool = False


class ToolWrapper(gym.Wrapper[Observation, str, Observation, str]):
    """A wrapper that changes calls and messages. Calls go from the outside in, results back out.

    Attributes:
        rng: This wrapper's own random stream, fixed by the episode's seed.
    """

    forkable = True
    rng: np.random.Generator

    def __init__(self, env: AnyEnv) -> None:
        gym.Wrapper.__init__(self, env)
        self.base = env.unwrapped

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        token = _passed_through.set((*_passed_through.get(), self))
        try:
            return self.env.reset(seed=seed, options=options)
        finally:
            _passed_through.reset(token)

    def step(self, action: str) -> StepResult:
        token = _passed_through.set((*_passed_through.get(), self))
        try:
            return self.env.step(action)
        finally:
            _passed_through.reset(token)

    def on_reset(self) -> None:
        """Start an episode. The world is set up and `rng` is seeded."""

    def on_call(self, call: Call, proceed: Callable[[Call], Result]) -> Result:
        """Run a call by passing it, or another, to `proceed`; or answer it without."""
        return proceed(call)

    def on_messages(self, messages: list[Message]) -> list[Message]:
        """Change what the agent is told, before the text is made from it."""
        return messages

    def limit_reached(self) -> Limit | None:
        """End the episode after this step."""
        return None

    def on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return schemas

    def on_system_prompt(self, prompt: str) -> str:
        return prompt

    def on_oracle_action(self, action: Call) -> Call:
        return action


def active_hooks(base: AnyEnv) -> list[ToolWrapper]:
    """The wrappers of `base` that the running `reset` or `step` came through, innermost first."""
    hooks = _passed_through.get()
    return [hook for hook in reversed(hooks) if hook.base is base] if hooks else []


def start_hooks(hooks: list[ToolWrapper], seed: int) -> None:
    kinds: list[int] = []
    for hook in hooks:
        # Keyed by class and not by depth, so adding another wrapper leaves this stream alone.
        kind = zlib.crc32(type(hook).__qualname__.encode())
        hook.rng = np.random.default_rng([seed, kind, kinds.count(kind)])
        kinds.append(kind)
        hook.on_reset()


def wrappers_of(env: AnyEnv) -> Iterator[gym.Wrapper[Any, Any, Any, Any]]:
    """Every wrapper around the base env, innermost first."""
    if isinstance(env, gym.Wrapper):
        yield from wrappers_of(env.env)
        yield env
