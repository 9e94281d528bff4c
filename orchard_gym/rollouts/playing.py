"""What a worker needs to turn jobs into traces, here or on another machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from orchard_gym.agents.protocol import Agent
from orchard_gym.core.seam import AnyEnv
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import Recorder
from orchard_gym.rollouts.workers import Pool, ThreadPool
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import Trace
from orchard_gym.wrappers.presets import Layer


class Job(NamedTuple):
    task_id: str
    seed: int
    repeat: int
    noise: Sequence[Layer] = ()


@dataclass(frozen=True)
class Player:
    """`recipe` describes what `make_env` makes. Without `store_image`, a trace carries its images."""

    make_env: Callable[[], AnyEnv]
    recipe: EnvRecipe
    agent: Agent
    about_agent: dict[str, object]
    store_image: Callable[[bytes], str] | None = None
    contains_errors: bool = False

    def __call__(self, env: AnyEnv, job: Job) -> Trace:
        images = {}

        def carry(png: bytes) -> str:
            images[name := image_name(png)] = png
            return name

        recorder = Recorder(
            self.about_env(job), self.about_agent, self.store_image or carry, self.contains_errors
        )
        noisy = replace(self.recipe, wrappers=[*job.noise]).wrap(env) if job.noise else env
        trace = recorder.play(noisy, self.agent, job.task_id, job.seed, job.repeat)
        trace._images = images
        return trace

    def about_env(self, job: Job) -> dict[str, object]:
        return replace(self.recipe, wrappers=[*self.recipe.wrappers, *job.noise]).to_json()

    def pool(self, backend: str, concurrency: int) -> Pool:
        if backend == "threads":
            return ThreadPool(self.make_env, self)
        from orchard_gym.rollouts.on_ray.episodes import RayPool

        return RayPool(self, concurrency)
