"""`og.evaluate`: run an agent over a taskset, keep the traces, and sum them up."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orchard_gym.agents.protocol import Agent, Guest
from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import get_tasks
from orchard_gym.core.tasks import Taskset, TaskView
from orchard_gym.rollouts.casting import choose_players
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.rollouts.episodes import check_seed, episode_seed
from orchard_gym.rollouts.merging import mark_shard
from orchard_gym.rollouts.metrics import Score, compare, summarize
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.rollouts.workers import BACKENDS, check_backend, check_count, run_on
from orchard_gym.traces.folder import CLEAN, RunFolder, image_name

_MAX_FAULTS_IN_A_ROW = 25


class NoiseFlags(list[str]):
    """`noise` that is surely ours. Any other goes to an env that has its own argument of that name."""


class BackendFlag(str):
    """Likewise for `backend`."""


THREADS = BackendFlag("threads")


def select_tasks(recipe: EnvRecipe, limit: int | None) -> TaskView:
    if limit is not None:
        check_count("limit", limit)
    with contextlib.closing(recipe.make()) as env:
        return get_tasks(env)[:limit]


def evaluate(
    env: EnvLike,
    agent: str | Agent,
    *,
    out: str | os.PathLike[str] | None = None,
    limit: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    concurrency: int = 1,
    backend: str = THREADS,
    shard: str | None = None,
    retry_faults: bool = False,
    noise: str | Sequence[str] | None = None,
    roles: Mapping[str, Any] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    model_args: dict[str, Any] | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Evaluate an agent and return the summary. With `out`, the same call resumes a run that was stopped.

    Args:
        env: An env id, `swe`, `claw`, `module:Class`, a `ToolEnv` class, or an env to make copies of.
        agent: `oracle`, `noop`, `random`, `react`, `cmd:COMMAND`, `module:callable`, or a callable
            `(obs, info) -> action`.
        out: The folder for `episodes.jsonl` and `summary.json`.
        limit: Use only the first tasks.
        repeats: Episodes for each task.
        seed: Fixes every episode's own seed.
        concurrency: Episodes at a time, each on its own thread.
        backend: `threads`, or `ray` to spread those threads over a Ray cluster.
        shard: `I/N`: run every Nth task, starting from task I (counted from 0).
        retry_faults: On resuming, run the episodes that ended in a fault again.
        noise: Presets or kinds, as for `eval --noise`. Each episode is then played with and without them.
        roles: For a team: the policies of the roles that `agent` does not play, by role.
        model: With `base_url` and `model_args`, for `react` or a `cmd:` agent.
        **env_kwargs: For the env, such as `taskset` or `runtime`. `split` is `test` unless given.
    """
    check_count("repeats", repeats)
    check_count("concurrency", concurrency)
    check_seed(seed)
    recipe = EnvRecipe.of(env, env_kwargs, default_split="test")
    if noise is not None and not isinstance(noise, NoiseFlags) and recipe.has_argument("noise"):
        recipe, noise = replace(recipe, kwargs=recipe.kwargs | {"noise": noise}), None
    if roles is not None and not recipe.is_team and recipe.has_argument("roles"):
        recipe, roles = replace(recipe, kwargs=recipe.kwargs | {"roles": roles}), None
    if not isinstance(backend, BackendFlag) and _is_the_envs_backend(recipe, backend):
        recipe, backend = replace(recipe, kwargs=recipe.kwargs | {"backend": backend}), THREADS
    check_backend(backend)
    policy, about_agent = choose_players(env, recipe, agent, roles, model, base_url, model_args or {})
    tasks = select_tasks(recipe, limit)
    task_ids = _take_shard(tasks.ids, shard)
    # What fixes the results. The connection to a model and the concurrency may change between attempts.
    settings = {
        "agent": about_agent,
        "taskset": tasks.taskset.name,
        "limit": limit,
        "shard": shard,
        "tasks": storage.digest_of(*task_ids),
        "repeats": repeats,
        "seed": seed,
    }

    with contextlib.ExitStack() as stack:
        runs = [_Run(recipe, tasks.taskset, "")]
        if noise is not None:
            noisy = recipe.with_noise(noise)
            runs = [_Run(noisy, tasks.taskset, "noisy "), _Run(recipe, tasks.taskset, "clean ")]
        # Both folders first, so that a wrong one is refused before any episode is paid for.
        for run, name in zip(runs, ("", CLEAN), strict=False) if out is not None else ():
            folder = RunFolder(Path(out or "", name), {"env": run.recipe.to_json(), **settings})
            run.resume(stack.enter_context(contextlib.closing(folder)), policy, retry_faults)
        if out is not None and shard is not None:
            mark_shard(Path(out), task_ids, tasks.ids, has_clean=noise is not None)
        episodes = [(task, repeat) for repeat in range(repeats) for task in task_ids]
        summaries = [run.play(episodes, policy, about_agent, seed, concurrency, backend) for run in runs]
        if noise is not None:
            summaries[0]["noise"] = compare(summaries[1], summaries[0], runs[0].scores.values())
        for run, summary in zip(runs, summaries, strict=True):
            if run.folder:
                run.folder.write_summary(summary)
    return summaries[0]


