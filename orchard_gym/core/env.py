"""`ToolEnv`: a world that an agent acts on through tools, and a verifier that scores the outcome."""

import copy
import functools
import json
import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from orchard_gym.core import messages as texts
from orchard_gym.core import seam, stopping, terminal
from orchard_gym.core.acting import MAX_ACTION
from orchard_gym.core.background import resolve
from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Talk, Trouble
from orchard_gym.core.episode import Episode
from orchard_gym.core.errors import FROM_USERS_CODE, EpisodeFailed, Fault, InputError, describe, unwrapped
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import Info, Observation
from orchard_gym.core.spaces import Unicode
from orchard_gym.core.stepping import Stepping
from orchard_gym.core.task_files import load_taskset
from orchard_gym.core.tasks import ALL, SPLITS, Task, Taskset, TaskView, Verdict
from orchard_gym.core.tools import BadCall, Tool, tool, tools_of
from orchard_gym.core.trouble import ServiceTrouble

# Actions, or a function that works each out as the episode goes.
Attempt = Sequence[Any] | Callable[[], Iterator[str]]

_log = logging.getLogger("orchard_gym")


class ToolEnv(Stepping):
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
        self.metadata = dict(self.metadata)  # before Gymnasium 1.4, a vector env writes its own mode into it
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

    # Gymnasium's API, but for `step`.

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        picked = picked_task(options)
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
        except FROM_USERS_CODE as raised:
            if isinstance(error := unwrapped(raised), Fault | InputError):
                raise error from error.__cause__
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

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        transcript = self._episode.transcript if self._episode else []
        return terminal.to_ansi(transcript) if self.render_mode == "ansi" else terminal.to_image(transcript)

    def close(self) -> None:
        self._end_episode()

    # How an episode ends.

    def _verdict(self, task: Task) -> Verdict:
        try:
            verdict = resolve(self.verify(task))
            if not isinstance(verdict, Verdict):
                raise TypeError(f"verify must return og.Verdict, not {type(verdict).__name__}")
        except FROM_USERS_CODE as raised:
            if isinstance(error := unwrapped(raised), Fault):
                raise error from error.__cause__
            if isinstance(error, EpisodeFailed):
                return Verdict(False, reason=str(error))
            _log.exception("The verifier raised on task %s", task.id)
            raise Fault(f"The verifier failed: {describe(error)}", code="verifier_failed") from error
        return verdict

    def _end_episode(self) -> None:
        episode, self._episode = self._episode, None
        if episode is not None:
            try:
                with stopping.unheeded():
                    resolve(self.teardown())
            except FROM_USERS_CODE as raised:
                # After a fault or a half-done setup this often fails too, and the next reset must work.
                _log.error("teardown raised on task %s", episode.task.id, exc_info=unwrapped(raised))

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


def picked_task(options: Info | None) -> Any:
    """Other options may be a wrapper's or a subclass's. A slip in this one would play another task unseen."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"reset: options must be a dict, such as {{'task_id': …}}, not {options!r:.100}.")
    for name in () if "task_id" in options else options:
        if "".join(filter(str.isalpha, str(name))).lower() in ("task", "tasks", "id", "taskid", "taskids"):
            raise InputError(f"reset has no option {name!r}. Did you mean 'task_id'?")
    return options.get("task_id")


@functools.cache
def _default_tools(owner: type) -> dict[str, Tool]:
    tools = dict(tools_of(owner))
    has_own_ending = any(tool.ends_episode for name, tool in tools.items() if name != "submit")
    if has_own_ending and tools["submit"].function is ToolEnv.submit:
        del tools["submit"]
    return tools
