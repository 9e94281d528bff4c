"""`tasks list`, `tasks show`, `tasks fetch` and `tasks make`."""

import contextlib
from typing import Annotated, Any

import typer

from orchard_gym.cli import making, options, output
from orchard_gym.core import progress
from orchard_gym.core.errors import Fault
from orchard_gym.core.functions import base_of
from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.storage import cache_root
from orchard_gym.core.tasks import Task
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.evaluation import select_tasks
from orchard_gym.rollouts.workers import run_jobs

app = typer.Typer(
    help="Browse tasks, download them ahead, or make new ones.", no_args_is_help=True, rich_markup_mode=None
)


def _recipe(env: str, env_arg: list[str] | None, **flags: str | None) -> EnvRecipe:
    return EnvRecipe.of(env, options.env_kwargs(env_arg, **flags), default_split="all")


def _row(task: Task) -> dict[str, Any]:
    """What a policy may see: neither the data nor the solution."""
    return {"id": task.id, "prompt": task.prompt, "tags": list(task.tags), "split": task.split}


@app.command("list")
def list_tasks(
    env: options.Env,
    taskset: options.Taskset = None,
    split: options.Split = None,
    limit: options.Limit = None,
    env_arg: options.EnvArgs = None,
    jsonl: options.JsonLines = False,
    as_json: options.Json = False,
) -> None:
    """List a taskset's tasks."""
    tasks = select_tasks(_recipe(env, env_arg, taskset=taskset, split=split), limit)
    if jsonl:
        for task in tasks:
            output.print_json(_row(task))
    elif as_json:
        output.print_json({"taskset": tasks.taskset.name, "tasks": [_row(task) for task in tasks]})
    else:
        rows = (
            (t.id, t.split or "", ", ".join(t.tags), t.prompt.strip().partition("\n")[0][:70]) for t in tasks
        )
        output.print_table(["Id", "Split", "Tags", "Prompt"], rows)


@app.command("show")
def show(
    env: options.Env,
    task_id: Annotated[str, typer.Argument(metavar="ID")],
    taskset: options.Taskset = None,
    env_arg: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Print one task's prompt."""
    task = select_tasks(_recipe(env, env_arg, taskset=taskset), None).taskset.get(task_id)
    if as_json:
        output.print_json(_row(task) | {"digest": task.digest})
    else:
        output.say(f"{task.id} ({', '.join(filter(None, [task.split, *task.tags]))})\n\n{task.prompt}")


@app.command("fetch")
def fetch(
    env: options.Env,
    taskset: options.Taskset = None,
    split: options.Split = None,
    limit: options.Limit = None,
    concurrency: options.Concurrency = 1,
    runtime: options.Runtime = None,
    env_arg: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Download and set up tasks now, so that they run with ORCHARD_OFFLINE=1."""
    recipe = _recipe(env, env_arg, taskset=taskset, split=split, runtime=runtime)
    tasks = select_tasks(recipe, limit)

    def fetch_one(env: AnyEnv, task: Task) -> dict[str, str]:
        try:
            base_of(env)._fetch(task)
        except Fault as fault:
            return {task.id: str(fault)}
        return {}

    failures: dict[str, str] = {}
    with (
        progress.activity(f"Fetching {len(tasks)} tasks", total=len(tasks)) as bar,
        contextlib.closing(run_jobs(recipe.make, fetch_one, tasks, concurrency)) as results,
    ):
        for result in results:
            failures |= result
            bar.update(advance=1)
    if as_json:
        output.print_json({"tasks": len(tasks), "failures": failures, "cache": str(cache_root())})
    else:
        for task_id, reason in sorted(failures.items()):
            output.say(f"{task_id}: {reason}")
        output.say(f"{len(tasks) - len(failures)} of {len(tasks)} tasks are ready in {cache_root()}.")
    raise typer.Exit(bool(failures))


app.command("make")(making.make)
