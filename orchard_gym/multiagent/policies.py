"""Who plays each role."""

import copy
import fnmatch
from collections.abc import Mapping
from typing import Any

from orchard_gym.agents.choose import choose_agent
from orchard_gym.agents.protocol import FINISH, Agent, copy_agent, start_agent
from orchard_gym.core.background import resolve
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.multiagent.partners import Partner
from orchard_gym.multiagent.roles import agent_id
from orchard_gym.multiagent.table import Table, table_of
from orchard_gym.multiagent.view import View

RULES = "rules"


def by_role(table: Table, policies: object, roles: list[str]) -> dict[str, Any]:
    """A key is a role, its agent id, or a pattern such as `*`. The first that fits a role holds."""
    if not isinstance(policies, Mapping) or not all(isinstance(key, str) for key in policies):
        raise InputError(
            f"Policies are a dict by role, such as {{{roles[-1]!r}: 'rules'}}, not {policies!r}."
        )
    chosen: dict[str, Any] = {}
    for key in sorted(policies, key=lambda key: "*" in key):
        fitting = [role for role in roles if fnmatch.fnmatchcase(role, key) or key == agent_id(role)]
        if not fitting:
            raise InputError(f"There is no role {key!r} to give a policy to. There are: {', '.join(roles)}.")
        chosen = dict.fromkeys(fitting, policies[key]) | chosen
    return chosen


def agent_for(table: Table, role: str, policy: Any) -> Agent:
    """From `rules`, a model's settings, or anything that `evaluate` takes as an agent."""
    if isinstance(policy, str) and policy == RULES:
        if (partner := table.rule_based(role)) is None:
            raise InputError(f"No rules can play {role}. Give it a model, a callable, or the oracle.")
        return partner
    try:
        if not isinstance(policy, Mapping):
            return choose_agent(policy, model=None, base_url=None, model_args={})
        settings = dict(policy)
        model, base_url = settings.pop("model", None), settings.pop("base_url", None)
        if not isinstance(model, str) or not isinstance(base_url, str | None):
            raise InputError('A model is given as {"model": NAME, "base_url": URL, ...}.')
        return choose_agent("react", model=model, base_url=base_url, model_args=settings)
    except InputError as error:
        raise InputError(f"The policy of {role}: {error}") from None


class Cast:
    """One agent that answers for several roles, each by its own policy and on what that role may see."""

    def __init__(self, agents: Mapping[str, Agent]) -> None:
        self._agents = agents
        self._started: dict[str, Agent] = {}

    def start(self, env: AnyEnv) -> None:
        self._env, self._started = env, {}

    def __call__(self, obs: Observation, info: Info) -> str:
        table, role = table_of(self._env), info["role"]
        assert table is not None
        if role not in self._started:
            self._started[role] = start_agent(self._agents[role], View(self._env, role))
        action: str = resolve(self._started[role](*table.narrowed(role, obs, info)))
        return "" if action is FINISH and not table.may_finish(role) else action

    def __deepcopy__(self, memo: dict[int, Any]) -> "Cast":
        """A policy's history is copied, and its model is shared."""
        twin = copy.copy(self)
        if hasattr(self, "_env"):
            twin._env = copy.deepcopy(self._env, memo)
        twin._started = {role: _forked(agent, twin._env) for role, agent in self._started.items()}
        return twin


def _forked(agent: Agent, env: AnyEnv) -> Agent:
    if isinstance(agent, Partner):
        return copy.deepcopy(agent)
    twin = copy_agent(agent)
    for name, value in list(getattr(twin, "__dict__", {}).items()) if twin is not agent else ():
        if isinstance(value, View):
            setattr(twin, name, View(env, value.role))
    return twin
