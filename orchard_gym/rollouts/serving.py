"""Play one episode with an MCP client as the agent, and add it to a folder."""

import contextlib
from pathlib import Path

from orchard_gym.agents.protocol import Guest
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import episode_seed
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.rollouts.shared_folder import add_episode, open_shared
from orchard_gym.traces.format import Trace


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
        recipe = recipe.with_noise(noise)
    settings = {"env": recipe.to_json(), "agent": about, "seed": seed}
    with contextlib.closing(recipe.make()) as env:
        task_id = base_of(env)._taskset.get(task_id).id
        repeat = 0
        if out:  # a wrong folder is refused before the episode is paid for
            with contextlib.closing(open_shared(out, settings)) as folder:
                repeat = sum(trace.task_id == task_id for trace in folder.resume(drop_faults=False))
        trace = Player(recipe.make, recipe, client, about)(
            env, Job(task_id, episode_seed(seed, task_id, repeat), repeat)
        )
        if out:
            add_episode(trace, out, settings)
    return trace
