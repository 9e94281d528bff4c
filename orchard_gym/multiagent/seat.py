"""A team as a single-agent env."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from orchard_gym.agents.protocol import FINISH, ask
from orchard_gym.core import seam
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.seam import Info, Observation, StepResult
from orchard_gym.multiagent import policies
from orchard_gym.multiagent.roles import role_called
from orchard_gym.multiagent.table import Table


class Seat(gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs):
    """One role's actions are the env's. Between them, its partners take their turns.

    Args:
        role: By default the team's own choice, which is the lead unless it says otherwise.
        partners: A policy for each other role; by default `rules`.
    """

    forkable = True
    env: Table

    def __init__(
        self, env: Table, *, role: str | None = None, partners: Mapping[str, Any] | None = None
    ) -> None:
        gym.Wrapper.__init__(self, env)
        self.role = role_called((env.learner or env.lead) if role is None else role, list(env.roles))
        others = [name for name in env.roles if name != self.role]
        chosen = policies.by_role(env, {} if partners is None else partners, others)
        self._partners = {name: chosen.get(name, policies.RULES) for name in others}
        self._saved_kwargs = {"role": role, "partners": None if partners is None else dict(partners)}
        self._cast = policies.Cast(
            {name: policies.agent_for(env, name, each) for name, each in self._partners.items()}
        )
        self.observation_space = env.observation_space_of(self.role)
        self._is_ending_untold = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        self._is_ending_untold, self.env.insisted = False, self.role
        self.env.start(seed, options)
        self._cast.start(self.env)
        self._let_partners_act()
        obs, info = self._observe()
        if self.env.is_over:  # before the agent's first turn. Only a step can say so
            self._is_ending_untold = True
            info = {key: info[key] for key in ("task_id", "messages")}
        return obs, info

    def step(self, action: str) -> StepResult:
        table = self.env
        had_no_turn, self._is_ending_untold = self._is_ending_untold, False
        if not had_no_turn:
            table.play([(self.role, action)])
            try:
                self._let_partners_act()
            except Fault as fault:
                table.break_off(fault)
        obs, info = self._observe()
        return obs, *table.take_outcome(), info | ({"had_no_turn": True} if had_no_turn else {})

    def _let_partners_act(self) -> None:
        table = self.env
        while not table.is_over and (role := table.turn) != self.role:
            obs, info = table.observe(role)
            action = ask(self._cast, obs, info | {"role": role})
            if not isinstance(action, str):
                raise InputError(f"The policy of {role} returned {type(action).__name__}, not a string.")
            if action is FINISH:
                token = seam.finishing.set(table.unwrapped)
                try:
                    table.play([(role, "")])
                finally:
                    seam.finishing.reset(token)
            else:
                table.play([(role, action)])
        table.turn = self.role

    def _observe(self) -> tuple[Observation, Info]:
        obs, info = self.env.observe(self.role)
        del info["idle"]
        return obs, info | self.env.take_noise()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Seat":
        twin = memo[id(self)] = object.__new__(type(self))
        shared = ("_saved_kwargs", "_partners")  # they may hold a loaded model
        vars(twin).update(
            {name: each if name in shared else copy.deepcopy(each, memo) for name, each in vars(self).items()}
        )
        return twin
