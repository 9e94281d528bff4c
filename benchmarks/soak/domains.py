"""What is played in each domain, and what is killed there."""

import math
import random
from dataclasses import dataclass

import gymnasium as gym

import orchard_gym as og


@dataclass(frozen=True)
class Part:
    share: float  # of the episodes
    concurrency: int
    tasks: int | None = None


@dataclass(frozen=True)
class Domain:
    env: str
    episodes: int
    tasksets: dict[str, Part]
    noise_rate: float = 0.5
    victims: tuple[str, ...] = ()
    kill_rate: float = 0.0  # for each episode
    seconds: float = 0.0  # about as long as an episode takes; a timed kill comes within it
    group: int = 1  # episodes of one task in a row, as a trainer asks for them
    minutes: float = math.inf  # after which no more episodes start

    @property
    def taskset(self):
        return next(iter(self.tasksets))

    def shuffled_ids(self, taskset, seed):
        with gym.make(self.env, taskset=taskset) as env:
            tasks = og.get_tasks(env)
            solvable = (task.id for task in tasks if "no-solution" not in task.tags)
            ids = list(solvable if taskset == "miniwob" else tasks.ids)
        random.Random(seed).shuffle(ids)
        return ids[: self.tasksets[taskset].tasks]


DOMAINS = {
    "claw": Domain("Orchard/Claw-v0", 100_000, {"mobile": Part(1, 8)}, noise_rate=0.2, group=8),
    "gui": Domain(
        "Orchard/GUI-v0",
        2000,
        # Each office task may add a universe to a cache, which this run is too short to fill.
        {"miniwob": Part(0.925, 4), "starter": Part(0.06, 1), "office": Part(0.015, 1, tasks=4)},
        victims=("page", "pages", "browser", "browser's helper"),
        kill_rate=0.06,
        seconds=0.5,
    ),
    "swe": Domain(
        "Orchard/SWE-v0",
        2000,
        {"starter": Part(1, 3)},
        victims=("sandbox", "sandbox's shell"),
        kill_rate=0.25,
        seconds=0.6,
    ),
}
