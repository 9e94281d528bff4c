"""From the command's arguments to a finished run."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.tasks import SPLITS, Taskset
from orchard_gym.optimizer import checking, harness, report
from orchard_gym.optimizer.episodes import Episodes, Model
from orchard_gym.optimizer.folder import Folder
from orchard_gym.optimizer.outages import Outages
from orchard_gym.optimizer.proposer import Proposer
from orchard_gym.optimizer.search import Plan, Search
from orchard_gym.optimizer.splits import Splits
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.workers import check_count
from orchard_gym.sandboxes.runtimes import check_runtime
from orchard_gym.wrappers.presets import layers_for


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """Named as the command's flags are."""

    episodes: int
    rounds: int
    capability_rounds: int | None
    batch_size: int
    repeats: int
    train_limit: int | None
    dev_limit: int
    test_limit: int
    concurrency: int

    def plan(self, taskset: Taskset, seed: int) -> Plan:
        for name, value in vars(self).items():
            if value is not None and name != "capability_rounds":
                check_count(f"--{name.replace('_', '-')}", value)
        splits = Splits.of(taskset, train=self.train_limit, dev=self.dev_limit, test=self.test_limit)
        capability_rounds = self.capability_rounds
        if capability_rounds is None:
            capability_rounds = min(splits.rounds_in_an_epoch(self.batch_size), (self.rounds + 1) // 2)
        if not 0 <= capability_rounds <= self.rounds:
            raise InputError(f"--capability-rounds must be from 0 to --rounds, not {capability_rounds}.")
        plan = Plan(
            splits=splits,
            episodes=self.episodes,
            rounds=self.rounds,
            capability_rounds=capability_rounds,
            batch_size=self.batch_size,
            repeats=self.repeats,
            seed=seed,
        )
        if (least := plan.dev_cost + plan.round_cost + plan.test_cost) > self.episodes:
            raise InputError(
                f"One round, with dev and test, may take {least} episodes, but --episodes is "
                f"{self.episodes}. Raise it, or lower --dev-limit and --test-limit."
            )
        return plan


def optimize(
    env: str,
    env_kwargs: dict[str, Any],
    *,
    start: Path,
    out: Path,
    model: Model,
    proposer: Proposer,
    sizes: Sizes,
    noise: list[str],
    runtime: str | None,
    seed: int,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    files = harness.read_folder(start)
    if taken := sorted(model.args.keys() & {"where", "files"}):
        raise InputError(f"optimize sets `{taken[0]}` itself; leave out that model argument.")
    if runtime:
        model = replace(model, args={"runtime": runtime} | model.args)
    check_loads = functools.partial(
        checking.check_loads,
        runtime=check_runtime(model.args.get("runtime", "auto")),
        installs=bool(model.args.get("install")),
    )
    model.in_harness(start)  # refuses a bad argument before anything is written
    recipe, taskset = _prepare_env(env, env_kwargs, noise, runtime, start, out)
    plan = sizes.plan(taskset, seed)
    # What fixes the results. Connections and the concurrency may change between attempts.
    settings = {
        "env": recipe.to_json(),
        "taskset": taskset.name,
        **{split: storage.digest_of(*getattr(plan.splits, split)) for split in SPLITS},
        "harness": harness.digest_of(files),
        "agent": model.describe(),
        "proposer": proposer.about,
        **{name: value for name, value in vars(plan).items() if name != "splits"},
    }
    with contextlib.closing(Folder(out, settings)) as folder:
        episodes = Episodes(
            folder,
            recipe,
            taskset,
            model,
            Outages(model, recipe.kwargs),
            budget=plan.episodes,
            seed=seed,
            concurrency=sizes.concurrency,
        )
        search = Search(plan, folder, episodes, proposer, check_loads, tell)
        try:
            if not episodes.spent:
                _check_start(check_loads, files, start)
            search.run(files)
        except Fault as fault:
            raise Fault(f"{fault} Mend that, and the same command resumes.", code=fault.code) from None
        return report.finish(folder, search.dag, plan)


def _prepare_env(
    env: str, kwargs: dict[str, Any], noise: list[str], runtime: str | None, start: Path, out: Path
) -> tuple[EnvRecipe, Taskset]:
    if taken := sorted(kwargs.keys() & {"split", "task_id"}):
        raise InputError(f"optimize picks the tasks itself; leave out `{taken[0]}`.")
    recipe = EnvRecipe.of(env, kwargs, default_split="all")
    if recipe.is_team:
        raise InputError("optimize takes an env for one agent, not a team.")
    if runtime and recipe.has_argument("runtime"):
        recipe = replace(recipe, kwargs={"runtime": runtime} | recipe.kwargs)
    with contextlib.closing(recipe.make()) as made:
        base = base_of(made)
        secrets = {
            "--out": out,
            "the taskset": recipe.kwargs.get("taskset"),
            "the env": _source_of(type(base)),
        }
        for name, path in secrets.items():
            is_a_path = isinstance(path, Path) or (isinstance(path, str) and Path(path).is_absolute())
            if is_a_path and Path(str(path)).resolve().is_relative_to(start.resolve()):
                raise InputError(f"The harness {start} holds {name}, which candidates must not see.")
        layers = layers_for(made, noise) if noise else []
        return replace(recipe, wrappers=[*recipe.wrappers, *layers]), base._taskset


def _source_of(kind: type) -> Path | None:
    try:
        return Path(inspect.getfile(kind))
    except (TypeError, OSError):
        return None


def _check_start(check_loads: Callable[[harness.Files], None], files: harness.Files, start: Path) -> None:
    try:
        check_loads(files)
    except harness.Unfit as error:
        raise InputError(
            f"In the harness {start}, `import main` must work and start nothing. {error}"
        ) from None
