"""A team under PettingZoo's two APIs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import gymnasium as gym
from pettingzoo import AECEnv, ParallelEnv

from orchard_gym.core.errors import InputError
from orchard_gym.core.forking import fork
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.multiagent.roles import Role, agent_id, role_called
from orchard_gym.multiagent.seat import Seat
from orchard_gym.multiagent.table import Table
from orchard_gym.multiagent.view import View


class _Front:
    """What both APIs have."""

    agents: list[str]

    def _open(self, table: Table) -> None:
        self._table = table
        self._roles = {agent_id(role): role for role in table.roles}
        self.possible_agents, self.agents = list(self._roles), []
        self.render_mode = table.render_mode
        modes = table.metadata["render_modes"]
        self.metadata = {"name": table.team_name, "render_modes": modes, "is_parallelizable": False}
        self.observation_spaces = {
            agent: table.observation_space_of(role) for agent, role in self._roles.items()
        }
        self.action_spaces = {agent: copy.deepcopy(table.action_space) for agent in self._roles}

    @classmethod
    def _of(cls, table: Table) -> Self:
        front = object.__new__(cls)
        front._open(table)
        return front

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.action_spaces[agent]

    def view(self, agent: str) -> AnyEnv:
        """What `og.get_tools`, `og.get_system_prompt`, `og.oracle_action` and an agent's `start` take."""
        return View(self._table, role_called(agent, list(self._table.roles)))

    def render(self) -> Any:
        return self._table.render()

    def close(self) -> None:
        self._table.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, seed: int | None, options: Info | None) -> None:
        self.agents, self._table.insisted = [], None
        self._table.start(seed, options)
        self.agents = [agent_id(role) for role in self._table.cast]

    def _observe(self, agent: str) -> tuple[Observation, Info]:
        table, role = self._table, self._roles[agent]
        obs, info = table.observe(role)
        return obs, info | (table.take_noise() if role == table.lead else {})

    def _fork(self) -> Self:
        shared = [self.observation_spaces, self.action_spaces]
        return copy.deepcopy(
            self, {id(self._table): fork(self._table), **{id(each): each for each in shared}}
        )


class Team(_Front, ParallelEnv):  # type: ignore[misc]
    """Roles that share an env and its verifier, as a PettingZoo parallel env. See docs/teams.md.

    Args:
        env: Any `og.ToolEnv`, with any wrappers.
        roles: In the order in which simultaneous actions run. The first leads.
        max_messages: How many actions may leave the env alone; by default three times its `max_steps`.
    """

    def __init__(self, env: AnyEnv, roles: Sequence[Role], *, max_messages: int | None = None) -> None:
        if isinstance(env, type):
            raise InputError(f"Team takes an env, not its class. Write {env.__name__}().")
        self._open(Table(env, roles=roles, max_messages=max_messages))

    def aec(self) -> "TurnTaking":
        """The same team as an AEC env, which selects only agents that have something to do."""
        return TurnTaking._of(self._table)

    def single_agent(self, role: str | None = None, *, partners: Mapping[str, Any] | None = None) -> AnyEnv:
        """The same team as a `gym.Env` for one role. `partners` has the others' policies, by role."""
        return Seat(self._table, role=role, partners=partners)

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[dict[str, Any], ...]:
        self._start(seed, options)
        return self._observe_all()

    def step(self, actions: Mapping[str, str | None]) -> tuple[dict[str, Any], ...]:
        table = self._table
        table._base._running_episode()
        if not isinstance(actions, Mapping):
            raise TypeError(f"Actions are a dict by agent, not {type(actions).__name__}.")
        for agent, action in actions.items():
            if agent not in self.agents:
                raise InputError(
                    f"There is no agent {agent!r} in this episode. There are: {', '.join(self.agents)}."
                )
            if not isinstance(action, str | None):
                raise TypeError(f"The action of {agent} is {type(action).__name__}, not a string.")
        moves = [(self._roles[agent], actions.get(agent) or "") for agent in self.agents]
        # Decided first, since one that is woken during the round has not yet been asked.
        table.play(
            [(role, action) for role, action in moves if action.strip() or not table.post.is_idle(role)]
        )
        return self._results()

    def _finish(self) -> tuple[dict[str, Any], ...]:
        self._table.play([(self._table.turn, "")])
        return self._results()

    def _results(self) -> tuple[dict[str, Any], ...]:
        observations, infos = self._observe_all()
        shared = [dict.fromkeys(self.agents, value) for value in self._table.take_outcome()]
        if self._table.is_over:
            self.agents = []
        return observations, *shared, infos

    def _observe_all(self) -> tuple[dict[str, Any], ...]:
        seen = {agent: self._observe(agent) for agent in self.agents}
        return tuple({agent: both[part] for agent, both in seen.items()} for part in (0, 1))


class TurnTaking(_Front, AECEnv):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: Info | None = None) -> None:
        self._start(seed, options)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self._skip_agent_selection = None
        self._observations: dict[str, Observation] = {}
        self.infos: dict[str, Info] = {}
        self._select(self.agents)

    def observe(self, agent: str) -> Observation:
        """What it was shown when it was last selected."""
        return self._observations[agent]

    def step(self, action: str | None) -> None:
        if not self.agents:
            raise gym.error.ResetNeeded("There is no running episode. Call reset().")
        table = self._table
        if table.is_over:
            self._was_dead_step(action)
            return
        table.play([(table.turn, "" if action is None else action)])
        self._cumulative_rewards[self.agent_selection] = 0.0
        shared: list[dict[str, Any]] = [dict.fromkeys(self.agents, value) for value in table.take_outcome()]
        self.rewards, self.terminations, self.truncations = shared
        self._accumulate_rewards()
        self._select(self.agents if table.is_over else [agent_id(table.turn)])

    def _finish(self) -> tuple[Any, ...]:
        self._table._base._running_episode()
        self.step("")
        return self.last()  # type: ignore[no-any-return]

    def _select(self, shown: list[str]) -> None:
        self.agent_selection = agent_id(self._table.turn)
        for agent in shown:
            self._observations[agent], self.infos[agent] = self._observe(agent)
