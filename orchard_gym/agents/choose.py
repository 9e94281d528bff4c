"""From the `--agent` argument to an agent."""

import inspect
from typing import Any

from orchard_gym.agents.protocol import Agent
from orchard_gym.agents.react import ReAct
from orchard_gym.agents.scripted import Oracle, Random, Script
from orchard_gym.core.errors import InputError, describe
from orchard_gym.core.loading import import_extra, load_object
from orchard_gym.core.platforms import refuse_windows

COMMAND = "cmd:"
_SCRIPTED = {"oracle": Oracle, "noop": Script, "random": Random}


def choose_agent(agent: Any, *, model: str | None, base_url: str | None, model_args: dict[str, Any]) -> Agent:
    if agent == "react":
        if not model:
            raise InputError("The react agent needs a model. Name one with --model.")
        return ReAct(model, base_url, model_args)
    if isinstance(agent, str) and agent.startswith(COMMAND):
        refuse_windows("A cmd: agent", "sandbox_unavailable")
        harness = import_extra("orchard_gym.agents.outside.harness", "serve", "A cmd: agent")
        return harness.Harness(agent.removeprefix(COMMAND), model, base_url, model_args)  # type: ignore[no-any-return]
    if model or base_url or model_args:
        raise InputError("A model, a base URL and model arguments are for the react agent and cmd: only.")
    if isinstance(agent, str):
        if agent not in _SCRIPTED and ":" not in agent:
            raise InputError(
                f"The agent must be oracle, noop, random, react, cmd:COMMAND or module:callable, "
                f"not {agent!r}."
            )
        agent = _SCRIPTED.get(agent) or load_object(agent)
    if inspect.isclass(agent):
        try:
            agent = agent()
        except Exception as error:
            raise InputError(f"{agent.__name__}() cannot be made: {describe(error)}") from error
    if not callable(agent):
        raise InputError(f"An agent is a callable (obs, info) -> action, not {type(agent).__name__}.")
    return agent  # type: ignore[no-any-return]