@dataclass
class _Run:
    """The episodes on one env."""

    recipe: EnvRecipe
    taskset: Taskset
    label: str
    folder: RunFolder | None = None
    scores: dict[tuple[str, int], Score] = field(default_factory=dict)

    def resume(self, folder: RunFolder, agent: Agent, retry_faults: bool) -> None:
        self.folder = folder
        for trace in folder.resume(drop_faults=retry_faults):
            if trace.task_digest != self.taskset.get(trace.task_id).digest:
                raise InputError(
                    f"{folder.path} holds a different run: the task {trace.task_id} has changed since."
                )
            if isinstance(agent, Guest) and (change := agent.change_since(trace)):
                raise InputError(f"{folder.path} holds a different run: {change}. Choose another folder.")
            self.scores[trace.task_id, trace.repeat] = Score.of(trace)

    def play(
        self,
        episodes: list[tuple[str, int]],
        agent: Agent,
        about_agent: dict[str, Any],
        seed: int,
        concurrency: int,
        backend: str,
    ) -> dict[str, Any]:
        folder, scores = self.folder, self.scores
        left = [episode for episode in episodes if episode not in scores]
        jobs = (Job(task, episode_seed(seed, task, repeat), repeat) for task, repeat in left)
        player = Player(
            self.recipe.make, self.recipe, agent, about_agent, folder.add_image if folder else image_name
        )
        resumed = f" ({len(scores)} already done)" if scores else ""
        faults_in_a_row = 0
        with (
            progress.activity(f"Running {len(left)} {self.label}episodes{resumed}", total=len(left)) as bar,
            contextlib.closing(run_on(player.pool(backend, concurrency), jobs, concurrency)) as traces,
        ):
            for trace in traces:
                if folder:
                    folder.add(trace)
                scores[trace.task_id, trace.repeat] = Score.of(trace)
                bar.update(advance=1)
                faults_in_a_row = faults_in_a_row + 1 if trace.fault else 0
                if trace.fault and faults_in_a_row >= max(_MAX_FAULTS_IN_A_ROW, 2 * concurrency):
                    raise Fault(
                        f"Stopped after {faults_in_a_row} faults in a row; mend the cause, then resume with "
                        f"--retry-faults. The last: {trace.reason}",
                        code=trace.fault,
                    )
        return summarize([score for _, score in sorted(scores.items())])


def _is_the_envs_backend(recipe: EnvRecipe, backend: object) -> bool:
    if recipe.has_argument("backend"):
        return True
    if backend not in BACKENDS:  # it may take the argument without naming it
        with contextlib.suppress(InputError):
            replace(recipe, kwargs=recipe.kwargs | {"backend": backend}).make().close()
            return True
    return False


def _take_shard(task_ids: Sequence[str], shard: str | None) -> Sequence[str]:
    if shard is None:
        return task_ids
    match = re.fullmatch(r"(\d+)/(\d+)", str(shard))
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"shard must be I/N with I from 0 to N-1, such as 0/4, not {shard!r}.")
    return task_ids[int(match[1]) :: int(match[2])]
