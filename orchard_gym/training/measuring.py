"""Step values as measured: fork the episode at each step, and play it to the end."""

import contextlib
import copy
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.agents.choose import choose_agent
from orchard_gym.agents.protocol import FINISH, Agent, ask, start_agent
from orchard_gym.core import seam
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.forking import fork
from orchard_gym.core.functions import base_of, finish, oracle_action
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.multiagent.policies import RULES, Cast
from orchard_gym.multiagent.table import table_of
from orchard_gym.rollouts.casting import cast_for
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.rollouts.episodes import check_seed, episode_seed
from orchard_gym.rollouts.replaying import _replay_one, actions_of
from orchard_gym.rollouts.workers import run_jobs
from orchard_gym.traces.format import Trace
from orchard_gym.training.credit import final_value
from orchard_gym.training.outcomes import count_of, plain
from orchard_gym.training.resuming import Move, Resumed
from orchard_gym.wrappers import WallClockLimit

_log = logging.getLogger("orchard_gym")


def measure_values(
    trace: Trace,
    agent: str | Agent,
    *,
    rollouts: int = 8,
    seed: int = 0,
    concurrency: int = 1,
    env: EnvLike | None = None,
    model: str | None = None,
    base_url: str | None = None,
    model_args: Mapping[str, Any] | None = None,
    roles: Mapping[str, Any] | None = None,
) -> list[float]:
    """How often `agent` succeeds from the state before each step; then the trace's own verdict.

    An agent with a method `recall(obs, info, action)` gets each earlier move through it, after `start`.
    `react` needs none. Any other agent with `start` is asked on each earlier observation, and its answers
    are thrown away.

    Args:
        agent: As for `og.evaluate`, and so are `model`, `base_url`, `model_args` and `roles`.
        rollouts: From each state. Those with a fault are left out of the mean, with a warning.
        seed: Fixes each rollout's own `np_random`, `np_random_seed` and noise to come.
        concurrency: How many states are measured at once.
        env: If the trace's own cannot be made again: one like it, wrapped as it was, noise included.

    Raises:
        InputError: The trace cannot be replayed, or no longer replays the same.
        Fault: The replay had one, or every rollout from some state did.
    """
    verdict = final_value(trace)
    rollouts, concurrency = count_of(rollouts, "rollouts"), count_of(concurrency, "concurrency")
    check_seed(seed := plain(seed))
    recipe = _recipe_of(trace) if env is None else EnvRecipe.of(env, {}, default_split="train")
    player = choose_agent(agent, model=model, base_url=base_url, model_args=dict(model_args or {}))
    if recipe.is_team:
        player, _ = cast_for(env, recipe, player, _partners_of(trace) if roles is None else roles)
    elif roles is not None:
        raise InputError(f"roles is for a team, and the trace of {trace.task_id} is no team's.")
    _check_replay(trace, recipe)
    measurer = _Measurer(trace, player, rollouts, seed)
    with contextlib.closing(
        run_jobs(recipe.make, measurer.value_at, range(len(trace.steps)), concurrency)
    ) as done:
        measured = sorted(done)
    if faults := [fault for *_, each in measured for fault in each]:
        _log.warning(
            "%d of %d rollouts from the trace of %s had a fault, so its values rest on fewer. The last: %s",
            len(faults),
            rollouts * len(measured),
            trace.task_id,
            faults[-1],
        )
    return [value for _, value, _ in measured] + [verdict]


def _recipe_of(trace: Trace) -> EnvRecipe:
    try:
        return EnvRecipe.from_json(trace.env)
    except InputError as error:
        raise InputError(f"{error} Pass the env itself, as env=.") from None


def _partners_of(trace: Trace) -> dict[str, str]:
    partners = {role: about["name"] for role, about in trace.agent.get("roles", {}).items()}
    if others := [role for role, name in partners.items() if name not in (RULES, "oracle", "noop", "random")]:
        raise InputError(f"The trace does not hold the policy that played {others[0]}. Name one with roles=.")
    return partners


def _check_replay(trace: Trace, recipe: EnvRecipe) -> None:
    [report] = run_jobs(recipe.make, _replay_one, [trace], 1)
    name = f"The trace of {trace.task_id}"
    match report["result"]:
        case "skipped":
            raise InputError(f"{name} cannot be replayed: it ran on a live site, or out of wall-clock time.")
        case "different":
            raise InputError(f"{name} no longer replays the same: {report['detail']}.")
        case "fault":
            raise Fault(f"{name} could not be replayed. {report['detail']}")


