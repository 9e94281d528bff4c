"""An agent that takes over an episode part of the way through."""

import copy
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from orchard_gym.agents.protocol import Agent, start_agent
from orchard_gym.agents.react import ReAct
from orchard_gym.agents.scripted import Oracle, Random, Script
from orchard_gym.core.background import resolve
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.models.client import Completion
from orchard_gym.traces.chat import assistant_message

_log = logging.getLogger("orchard_gym")


class Move(NamedTuple):
    """An action, and what the agent had been shown just before."""

    obs: Observation
    info: Info
    action: str


class Resumed:
    """Starts `agent` with the moves that have been made as its history."""

    def __init__(self, agent: Agent, moves: Sequence[Move], warned: set[type]) -> None:
        self._agent, self._moves, self._warned = agent, tuple(moves), warned

    def __copy__(self) -> "Resumed":
        return Resumed(self._agent, self._moves, self._warned)

    def start(self, env: AnyEnv) -> None:
        agent = self._agent = start_agent(self._agent, env)
        # Copies, since an agent may change what it is given.
        moves = map(copy.deepcopy, self._moves)
        if hasattr(agent, "recall"):
            if not hasattr(agent, "start"):
                raise InputError("An agent with recall needs start too, or all rollouts share one history.")
            for move in moves:
                resolve(agent.recall(*move))
        elif isinstance(agent, ReAct):
            _remind(agent, list(moves), base_of(env).np_random_seed)
        elif hasattr(agent, "start") and type(agent) not in (Oracle, Random, Script):
            for obs, info, action in moves:
                if parse_action(str(resolve(agent(obs, info)))) != parse_action(action):
                    self._warn()

    def __call__(self, obs: Observation, info: Info) -> str:
        return self._agent(obs, info)

    def _warn(self) -> None:
        if (kind := type(self._agent)) not in self._warned:
            self._warned.add(kind)
            _log.warning(
                "%s was shown the trace's observations and chose other actions. If it remembers those, its "
                "history is not the trace's: give it a method recall(obs, info, action).",
                kind.__name__,
            )


class _Recorded:
    """Stands in for a model's client, and answers with an action that was already taken."""

    def __init__(self, action: str) -> None:
        self._message = {"role": "assistant"} | (assistant_message(action) or {"content": action})

    def complete(self, messages: list[Any], tools: list[Any]) -> Completion:
        return Completion(self._message, {})


def _remind(agent: ReAct, moves: list[Move], seed: int) -> None:
    """It goes through its own loop, so that its history is exactly as if it had played the moves."""
    client = copy.copy(agent._client)
    for obs, info, action in moves:
        agent._client = _Recorded(action)  # type: ignore[assignment]
        agent(obs, info)
    if "seed" in client._request:  # or every rollout from a state would be the same
        client._request = client._request | {"seed": seed % 2**31}
    agent._client = client
