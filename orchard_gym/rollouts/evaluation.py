"""`og.evaluate`: run an agent over a taskset, keep the traces, and sum them up."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchard_gym.agents.choose import choose_agent
from orchard_gym.agents.protocol import Agent
from orchard_gym.agents.react import CONNECTION_ARGS
from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import get_tasks
from orchard_gym.core.loading import name_of
from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.tasks import TaskView
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.rollouts.episodes import Recorder, episode_seed
from orchard_gym.rollouts.metrics import Score, summarize
from orchard_gym.rollouts.workers import check_count, run_jobs
from orchard_gym.traces.folder import RunFolder, image_name
from orchard_gym.traces.format import Trace, storable

_MAX_FAULTS_IN_A_ROW = 25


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
    shard: str | None = None,
    retry_faults: bool = False,
    model: str | None = None,
    base_url: str | None = None,
    model_args: dict[str, Any] | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Evaluate an agent and return the summary. With `out`, the same call resumes a run that was stopped.

    Args:
        env: An env id, `swe`, `claw`, `module:Class`, a `ToolEnv` class, or an env to make copies of.
        agent: `oracle`, `noop`, `random`, `react`, `module:callable`, or a callable `(obs, info) -> action`.
        out: The folder for `episodes.jsonl` and `summary.json`.
        limit: Use only the first tasks.
        repeats: Episodes for each task.
        seed: Fixes every episode's own seed.
        concurrency: Episodes at a time, each on its own thread.
        shard: `I/N`: run every Nth task, starting from task I (counted from 0).
        retry_faults: On resuming, run the episodes that ended in a fault again.
        model: With `base_url` and `model_args`, for the `react` agent.
        **env_kwargs: For the env, such as `taskset` or `runtime`. `split` is `test` unless given.
    """
    check_count("repeats", repeats)
    check_count("concurrency", concurrency)
    if type(seed) is not int:
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    recipe = EnvRecipe.of(env, env_kwargs, default_split="test")
    policy = choose_agent(agent, model=model, base_url=base_url, model_args=model_args or {})
    tasks = select_tasks(recipe, limit)
    task_ids = _take_shard(tasks.ids, shard)
    about_agent = {"name": agent if isinstance(agent, str) else name_of(agent)}
    if model:
        fixed = {name: value for name, value in (model_args or {}).items() if name not in CONNECTION_ARGS}
        about_agent |= storable({"model": model, "model_args": fixed})
    # What fixes the results. The connection to a model and the concurrency may change between attempts.
    settings = {
        "env": recipe.to_json(),
        "agent": about_agent,
        "taskset": tasks.taskset.name,
        "limit": limit,
        "shard": shard,
        "tasks": storage.digest_of(*task_ids),
        "repeats": repeats,
        "seed": seed,
    }

    with contextlib.ExitStack() as stack:
        folder = (
            None if out is None else stack.enter_context(contextlib.closing(RunFolder(Path(out), settings)))
        )
        scores: dict[tuple[str, int], Score] = {}
        for trace in folder.resume(drop_faults=retry_faults) if folder else ():
            if trace.task_digest != tasks.taskset.get(trace.task_id).digest:
                raise InputError(f"{out} holds a different run: the task {trace.task_id} has changed since.")
            scores[trace.task_id, trace.repeat] = Score.of(trace)
        jobs = [
            (task, repeat) for repeat in range(repeats) for task in task_ids if (task, repeat) not in scores
        ]
        recorder = Recorder(recipe.to_json(), about_agent, folder.add_image if folder else image_name)

        def play(env: AnyEnv, job: tuple[str, int]) -> Trace:
            return recorder.play(env, policy, job[0], episode_seed(seed, *job), job[1])

        resumed = f" ({len(scores)} already done)" if scores else ""
        bar = stack.enter_context(
            progress.activity(f"Running {len(jobs)} episodes{resumed}", total=len(jobs))
        )
        faults_in_a_row = 0
        for trace in stack.enter_context(contextlib.closing(run_jobs(recipe.make, play, jobs, concurrency))):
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
        summary = summarize([score for _, score in sorted(scores.items())])
        if folder:
            folder.write_summary(summary)
    return summary


def _take_shard(task_ids: Sequence[str], shard: str | None) -> Sequence[str]:
    if shard is None:
        return task_ids
    match = re.fullmatch(r"(\d+)/(\d+)", str(shard))
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"shard must be I/N with I from 0 to N-1, such as 0/4, not {shard!r}.")
    return task_ids[int(match[1]) :: int(match[2])]
