"""`play`: be the agent, in a terminal."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import ForkError, InputError
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import has_ended
from orchard_gym.traces.folder import read_traces
from orchard_gym.traces.format import Trace


def play(
    env: Annotated[
        str | None, typer.Argument(help="An env id, swe, gui, claw, or module:Class.", metavar="ENV")
    ] = None,
    task_id: Annotated[str | None, typer.Option(help="From `tasks list`; else the seed picks one.")] = None,
    taskset: options.Taskset = None,
    split: options.Split = None,
    runtime: options.Runtime = None,
    seed: options.Seed = 0,
    noise: options.Noise = None,
    env_arg: options.EnvArgs = None,
    fork: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Carry on an episode of this run. This imports its env."),
    ] = None,
    repeat: Annotated[int, typer.Option(help="With --fork: which try at the task.")] = 0,
    step: Annotated[int, typer.Option(help="With --fork: how many of its steps to keep.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Add the episode's trace here.")] = None,
) -> None:
    """Play a task yourself, from its start or from a step of a recorded episode."""
    from orchard_gym.viewer.game import Game, check_folder, recipe_to_play
    from orchard_gym.viewer.terminal import Terminal

    kwargs = options.env_kwargs(env_arg, taskset=taskset, split=split, runtime=runtime)
    if fork and (kwargs or noise or seed):
        raise InputError("A fork has its episode's own env and seed, so it takes no options for them.")
    if not fork and (step or repeat):
        raise InputError("--step and --repeat need --fork.")
    if out:
        check_folder(out)
    if fork:
        recorded = _find(fork, task_id, repeat)
        recipe = EnvRecipe.from_json(recorded.env)
        if env and (named := EnvRecipe.of(env, {}, default_split="test").entry) != recipe.entry:
            raise InputError(f"That episode is of {recorded.env['id']}, not of {named}.")
        try:
            game = Game.fork(recipe, recorded, step)
        except ForkError as error:
            raise InputError(str(error)) from None
    elif env:
        game = Game.new(recipe_to_play(env, kwargs, noise or ()), task_id, seed)
    else:
        raise InputError("Name an env, such as swe, gui or claw, or a run to --fork.")
    with contextlib.closing(Terminal(game)) as terminal:
        terminal.play()
    trace = terminal.game.trace
    if out and has_ended(trace):
        output.say(f"Saved in {out} as repeat {terminal.game.save(out)}.")
    raise typer.Exit(bool(trace.fault))


def _find(folder: Path, task_id: str | None, repeat: int) -> Trace:
    others = []
    for trace in read_traces(folder):
        if (trace.task_id, trace.repeat) == (task_id, repeat):
            return trace
        others.append(trace.task_id)
    known = ", ".join(list(dict.fromkeys(others))[:5]) or "none"
    problem = f"{folder} has no repeat {repeat} of {task_id}." if task_id else "--fork needs --task-id."
    raise InputError(f"{problem} Some of its tasks: {known}.")
