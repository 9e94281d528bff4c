"""Play one episode and record it."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.agents.protocol import FINISH, Agent, Guest, ModelAction, ReplayedAction, ask, start_agent
from orchard_gym.core import seam
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of, finish, get_system_prompt, get_tools
from orchard_gym.core.loading import name_of
from orchard_gym.core.messages import encode_png
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.core.stopping import away, check_not_stopped
from orchard_gym.core.tasks import Taskset
from orchard_gym.models.arguments import ClientOptions
from orchard_gym.multiagent.table import table_of
from orchard_gym.multiagent.view import View
from orchard_gym.rollouts.faults import as_fault
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import Seen, Step, Trace, as_stored, storable


def check_seed(seed: object) -> None:
    if type(seed) is not int:
        raise InputError(f"seed must be a whole number, not {seed!r}.")


def episode_seed(run_seed: int, task_id: str, repeat: int) -> int:
    """The same whatever the order, the shard or the number of workers."""
    digest = hashlib.sha256(f"{run_seed} {repeat} {task_id}".encode()).digest()
    return int.from_bytes(digest[:6])


def describe_agent(agent: str | Agent, model: str | None, model_args: dict[str, Any]) -> dict[str, Any]:
    """As a trace stores it: what fixes the results, and nothing of the connection."""
    about: dict[str, Any] = {"name": storable(agent) if isinstance(agent, str) else name_of(agent)}
    if model or model_args:
        fixed = {name: value for name, value in model_args.items() if name not in ClientOptions.model_fields}
        about |= storable({"model": model, "model_args": fixed})
    return about


def has_ended(trace: Trace) -> bool:
    return bool(trace.fault or (trace.steps and (trace.steps[-1].terminated or trace.steps[-1].truncated)))


@dataclass(frozen=True)
class Recorder:
    """Makes traces. `env` and `agent` are their descriptions, as stored."""

    env: dict[str, Any]
    agent: dict[str, Any] = field(default_factory=dict)
    store_image: Callable[[bytes], str] = image_name
    contains_errors: bool = False  # whether an env's or a wrapper's exception is a fault too

    def play(
        self,
        env: AnyEnv,
        agent: Agent,
        task_id: str,
        seed: int,
        repeat: int = 0,
        *,
        start: Info | None = None,
    ) -> Trace:
        """A whole episode. A fault is recorded, not raised. `start` is a replay's recorded first info."""
        trace = self.unplayed(base_of(env)._taskset, task_id, seed, repeat)
        started = time.perf_counter()
        try:
            if isinstance(agent, Guest):
                with agent.visit(env, trace, self.store_image) as visit:
                    visit.part(*self._fill(trace, env, visit, start, waiting=contextlib.nullcontext))
            else:
                self._fill(trace, env, agent, start)
        except Fault as fault:
            trace.fault, trace.reason = fault.code, str(fault)
        except Exception as error:
            if isinstance(error, InputError) or not self.contains_errors:
                raise
            contained = as_fault(error)
            trace.fault, trace.reason = contained.code, str(contained)
        if trace.fault:
            trace.reward = 0.0
        trace.seconds = round(time.perf_counter() - started, 4)
        return trace

    def unplayed(self, taskset: Taskset, task_id: str, seed: int, repeat: int) -> Trace:
        task = taskset.get(task_id)
        return Trace(
            env=self.env,
            taskset=taskset.name,
            task_id=task_id,
            task_digest=task.digest,
            tags=list(task.tags),
            seed=seed,
            repeat=repeat,
            agent=self.agent,
        )

    def step(self, env: AnyEnv, action: str, agent_seconds: float = 0.0) -> tuple[Step, Observation, Info]:
        check_not_stopped()
        started = time.perf_counter()
        with _replaying(action.info if isinstance(action, ReplayedAction) else None):
            obs, reward, terminated, truncated, info = finish(env) if action is FINISH else env.step(action)
        step = Step(
            env_seconds=round(time.perf_counter() - started, 4),
            agent_seconds=round(agent_seconds, 4),
            action=None if action is FINISH else str(action),
            reward=float(reward),
            terminated=bool(terminated),
            truncated=bool(truncated),
            model=action.details if isinstance(action, ModelAction) else None,
            **self._seen(obs, info),
        )
        return step, obs, info

    def begin(self, trace: Trace, env: AnyEnv, start: Info | None = None) -> tuple[Observation, Info]:
        with _replaying(start):
            obs, info = env.reset(seed=trace.seed, options={"task_id": trace.task_id})
        trace.system_prompt, trace.tools = get_system_prompt(env), get_tools(env)
        if table := table_of(env):
            views = {role: View(env, role) for role in table.cast}
            trace.roles = {
                role: {"system_prompt": get_system_prompt(view), "tools": get_tools(view)}
                for role, view in views.items()
            }
        trace.start = Seen(**self._seen(obs, info))
        return obs, info

    def add_step(self, trace: Trace, env: AnyEnv, action: str, seconds: float) -> tuple[Observation, Info]:
        """Also the verdict, if this step ends the episode."""
        step, obs, info = self.step(env, action, seconds)
        if trace.roles and (seen := trace.steps[-1] if trace.steps else trace.start):
            step.role = seen.info.get("role")  # a team's info says whose turn is next
        trace.steps.append(step)
        trace.reward += step.reward
        if has_ended(trace):
            trace.fault, trace.reason, trace.progress = map(info.get, ("fault", "reason", "progress"))
            # Gymnasium's TimeLimit ends an episode without a verdict.
            trace.is_success = None if trace.fault else bool(info.get("is_success", False))
        return obs, info

    def _fill(
        self,
        trace: Trace,
        env: AnyEnv,
        agent: Agent,
        start: Info | None,
        waiting: Callable[[], contextlib.AbstractContextManager[None]] = away,
    ) -> tuple[Observation, Info]:
        """Returns the last observation. A guest is never `away`: it heeds a stop, and may use the env."""
        obs, info = self.begin(trace, env, start)
        with waiting():
            agent = ask(start_agent, agent, env)
        while not has_ended(trace):
            started = time.perf_counter()
            with waiting():
                action = ask(agent, obs, info)
            if not isinstance(action, str):
                raise InputError(f"The agent returned {type(action).__name__}, but an action is a string.")
            obs, info = self.add_step(trace, env, action, time.perf_counter() - started)
        return obs, info

    def _seen(self, obs: Observation, info: Info) -> dict[str, Any]:
        return {
            "messages": as_stored(info["messages"]),
            "image": self.store_image(encode_png(obs["image"])) if "image" in obs else None,
            "info": as_stored(
                {key: value for key, value in info.items() if key not in ("task_id", "messages")}
            ),
        }


@contextlib.contextmanager
def _replaying(info: Info | None) -> Iterator[None]:
    token = seam.recorded.set(info)
    try:
        yield
    finally:
        seam.recorded.reset(token)
