"""The agent that plays an episode, or a whole team's."""

import contextlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from orchard_gym.agents.choose import choose_agent
from orchard_gym.agents.protocol import Agent
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import wrappers_of
from orchard_gym.multiagent import policies
from orchard_gym.multiagent.seat import Seat
from orchard_gym.multiagent.table import table_of
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import describe_agent


def choose_players(
    env: object,
    recipe: EnvRecipe,
    agent: str | Agent,
    roles: Mapping[str, Any] | None,
    model: str | None,
    base_url: str | None,
    model_args: dict[str, Any],
) -> tuple[Agent, dict[str, Any]]:
    """One agent from the arguments of `evaluate`, and its description."""
    if roles is not None and not recipe.is_team:
        raise InputError("roles are for a team, and this env is none.")
    by_rules = recipe.is_team and isinstance(agent, str) and agent == policies.RULES
    roles = {**(roles or {}), "**": policies.RULES} if by_rules else roles
    policy = choose_agent(
        "noop" if by_rules else agent, model=model, base_url=base_url, model_args=model_args
    )
    about = describe_agent(agent, model, model_args)
    if recipe.is_team:
        policy, about["roles"] = cast_for(env, recipe, policy, roles)
    return policy, about


def cast_for(env: object, recipe: EnvRecipe, agent: Agent, roles: object) -> tuple[Agent, dict[str, Any]]:
    """`agent` plays the roles that neither `roles` nor a single-agent env names. Those are described."""
    seats = [each for each in wrappers_of(env) if isinstance(each, Seat)] if isinstance(env, gym.Env) else []
    with contextlib.closing(recipe.make()) as made:
        table = table_of(made)
        assert table is not None
        chosen = dict(seats[0]._partners if seats else {})
        chosen |= policies.by_role(table, {} if roles is None else roles, list(table.roles))
        agents = {role: policies.agent_for(table, role, policy) for role, policy in chosen.items()}
    about = {role: _described(policy) for role, policy in sorted(chosen.items())}
    return policies.Cast(dict.fromkeys(table.roles, agent) | agents), about


def _described(policy: Any) -> dict[str, Any]:
    if not isinstance(policy, Mapping):
        return describe_agent(policy, None, {})
    model_args = {key: each for key, each in policy.items() if key not in ("model", "base_url")}
    return describe_agent("react", policy["model"], model_args)
