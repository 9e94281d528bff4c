"""Play one episode with an MCP client as the agent, and add it to a folder."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from orchard_gym.agents.protocol import Guest
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import episode_seed
from orchard_gym.rollouts.metrics import Score, summarize
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.traces.folder import RunFolder
from orchard_gym.traces.format import Trace
from orchard_gym.wrappers.presets import layers_for

_LOCK_SECONDS = 60


def serve_episode(
    recipe: EnvRecipe,
    client: Guest,
    about: dict[str, object],
    task_id: str,
    *,
    seed: int,
    noise: list[str] | None,
    out: Path | None,
) -> Trace:
    if recipe.is_team:
        raise InputError("A team cannot be served over MCP, which has one client.")
    if noise:
        with contextlib.closing(recipe.make()) as made:
            recipe = replace(recipe, wrappers=[*recipe.wrappers, *layers_for(made, noise)])
    settings = {"env": recipe.to_json(), "agent": about, "seed": seed}
    with contextlib.closing(recipe.make()) as env:
        task_id = base_of(env)._taskset.get(task_id).id
        repeat = 0
        if out:  # a wrong folder is refused before the episode is paid for
            with contextlib.closing(_open(out, settings)) as folder:
                repeat = sum(trace.task_id == task_id for trace in folder.resume(drop_faults=False))
        trace = Player(recipe.make, recipe, client, about)(
            env, Job(task_id, episode_seed(seed, task_id, repeat), repeat)
        )
        if out:
            _add(trace, out, settings)
    return trace


def _add(trace: Trace, out: Path, settings: dict[str, object]) -> None:
    with contextlib.closing(_open(out, settings)) as folder:
        scores, trace.repeat = list[Score](), 0  # another server may have played this task meanwhile
        for earlier in folder.resume(drop_faults=False):
            scores.append(Score.of(earlier))
            trace.repeat += earlier.task_id == trace.task_id
        assert isinstance(trace._images, dict)
        for png in trace._images.values():
            folder.add_image(png)
        folder.add(trace)
        folder.write_summary(summarize([*scores, Score.of(trace)]))


def _open(out: Path, settings: dict[str, object]) -> RunFolder:
    """Servers that share a folder each hold it only for a moment."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return RunFolder(out, settings)
        except InputError as error:
            if "is writing to" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
