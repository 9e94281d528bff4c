"""What a worker needs to turn jobs into traces, here or on another machine."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from orchard_gym.agents.protocol import Agent
from orchard_gym.core.seam import AnyEnv
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import Recorder
from orchard_gym.rollouts.workers import Pool, ThreadPool
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import Trace
from orchard_gym.wrappers.presets import layers_for


class Job(NamedTuple):
    task_id: str
    seed: int
    repeat: int
    noise: str | list[str] | None = None


@dataclass(frozen=True)
class Player:
    """Without `store_image`, a trace carries its images."""

    recipe: EnvRecipe
    agent: Agent
    about_agent: dict[str, object]
    store_image: Callable[[bytes], str] | None = None

    def __call__(self, env: AnyEnv, job: Job) -> Trace:
        about_env, images = self._about_env, {}
        if job.noise:
            layers = layers_for(env, job.noise)
            about_env = replace(self.recipe, wrappers=[*self.recipe.wrappers, *layers]).to_json()
            env = replace(self.recipe, wrappers=[*layers]).wrap(env)

        def carry(png: bytes) -> str:
            images[name := image_name(png)] = png
            return name

        recorder = Recorder(about_env, self.about_agent, self.store_image or carry)
        trace = recorder.play(env, self.agent, job.task_id, job.seed, job.repeat)
        trace._images = images
        return trace

    @functools.cached_property
    def _about_env(self) -> dict[str, object]:
        return self.recipe.to_json()

    def pool(self, backend: str, concurrency: int) -> Pool:
        if backend == "threads":
            return ThreadPool(self.recipe.make, self)
        from orchard_gym.rollouts.on_ray.episodes import RayPool

        return RayPool(self, concurrency)
