"""What an agent is, and how each episode gets its own."""

import copy
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

from orchard_gym.core.background import resolve
from orchard_gym.core.calls import FINISH as FINISH
from orchard_gym.core.errors import Fault, InputError, describe
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.traces.format import Trace

Agent = Callable[[Observation, Info], str]

_log = logging.getLogger("orchard_gym")


class ModelAction(str):
    """An action, with what the model's server reported about it for the trace."""

    details: dict[str, Any]

    def __new__(cls, action: str, details: dict[str, Any]) -> Self:
        self = super().__new__(cls, action)
        self.details = details
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), self.details  # a wrapper may keep it, and be forked


class ReplayedAction(ModelAction):
    """A recorded action, with the info that it led to."""

    info: Info


class Visit(Protocol):
    def __call__(self, obs: Observation, info: Info) -> str: ...

    def part(self, obs: Observation, info: Info) -> None:
        """The episode's last observation."""


class Guest(ABC):
    """An agent that runs outside this process, and so must learn when an episode begins and ends."""

    @abstractmethod
    def visit(
        self, env: AnyEnv, trace: Trace, store_image: Callable[[bytes], str]
    ) -> AbstractContextManager[Visit]:
        """Entered before `reset`. What the guest knows is in the trace once it is left."""

    def change_since(self, trace: Trace) -> str | None:
        """How it differs from the guest of the same description that played the trace, if it does."""
        return None

    def __call__(self, obs: Observation, info: Info) -> str:
        raise InputError("A cmd: agent plays whole episodes alone: not in a team, and not from a fork.")


def _own_containers(value: Any) -> Any:
    if isinstance(value, dict):
        fresh = copy.copy(value)
        fresh.update((key, _own_containers(item)) for key, item in value.items())
        return fresh
    if type(value) is list:
        return [_own_containers(item) for item in value]
    return copy.copy(value) if isinstance(value, set | deque) else value


def copy_agent(agent: Agent) -> Agent:
    """With its own lists, dicts and sets, but the same models and clients. One without `start` is shared."""
    if not hasattr(agent, "start"):
        return agent
    fresh: Any = copy.copy(agent)
    if hasattr(fresh, "__dict__") and not hasattr(fresh, "__copy__"):
        vars(fresh).update(_own_containers(vars(fresh)))
    return fresh  # type: ignore[no-any-return]


def start_agent(agent: Agent, env: AnyEnv) -> Agent:
    """One episode's agent."""
    fresh = copy_agent(agent)
    if hasattr(fresh, "start"):
        resolve(fresh.start(env))
    return fresh


def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an agent's code, whose errors are faults."""
    try:
        return resolve(function(*arguments))
    except (Fault, InputError):
        raise
    except Exception as error:
        _log.debug("The agent raised", exc_info=True)
        raise Fault(f"The agent raised {describe(error)}{_where(error)}", code="agent_failed") from error


def _where(error: Exception) -> str:
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    return f" ({frame.tb_frame.f_code.co_filename}, line {frame.tb_lineno})" if frame else ""
