"""An env's tasks, and how a rollout of one starts and is scored."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import verifiers.v1 as vf
from verifiers.v1.utils.loaders import harness_class

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import get_tasks
from orchard_gym.rollouts.env_recipe import EnvRecipe, maker_for
from orchard_gym.rollouts.episodes import episode_seed
from orchard_gym.training.verifiers.harness import OrchardHarness
from orchard_gym.training.verifiers.play import Play, PlayState
from orchard_gym.wrappers.presets import layers_for


class OrchardConfig(vf.TasksetConfig):
    env: str = "claw"
    """`swe`, `gui`, `claw`, a registered id or `module:Class`."""
    args: dict[str, Any] = {}  # noqa: RUF012
    """The env's own arguments, such as `taskset`, `runtime` or `max_steps`."""
    split: Literal["train", "dev", "test", "all"] | None = None
    """The env's default, `train`, unless given."""
    noise: str | list[str] | None = None
    """Presets or kinds of noise, as for `orchard-gym eval --noise`."""
    seed: int = 0
    """With a task's id, it fixes the episode's seed, which a group's rollouts share."""


class OrchardData(vf.TaskData):
    """All that a worker needs, since it gets no taskset."""

    version: Literal[1] = 1
    env: dict[str, Any]
    seed: int


class OrchardTask(vf.Task[OrchardData, PlayState]):
    async def setup(self, trace: Any, runtime: Any) -> None:
        harness = trace.agent.config.harness
        if harness is None or not issubclass(harness_class(harness.id), OrchardHarness):
            raise InputError("Only their own harness can play these tasks. Leave the harness's id unset.")
        play = trace.state._play = await Play.of(self.data.env)  # the harness's `cleanup` closes it
        await play.reset(self.data.id, self.data.seed)
        if play.ending:
            _record(trace, play.ending)

    async def finalize(self, trace: Any, runtime: Any) -> None:
        """However the policy stopped, the work is scored as it stands."""
        if trace.is_timeout and not trace.num_turns:
            raise Fault("The time ran out before the model's first reply.")
        _record(trace, await trace.state._play.finish())

    @vf.reward
    async def env_reward(self, trace: Any) -> float:
        # To verifiers, a stage that ran out of time is no error, and a missing reward is 0.
        if "reward" not in trace.info.get("orchard", ()):
            raise Fault("The env gave no verdict in time.")
        return float(trace.info["orchard"]["reward"])

    @vf.metric
    async def verdict(self, trace: Any) -> dict[str, float]:
        ending = trace.info.get("orchard", {})
        return {key: float(ending[key]) for key in ("is_success", "progress") if key in ending}


def _record(trace: Any, ending: dict[str, Any]) -> None:
    trace.info["orchard"] = ending
    if "fault" in ending:
        raise Fault(f"{ending['fault']}: {ending['reason']}", code=ending["fault"])


class OrchardTaskset(vf.Taskset[OrchardTask, OrchardConfig]):
    def load(self) -> Iterator[OrchardTask]:
        config = self.config
        recipe = maker_for(
            config.env, (), config.args | ({"split": config.split} if config.split else {})
        ).recipe
        with contextlib.closing(recipe.make()) as env:
            task_ids = get_tasks(env).ids
            if config.noise:
                recipe = replace(recipe, wrappers=[*layers_for(env, config.noise)])
        stored = recipe.to_json()
        EnvRecipe.from_json(stored)  # refuses a key among the arguments now, and not in every rollout
        for task_id in task_ids:
            # No prompt: it would build every task, and the model gets the env's first observation.
            seed = episode_seed(config.seed, task_id, 0)
            yield OrchardTask(
                OrchardData(id=task_id, name=task_id, prompt="", env=stored, seed=seed), config.task
            )
