"""`og.collect`: whole episodes, many at a time, for a trainer."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import pydantic

from orchard_gym.agents.protocol import Agent, Guest, start_agent
from orchard_gym.core import background
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of, get_tasks
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.core.stopping import Stopped
from orchard_gym.core.tasks import Task
from orchard_gym.core.tools import explain
from orchard_gym.rollouts.casting import choose_players
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe, Maker, Wrappers
from orchard_gym.rollouts.env_thread import closed_in_time, wait_closed
from orchard_gym.rollouts.episodes import check_seed, episode_seed
from orchard_gym.rollouts.faults import FaultLog
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.rollouts.workers import Pool, awaited_outcomes, check_backend, check_count, outcomes
from orchard_gym.traces.format import Trace
from orchard_gym.wrappers.presets import layers_for

Episode = str | Task | Mapping[str, Any]


def collect(
    env: EnvLike,
    agent: str | Agent,
    episodes: Iterable[Episode] | None = None,
    *,
    concurrency: int = 16,
    seed: int = 0,
    wrappers: Wrappers = (),
    backend: str = "threads",
    roles: Mapping[str, Any] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    model_args: dict[str, Any] | None = None,
    **env_kwargs: Any,
) -> "Collector":
    """Play episodes concurrently. `for` or `async for` gives each trace as it ends. See docs/training.md.

    Args:
        env, agent, roles, model, base_url, model_args: As for `evaluate`.
        episodes: Task ids, tasks, or dicts of `task_id` and any of `seed`, `repeat` and `noise`. It is read
            as workers come free, and may be endless. By default, each task of the env's split once.
        concurrency: Episodes at a time.
        seed: With the task and the repeat, it fixes the seed of each episode that has none.
        wrappers: Functions from an env to an env, innermost first.
        backend: `threads` or `ray`.
        **env_kwargs: For the env.
    """
    check_count("concurrency", concurrency)
    check_backend(backend)
    check_seed(seed)
    if isinstance(episodes, str | Task | Mapping) or not isinstance(episodes, Iterable | None):
        raise InputError(f"episodes must be an iterable, such as a list of task ids, not {episodes!r:.80}.")
    bare = EnvRecipe.of(env, env_kwargs, default_split="train")
    recipe = bare.with_wrappers(wrappers)
    policy, about_agent = choose_players(env, recipe, agent, roles, model, base_url, model_args or {})
    with contextlib.closing(recipe.make()) as sample:  # it is only asked, and starts nothing
        jobs = _jobs(get_tasks(sample).ids if episodes is None else episodes, seed, sample)
    player = Player(Maker(bare, list(wrappers)), recipe, policy, about_agent, contains_errors=True)
    return Collector(player, jobs, concurrency, backend)


class Collector:
    """Iterate once. Leaving the loop, or a `with` or `async with` block, stops and closes the envs."""

    def __init__(self, player: Player, jobs: Iterator[Job], concurrency: int, backend: str) -> None:
        self._player, self._jobs, self._concurrency, self._backend = player, jobs, concurrency, backend
        self._pool: Pool | None = None
        self._faults = FaultLog()

    def __iter__(self) -> Generator[Trace]:
        pool = self._start(None)
        try:
            yield from map(self._noted, outcomes(pool, self._jobs, self._concurrency))
        except Stopped:  # its `with` block has ended
            return
        finally:
            self.__exit__()

    async def __aiter__(self) -> AsyncGenerator[Trace]:
        pool = self._start(asyncio.get_running_loop())
        try:
            async with contextlib.aclosing(awaited_outcomes(pool, self._jobs, self._concurrency)) as traces:
                async for trace in traces:
                    yield self._noted(trace)
        except Stopped:
            return
        finally:
            await self.__aexit__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        wait_closed(self._pool.close() if self._pool else [])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await closed_in_time(self._pool.close() if self._pool else [])

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> Pool:
        if self._pool:
            raise RuntimeError("These episodes have been iterated already. Call og.collect again.")
        player = self._player
        if loop and self._backend == "threads" and not isinstance(player.agent, Guest):
            player = replace(player, agent=_OnLoop(player.agent, loop))
        self._pool = player.pool(self._backend, self._concurrency)
        return self._pool

    def _noted(self, trace: Trace) -> Trace:
        if trace.fault:
            self._faults.note(trace.fault, trace.reason)
        return trace


class _OnLoop:
    """An agent whose coroutines run on the caller's loop, which its clients and engines belong to."""

    def __init__(self, agent: Agent, loop: asyncio.AbstractEventLoop) -> None:
        self._agent, self._loop = agent, loop

    def start(self, env: AnyEnv) -> None:
        with background.running_on(self._loop):
            self._agent = start_agent(self._agent, env)

    def __call__(self, obs: Observation, info: Info) -> str:
        with background.running_on(self._loop):
            action: str = background.resolve(self._agent(obs, info))
        return action


class _Wish(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    task_id: str
    seed: pydantic.NonNegativeInt | None = None
    repeat: pydantic.NonNegativeInt | None = None
    noise: str | list[str] | None = None


def _jobs(episodes: Iterable[Episode], seed: int, sample: AnyEnv) -> Iterator[Job]:
    """Checked here, where a mistake lets the running episodes end."""
    taskset, tries = base_of(sample)._taskset, Counter[str]()
    for episode in episodes:
        if isinstance(episode, Task) and episode.digest != taskset.get(episode.id).digest:
            raise InputError(f"The env's task {episode.id} is another. Pass your own tasks as its taskset.")
        if isinstance(episode, str | Task):
            episode = {"task_id": episode.id if isinstance(episode, Task) else str(episode)}
        try:
            wish = _Wish.model_validate(episode)
        except pydantic.ValidationError as error:
            raise InputError(
                "An episode is a task id, a task, or a dict of task_id, seed, repeat and noise. "
                f"In {episode!r:.80}: {explain(error)}."
            ) from None
        taskset.get(wish.task_id)
        repeat = wish.repeat
        if repeat is None:
            repeat = tries[wish.task_id]
            tries[wish.task_id] += 1
        own_seed = episode_seed(seed, wish.task_id, repeat) if wish.seed is None else wish.seed
        yield Job(wish.task_id, own_seed, repeat, layers_for(sample, wish.noise) if wish.noise else ())
