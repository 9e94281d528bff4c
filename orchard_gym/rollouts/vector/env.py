"""A `gymnasium.vector.VectorEnv` in which each env has its own task and keeps its faults to itself."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from orchard_gym.core.calls import FINISH
from orchard_gym.core.env import picked_task
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import finish
from orchard_gym.core.seam import AnyEnv, Info
from orchard_gym.rollouts.env_recipe import Wrappers, maker_for
from orchard_gym.rollouts.episodes import episode_seed
from orchard_gym.rollouts.faults import FaultLog, as_fault
from orchard_gym.rollouts.vector import arguments, batching, orders
from orchard_gym.rollouts.vector.group import Failed, Group, Order, local_group
from orchard_gym.rollouts.workers import TRIES, check_backend, check_count


def make_vec(
    id: str | type,
    num_envs: int = 1,
    *,
    wrappers: Wrappers = (),
    backend: str = "threads",
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    task_id: str | Sequence[str | None] | None = None,
    **kwargs: Any,
) -> "VectorEnv":
    """Envs that step together. See docs/training.md.

    Args:
        id: An env id, `swe`, `gui`, `claw`, `module:Class` or a `ToolEnv` class.
        wrappers: Functions from an env to an env, innermost first.
        backend: `threads`, or `ray` to spread the envs over a Ray cluster.
        autoreset_mode: Gymnasium's, or its name: `next_step`, `same_step` or `disabled`.
        task_id: Pins every env's task, or with a list each env's.
        **kwargs: For each env.
    """
    check_count("num_envs", num_envs)
    check_backend(backend)
    mode = arguments.autoreset_mode(autoreset_mode)
    task_ids = arguments.task_ids(task_id, num_envs)
    makers = {
        pinned: maker_for(id, wrappers, kwargs if pinned is None else kwargs | {"task_id": pinned})
        for pinned in set(task_ids)
    }
    if backend == "threads":
        return VectorEnv(local_group([makers[pinned] for pinned in task_ids]), task_ids, mode)
    from orchard_gym.rollouts.on_ray.group import RayGroup

    return VectorEnv(RayGroup([makers[pinned] for pinned in task_ids]), task_ids, mode)


@dataclass(slots=True)
class _Slot:
    """What is known of one env. It is kept here, so that it outlasts the env's process."""

    task_id: str
    obs: Any = None
    options: Info | None = None  # of the last `reset`, which autoresets keep to
    seed: int | None = None  # likewise
    resets: int = 0
    settings: dict[str, Any] = field(default_factory=dict)  # from `set_attr`
    is_ready: bool = False  # it has been reset, and no call was broken off since
    has_ended: bool = False
    fault: Info | None = None  # of a reset, for the next step to report


class VectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    def __init__(self, group: Group, task_ids: list[str | None], mode: AutoresetMode) -> None:
        self._group, self._faults = group, FaultLog()
        self._slots = [_Slot(task_id or "") for task_id in task_ids]
        self.num_envs, self.autoreset_mode = len(task_ids), mode
        [about] = self._results([(0, orders.describe, ())])
        self.single_observation_space, self.single_action_space, metadata, self.render_mode = about
        self.metadata = {**metadata, "autoreset_mode": mode}
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @functools.cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        """Made on first use: at 1280×720, its bounds take 11 MB an env."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """`options` may hold a `reset_mask`, and a `task_id` for all envs or a list with each env's."""
        task_ids = arguments.task_ids(picked_task(options), self.num_envs)
        shared = {name: value for name, value in (options or {}).items() if name != "task_id"}
        chosen = arguments.chosen(shared.pop("reset_mask", None), self.num_envs)
        seeds = arguments.seeds(seed, self.num_envs)
        for index in chosen:
            slot, task_id = self._slots[index], task_ids[index]
            slot.options = (shared if task_id is None else shared | {"task_id": task_id}) or None
            if seeds[index] is not None:
                slot.seed, slot.resets = seeds[index], 0
        infos: dict[int, Info] = {}
        self._run({index: self._reset_order(index, seeds[index]) for index in chosen}, infos)
        return self._observations(), batching.batch_infos(infos.items(), self.num_envs)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        """An action may also be `og.FINISH`, or `None` to leave that env as it is."""
        due: dict[int, Order] = {}
        told: dict[int, Info] = {}
        for index, action in enumerate(arguments.actions(actions, self.single_action_space, self.num_envs)):
            slot = self._slots[index]
            if slot.is_ready and slot.has_ended and self.autoreset_mode is AutoresetMode.NEXT_STEP:
                due[index] = self._reset_order(index, None)
            elif action is not None and (slot.has_ended or not slot.is_ready):
                raise gym.error.ResetNeeded(f"Env {index} has no running episode. Reset it, or give it None.")
            elif slot.fault:
                told[index] = slot.fault
            elif action is not None:
                due[index] = (index, finish, ()) if action is FINISH else (index, orders.step, (action,))
        infos: dict[int, Info] = {}
        endings = self._run(due, infos)
        for index, fault in told.items():
            self._slots[index].fault, self._slots[index].has_ended = None, True
            infos[index], endings[index] = copy.deepcopy(fault), (0.0, False, True)
        rewards = np.zeros(self.num_envs)
        terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        for index, ending in endings.items():
            rewards[index], terminated[index], truncated[index] = ending
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._start_again([index for index in endings if self._slots[index].has_ended], infos)
        batch = batching.batch_infos(infos.items(), self.num_envs)
        return self._observations(), rewards, terminated, truncated, batch

    def apply(self, function: Callable[[AnyEnv], Any]) -> tuple[Any, ...]:
        """Each env's `function(env)`, such as `og.get_tools`. `None` for an env with no running episode."""
        if function is finish:
            raise InputError("The vector env would not learn of these endings. Step with og.FINISH instead.")
        running = [
            index
            for index, slot in enumerate(self._slots)
            if slot.is_ready and not slot.has_ended and not slot.fault
        ]
        results: list[Any] = [None] * self.num_envs
        for index, result in zip(
            running, self._ask([(index, function, ()) for index in running]), strict=True
        ):
            if not isinstance(result, Failed):
                results[index] = result
            elif isinstance(result.error, Fault):
                self._slots[index].fault = self._fault_info(index, result.error)
            else:
                raise result.error
        return tuple(results)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self._results([(index, orders.call, (name, args, kwargs)) for index in range(self.num_envs)])

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or tuple holds a value for each env."""
        values = arguments.for_each(name, values, self.num_envs, many=isinstance(values, list | tuple))
        results = self._ask(
            [(index, orders.set_attribute, (name, each)) for index, each in enumerate(values)]
        )
        for index, result in enumerate(results):
            if isinstance(result, Failed) and index not in self._group.lost:
                raise result.error
            self._slots[index].settings[name] = values[index]

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **kwargs: Any) -> None:
        self._group.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reset_order(self, index: int, seed: int | None) -> Order:
        slot, is_new = self._slots[index], index in self._group.lost
        if is_new and seed is None and slot.seed is not None:  # its random state went with it
            seed = episode_seed(slot.seed, "", slot.resets)
        return index, orders.reset, (seed, slot.options, slot.settings if is_new else {})

    def _start_again(self, ended: list[int], infos: dict[int, Info]) -> None:
        finals = {index: {"final_obs": self._slots[index].obs, "final_info": infos[index]} for index in ended}
        self._run({index: self._reset_order(index, None) for index in ended}, infos)
        for index, final in finals.items():
            infos[index] = final | infos[index]

    def _run(self, due: dict[int, Order], infos: dict[int, Info]) -> dict[int, tuple[Any, bool, bool]]:
        """Do resets and steps, and give each step's reward and ending."""
        slots, endings = self._slots, {}
        for index in due:
            slots[index].is_ready = False  # stays so after Ctrl-C or an error, when results go unseen
        results = dict(zip(due, self._ask(list(due.values())), strict=True))
        # A process that was lost between episodes costs none.
        for _ in range(TRIES - 1 if self._group.lost else 0):
            again = [index for index in self._group.lost if index in due and due[index][1] is orders.reset]
            resets = [self._reset_order(index, due[index][2][0]) for index in again]
            results |= zip(again, self._ask(resets), strict=True)
        for index, result in results.items():
            for misuse in (InputError, gym.error.ResetNeeded) if type(result) is Failed else ():
                if isinstance(result.error, misuse):
                    raise misuse(f"Env {index}: {result.error}") from result.error
        for index, result in results.items():
            slot = slots[index]
            if due[index][1] is orders.reset:
                infos[index] = self._started(index, result)
            else:
                if type(result) is Failed:
                    result = slot.obs, 0.0, False, True, self._fault_info(index, result.error)
                slot.obs, reward, terminated, truncated, infos[index] = result
                if reward or terminated or truncated:
                    slot.has_ended, endings[index] = terminated or truncated, (reward, terminated, truncated)
                    if "fault" in result[4]:
                        self._faults.note(result[4]["fault"], result[4].get("reason"))
            slot.is_ready = True
        return endings

    def _started(self, index: int, result: Any) -> Info:
        slot = self._slots[index]
        slot.has_ended, slot.fault = False, None
        slot.resets += 1
        if isinstance(result, tuple):
            slot.obs, slot.task_id = result[0], result[1].get("task_id", "")
            return result[1]  # type: ignore[no-any-return]
        if isinstance(result, Failed):
            slot.task_id, error = (slot.options or {}).get("task_id", ""), result.error
        else:
            slot.task_id, error = result.task_id, Fault(result.reason, code=result.code)
        slot.obs = batching.blank_observation(self.single_observation_space)
        slot.fault = self._fault_info(index, error)
        return copy.deepcopy(slot.fault)

    def _fault_info(self, index: int, error: Exception) -> Info:
        error = as_fault(error)
        self._faults.note(error.code, str(error))
        return {
            "task_id": self._slots[index].task_id,
            "messages": [],
            "fault": error.code,
            "reason": str(error),
        }

    def _observations(self) -> Any:
        space = self.single_observation_space
        each = [batching.blank_observation(space) if slot.obs is None else slot.obs for slot in self._slots]
        return batching.batch_observations(space, each)

    def _ask(self, due: list[Order]) -> list[Any]:
        if self.closed:
            raise gym.error.ClosedEnvironmentError("The vector env is closed.")
        return self._group.run(due)

    def _results(self, due: list[Order]) -> tuple[Any, ...]:
        results = self._ask(due)
        for result in results:
            if isinstance(result, Failed):
                raise result.error
        return tuple(results)
