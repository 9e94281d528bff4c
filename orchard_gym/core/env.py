"""`ToolEnv`: a world that an agent acts on through tools, and a verifier that scores the outcome."""

import copy
import functools
import json
import logging
import math
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from orchard_gym.core import messages as texts
from orchard_gym.core import seam, stopping, terminal
from orchard_gym.core.acting import MAX_ACTION, Acting
from orchard_gym.core.background import resolve
from orchard_gym.core.calls import FINISH, Call
from orchard_gym.core.capabilities import Talk, Trouble
from orchard_gym.core.episode import Episode, fault_info, final_info, final_reward
from orchard_gym.core.errors import EpisodeFailed, Fault, InputError, describe
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import Hooks, Info, Limit, Observation
from orchard_gym.core.spaces import Unicode
from orchard_gym.core.task_files import load_taskset
from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset, TaskView, Verdict
from orchard_gym.core.tools import BadCall, Tool, tool, tools_of
from orchard_gym.core.trouble import ServiceTrouble

# Actions, or a function that works each out as the episode goes.
Attempt = Sequence[Any] | Callable[[], Iterator[str]]

_log = logging.getLogger("orchard_gym")


class ToolEnv(Acting, gym.Env[Observation, str]):
    """The base of every env. Subclasses write `setup`, `verify` and `@tool` methods.

    Args:
        taskset: A built-in name, a path, or a `Taskset`.
        split: Where `reset` draws tasks from: `train`, `dev`, `test` or `all`.
        task_id: Use this task for every episode.
        max_steps: Truncate the episode after this many steps; `None` for no limit.
        score_at_limit: Verify the work at the limit, instead of giving 0.
        render_mode: `ansi` or `rgb_array`.

    Attributes:
        forkable: Whether a deep copy of the env is an independent episode.
        system_prompt: The rules that `get_system_prompt` returns.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012
    forkable: ClassVar[bool] = False
    system_prompt = "Use the tools to do the user's task."

    _text_repeats: ClassVar[bool] = True  # or only the outcome does, as where programs print timings
    _talk = Talk()
    _stops_at_timers: ClassVar[bool] = False  # whether its clock runs wrappers' `_on_due` by itself
    _made_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Past the cache: cloudpickle makes a class empty, and gives it its methods later.
        for name in tools_of.__wrapped__(cls):
            if name != "submit" and hasattr(ToolEnv, name):
                raise TypeError(f"{cls.__name__}: a tool cannot be called {name}, which the env itself uses.")

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        env = super().__new__(cls)
        env._made_with = args, kwargs  # lets `evaluate` make more of an env that has no spec
        return env

    def __init__(
        self,
        *,
        taskset: str | os.PathLike[str] | Taskset,
        split: str = "train",
        task_id: str | None = None,
        max_steps: int | None = 100,
        score_at_limit: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(taskset, str | os.PathLike | Taskset):
            raise InputError(f"taskset must be a name, a path or a Taskset, not {type(taskset).__name__}.")
        if split not in (*SPLITS, ALL):
            raise InputError(f"split must be train, dev, test or all, not {split!r}.")
        if max_steps is not None and (type(max_steps) is not int or max_steps < 1):
            raise InputError(f"max_steps must be a whole number from 1, or None, not {max_steps!r}.")
        if not isinstance(score_at_limit, bool):
            raise InputError(f"score_at_limit must be True or False, not {score_at_limit!r}.")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be ansi or rgb_array, not {render_mode!r}.")
        self.render_mode = render_mode
        self.action_space = Unicode(MAX_ACTION)
        self.observation_space = gym.spaces.Dict(text=Unicode(texts.MAX_TEXT))
        self._taskset = taskset if isinstance(taskset, Taskset) else self._load_taskset(os.fspath(taskset))
        self._split = split
        self._pinned_id = None if task_id is None else self._taskset.get(str(task_id)).id
        self._max_steps = max_steps
        self._score_at_limit = score_at_limit
        self._episode_seeds: np.random.Generator | None = None
        self._episode = None

    # What a subclass writes. Each may be async.

    def setup(self, task: Task) -> Awaitable[None] | None:
        """Build the world for a task. Draw any randomness from `self.np_random`."""
        return None

    def verify(self, task: Task) -> Verdict | Awaitable[Verdict]:
        """Score the world as it stands."""
        raise NotImplementedError(f"{type(self).__name__} needs a verify(self, task) method")

    def teardown(self) -> Awaitable[None] | None:
        """Release what `setup` took. Runs once per `setup`, at the next `reset` or at `close`."""
        return None

    @tool(ends_episode=True)
    def submit(self) -> str:
        """End the episode and have the work checked. Call it once, when the task is done."""
        return "Submitted."

    # What the built-in domains override.

    def _load_taskset(self, source: str) -> Taskset:
        return load_taskset(source)

    def _tools(self) -> Mapping[str, Tool]:
        return _default_tools(type(self))  # type: ignore[arg-type]

    def _schemas(self) -> list[Any]:
        return [json.loads(tool.schema_json) for tool in self._tools().values()]

    def _opening(self, task: Task) -> list[Message]:
        return [{"role": "user", "content": task.prompt}]

    def _news(self) -> list[Message]:
        """User messages and notifications that arrived during the step."""
        return []

    def _observe(self, obs: Observation, info: Info) -> None:
        """Add the domain's own keys."""

    def _final_info(self) -> Info:
        """The domain's own keys for any ending but a fault."""
        return {}

    def _solution(self, task: Task) -> Sequence[Any] | None:
        """The reference solution, asked for once the task is set up."""
        return task.solution

    def _solution_length(self, task: Task) -> int | None:
        return None if (solution := self._solution(task)) is None else len(solution)

    def _is_live(self, task: Task) -> bool:
        """Whether it runs on something outside, and so can neither repeat nor fork."""
        return False

    def _near_misses(self, task: Task) -> Mapping[str, Attempt]:
        return {f"near miss {number}": actions for number, actions in enumerate(task.near_misses, 1)}

    def _known_cheats(self, task: Task) -> Mapping[str, Attempt]:
        """Attempts, by name, that must fail on the task that is set up."""
        return {}

    def _fetch(self, task: Task) -> None:
        """Put all that the task needs into the cache."""

    def _only_reads(self, call: Call) -> bool:
        """Whether it leaves the world as it is, and takes no time to speak of."""
        return (tool := self._tools().get(call.name)) is not None and tool.read_only

    def _never_waits(self) -> bool:
        """Whether it only computes, and on any thread, so that a thread of its own would only slow it."""
        return False

    def _trouble(self) -> Trouble:
        return ServiceTrouble(self)

    def _take_delay(self, calls: int) -> bool:
        """Whether noise may hold the agent up for this many more calls now. If so, they are counted."""
        return True

    # Gymnasium's API.

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        picked = (options or {}).get("task_id")
        task_id = self._pinned_id if picked is None else picked
        # Looked up first, so that a wrong id leaves the running episode as it is.
        tasks: Sequence[Task] = self._tasks() if task_id is None else [self._taskset.get(str(task_id))]
        # Every episode gets a seed of its own, so that none depends on the ones before it.
        if seed is None:
            self._episode_seeds = self._episode_seeds or np.random.default_rng()
            seed = int(self._episode_seeds.integers(2**53))
            super().reset(seed=seed)
        else:
            super().reset(seed=seed)
            self._episode_seeds = self.np_random.spawn(1)[0]
        # Also for a picked task, which then plays as if it was drawn.
        task = tasks[int(self.np_random.random() * len(tasks))]

        self._end_episode()
        # `setup` and the tools may keep and change parts of `task.data`.
        own_task = task.model_copy(update={"data": copy.deepcopy(task.data)})
        episode = self._episode = Episode(own_task, seed, over=True)
        try:
            setting_up = self.setup(own_task)
            with stopping.unheeded():  # half of an async setup may be more than `teardown` can undo
                resolve(setting_up)
        except (Fault, InputError):
            raise
        except Exception as error:
            raise Fault(f"Setting up {task.id} failed: {describe(error)}", code="setup_failed") from error
        if (solution := self._solution(task)) is not None:
            episode.solution_left = self._read_actions(task, solution)
        episode.over = False
        hooks = seam.active_hooks(self)
        hooks.start(seed, episode.mark)
        messages = self._opening(task)
        for wrapper in hooks.wrappers:
            wrapper._on_opening(messages)
        for hook in hooks.on_messages:
            messages = hook(messages)
        return self._tell(episode, hooks, messages, {})

    def step(self, action: str) -> tuple[Observation, float, bool, bool, Info]:
        episode = self._running_episode()
        if not isinstance(action, str):
            raise TypeError(
                f"An action is a string, not {type(action).__name__}. Write a call with og.call(...), "
                "or pass an assistant message as JSON."
            )
        if action is FINISH:
            raise InputError("og.FINISH is for agents and vector envs. End a single env with og.finish(env).")
        hooks = seam.active_hooks(self)
        if hooks.wrappers and hooks.mark is not episode.mark:
            hooks.check_started(episode.mark)
        episode.format_error, episode.deadline = False, math.inf
        messages: list[Message] = []
        reward, terminated, truncated, info = 0.0, False, False, {}
        try:
            if seam.finishing.get() is self:
                episode.submitted = True
            else:
                episode.steps += 1
                if self.render_mode:
                    episode.transcript.append(("agent", action))
                self._act(episode, hooks, action, messages)
                messages += self._news()
                for hook in hooks.on_messages:
                    messages = hook(messages)
            limit = None if episode.submitted or episode.wrecked else self._limit_reached(episode, hooks)
            if limit or episode.submitted or episode.wrecked:
                episode.over = True
                terminated, truncated = limit is None or limit.score, limit is not None
                info = self._final_info() | ({"limit": limit.name} if limit else {})
                if limit and not limit.score:
                    verdict = Verdict(False, reason=limit.reason)
                else:
                    verdict = episode.wrecked or self._verdict(episode.task)
                for wrapper in hooks.wrappers:
                    verdict = wrapper._on_verdict(verdict)
                reward, info = final_reward(verdict), info | final_info(verdict)
        except Fault as fault:
            episode.over, terminated, truncated = True, False, True
            info = fault_info(fault)
        try:
            obs, info = self._tell(episode, hooks, messages, info)
        except Fault as fault:  # such as a screenshot of a browser that has died
            episode.over, reward, terminated, truncated = True, 0.0, False, True
            obs, info = self._tell_plainly(episode, messages, info if "fault" in info else fault_info(fault))
            info |= {"noise": episode.noise} if hooks.makes_noise else {}
        if episode.format_error:
            info["format_error"] = True
        return obs, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        transcript = self._episode.transcript if self._episode else []
        return terminal.to_ansi(transcript) if self.render_mode == "ansi" else terminal.to_image(transcript)

    def close(self) -> None:
        self._end_episode()

    # The parts of a step.

    def _running_episode(self) -> Episode:
        if self._episode is None or self._episode.over:
            raise gym.error.ResetNeeded("There is no running episode. Call reset().")
        return self._episode

    def _limit_reached(self, episode: Episode, hooks: Hooks) -> Limit | None:
        for hook in hooks.limits:
            if limit := hook():
                episode.reach(limit)
        if self._max_steps is not None and episode.steps >= self._max_steps:
            episode.reach(
                Limit("steps", f"The limit of {self._max_steps} steps was reached.", self._score_at_limit)
            )
        return episode.limit

    def _verdict(self, task: Task) -> Verdict:
        try:
            verdict = resolve(self.verify(task))
            if not isinstance(verdict, Verdict):
                raise TypeError(f"verify must return og.Verdict, not {type(verdict).__name__}")
        except Fault:
            raise
        except EpisodeFailed as error:
            return Verdict(False, reason=str(error))
        except Exception as error:
            _log.exception("The verifier raised on task %s", task.id)
            raise Fault(f"The verifier failed: {describe(error)}", code="verifier_failed") from error
        return verdict

    def _tell(
        self, episode: Episode, hooks: Hooks, messages: list[Message], info: Info
    ) -> tuple[Observation, Info]:
        messages = texts.fit(messages)
        obs = {"text": texts.to_text(messages)}
        info = {"task_id": episode.task.id, "messages": messages, **info}
        self._observe(obs, info)
        for hook in hooks.on_observation:
            hook(obs, info)
        if hooks.makes_noise:
            info["noise"], episode.noise = episode.noise, []
        if self.render_mode:
            episode.transcript += [(message["role"], message["content"]) for message in messages]
            if "reason" in info:
                episode.transcript.append(("verdict", info["reason"]))
        return obs, info

    def _tell_plainly(
        self, episode: Episode, messages: list[Message], info: Info
    ) -> tuple[Observation, Info]:
        """An observation that needs nothing of the world or the wrappers. Images are black."""
        assert isinstance(self.observation_space, gym.spaces.Dict)
        obs: Observation = {
            key: np.zeros(space.shape or (), space.dtype) for key, space in self.observation_space.items()
        }
        messages = texts.fit(messages)
        obs["text"] = texts.to_text(messages)
        return obs, {"task_id": episode.task.id, "messages": messages, **info}

    def _end_episode(self) -> None:
        episode, self._episode = self._episode, None
        if episode is not None:
            try:
                with stopping.unheeded():
                    resolve(self.teardown())
            except Exception:
                # After a fault or a half-done setup this often fails too, and the next reset must work.
                _log.exception("teardown raised on task %s", episode.task.id)

    # What the `og.` functions ask for.

    def _tasks(self) -> TaskView:
        ids = self._taskset.ids(self._split) if self._pinned_id is None else [self._pinned_id]
        if not ids:
            others = ", ".join(split for split in SPLITS if self._taskset.ids(split)) or "none"
            raise InputError(
                f"Taskset {self._taskset.name} has no {self._split} tasks. Its splits: {others}."
            )
        return TaskView(self._taskset, ids)

    def _read_actions(self, task: Task, actions: Sequence[Any]) -> list[Call]:
        """A solution as single calls."""
        steps: list[Call] = []
        for action in actions:
            text = action if isinstance(action, str) else json.dumps(action)
            try:
                calls = self._calls_in(text)
            except BadCall:
                calls = []
            if not calls or any(call.problem for call in calls):
                raise InputError(f"This step of task {task.id}'s solution is not a call: {text[:200]}")
            steps += calls
        return steps

    def _oracle_action(self) -> Call:
        episode = self._running_episode()
        if episode.solution_left is None:
            raise InputError(f"Task {episode.task.id} has no reference solution.")
        tools = list(self._tools())
        action = episode.solution_left[0] if episode.solution_left else Call(tools[-1])
        if action.name not in tools:
            raise InputError(
                f"The solution of task {episode.task.id} calls {action.name!r}, "
                f"but the tools are: {', '.join(tools)}."
            )
        return action


@functools.cache
def _default_tools(owner: type) -> dict[str, Tool]:
    tools = dict(tools_of(owner))
    has_own_ending = any(tool.ends_episode for name, tool in tools.items() if name != "submit")
    if has_own_ending and tools["submit"].function is ToolEnv.submit:
        del tools["submit"]
    return tools
