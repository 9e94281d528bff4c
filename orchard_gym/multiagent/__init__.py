"""Teams of agents over any env, for PettingZoo or as one agent's env. docs/teams.md describes them."""

from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.zoo import Team

__all__ = ["Role", "Team"]