@dataclass(frozen=True)
class _Measurer:
    trace: Trace
    agent: Agent
    rollouts: int
    seed: int
    warned: set[type] = field(default_factory=set)

    def value_at(self, env: AnyEnv, step: int) -> tuple[int, float, list[str]]:
        """The step, the value before it, and why each rollout that had a fault did."""
        obs, info, moves = self._replay(env, step)
        successes, faults = [], []
        for number in range(self.rollouts):
            seed = episode_seed(self.seed, f"{self.trace.task_id} {self.trace.seed} {step}", number)
            try:
                with contextlib.closing(fork(env)) as branch:
                    _reseed(branch, seed)
                    successes.append(_play(branch, self._resumed(moves), *copy.deepcopy((obs, info))))
            except Fault as fault:
                faults.append(fault)
        if not successes:
            why = f"Every rollout from step {step} of {self.trace.task_id} had a fault. {faults[-1]}"
            raise Fault(why, code=faults[-1].code)
        return step, sum(successes) / len(successes), list(map(str, faults))

    def _replay(self, env: AnyEnv, end: int) -> tuple[Observation, Info, dict[str | None, list[Move]]]:
        """Brings the env to the state before step `end`. Also gives each role's moves so far."""
        assert self.trace.start is not None
        table, steps = table_of(env), self.trace.steps[:end]
        moves: dict[str | None, list[Move]] = {}
        token = seam.recorded.set(self.trace.start.info)
        try:
            obs, info = env.reset(seed=self.trace.seed, options={"task_id": self.trace.task_id})
            for step, action in zip(steps, actions_of(steps), strict=True):
                check_not_stopped()
                obs, info = table.narrowed(table.turn, obs, info) if table else (obs, info)
                moves.setdefault(step.role, []).append(copy.deepcopy(Move(obs, info, str(action))))
                _let_the_reference_follow(env)
                seam.recorded.set(step.info)
                obs, _, terminated, truncated, info = env.step(action)
                _raise_fault(info)
                if terminated or truncated:
                    raise InputError(
                        f"The trace of {self.trace.task_id} now ends early: {info.get('reason')}"
                    )
        finally:
            seam.recorded.reset(token)
        return obs, info, moves

    def _resumed(self, moves: dict[str | None, list[Move]]) -> Agent:
        if not isinstance(self.agent, Cast):
            return Resumed(self.agent, moves.get(None, ()), self.warned)
        agents = self.agent._agents.items()
        return Cast({role: Resumed(agent, moves.get(role, ()), self.warned) for role, agent in agents})


def _let_the_reference_follow(env: AnyEnv) -> None:
    """One that reads a page moves on only from calls that it was asked for, and an agent may rely on it."""
    with contextlib.suppress(Exception):  # there may be none, or the trace may have left its path
        oracle_action(env)


def _reseed(branch: AnyEnv, seed: int) -> None:
    """A fork copies the random streams, so every rollout would draw the same future."""
    base = base_of(branch)
    # In place, for whatever holds the generator.
    base.np_random.bit_generator.state = type(base.np_random.bit_generator)(seed).state
    base._np_random_seed = seed
    for place, wrapper in enumerate(seam.hooks_of(branch).wrappers):
        wrapper._rng.seed(f"{seed} {place}")
        if isinstance(wrapper, WallClockLimit):  # its clock has also run during the other rollouts
            wrapper._end = math.inf


def _play(branch: AnyEnv, agent: Agent, obs: Observation, info: Info) -> bool:
    agent = ask(start_agent, agent, branch)
    while True:
        check_not_stopped()
        if not isinstance(action := ask(agent, obs, info), str):
            raise InputError(f"The agent returned {type(action).__name__}, but an action is a string.")
        obs, _, terminated, truncated, info = finish(branch) if action is FINISH else branch.step(action)
        _raise_fault(info)
        if terminated or truncated:
            return bool(info.get("is_success"))


def _raise_fault(info: Info) -> None:
    if "fault" in info:
        raise Fault(info.get("reason", ""), code=info["fault"])
