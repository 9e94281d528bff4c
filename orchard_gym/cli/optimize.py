"""`optimize`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import InputError
from orchard_gym.core.terminal import printable
from orchard_gym.optimizer import harness as harnesses
from orchard_gym.optimizer import running
from orchard_gym.optimizer.dag import Score
from orchard_gym.optimizer.episodes import Model
from orchard_gym.optimizer.folder import BEST, REPORT
from orchard_gym.optimizer.proposer import Proposer


def _write_react(folder: Path | None) -> None:
    if folder is None:
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Choose a new folder for the harness.")
    for path, text in harnesses.read_folder(harnesses.REACT).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    _tell(f"The ReAct harness is in {folder}.")
    raise typer.Exit


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def optimize(
    env: options.Env,
    model: Annotated[str, typer.Option(help="The model that the harness drives.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Keep the run here. The same command resumes.")],
    harness: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The harness to start from; the ReAct one by default.")
    ] = None,
    write_harness: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write the ReAct harness here, and stop.",
            is_eager=True,
            callback=_write_react,
        ),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="The model's server; OPENAI_BASE_URL by default.")
    ] = None,
    model_arg: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="As for eval's cmd: agent; V may be JSON.")
    ] = None,
    proposer_model: Annotated[
        str | None, typer.Option(help="The model that writes patches; --model by default.")
    ] = None,
    proposer_base_url: Annotated[str | None, typer.Option(help="Its server; --base-url by default.")] = None,
    proposer_arg: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="For the proposer; V may be JSON.")
    ] = None,
    episodes: Annotated[int, typer.Option(help="The most episodes, those of dev and test included.")] = 1000,
    rounds: Annotated[int, typer.Option(help="The most rounds.")] = 20,
    capability_rounds: Annotated[
        int | None, typer.Option(help="The first rounds, which may change code; by default an epoch or half.")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Train tasks in a round.")] = 3,
    repeats: Annotated[int, typer.Option(help="Episodes for each task.")] = 1,
    train_limit: Annotated[int | None, typer.Option(help="Use only the first train tasks.")] = None,
    dev_limit: Annotated[int, typer.Option(help="Use only the first dev tasks.")] = 40,
    test_limit: Annotated[int, typer.Option(help="Use only the first test tasks.")] = 100,
    taskset: options.Taskset = None,
    env_arg: options.EnvArgs = None,
    noise: Annotated[
        list[str] | None, typer.Option(metavar="NAME[:RATE[:LEVEL]]", help="Play every episode with noise.")
    ] = None,
    runtime: options.Runtime = None,
    seed: options.Seed = 0,
    concurrency: options.Concurrency = 1,
    as_json: options.Json = False,
) -> None:
    """Improve a harness: a model patches it from its failed traces, and only gains are kept."""
    model_args, proposer_args = options.key_values(model_arg), options.key_values(proposer_arg)
    if proposer_base_url in (None, base_url) and "api_key_env" in model_args:  # never to another server
        proposer_args.setdefault("api_key_env", model_args["api_key_env"])
    summary = running.optimize(
        env,
        options.env_kwargs(env_arg, taskset=taskset),
        start=harness or harnesses.REACT,
        out=out,
        model=Model(model, base_url, model_args),
        proposer=Proposer(proposer_model or model, proposer_base_url or base_url, proposer_args),
        sizes=running.Sizes(
            episodes=episodes,
            rounds=rounds,
            capability_rounds=capability_rounds,
            batch_size=batch_size,
            repeats=repeats,
            train_limit=train_limit,
            dev_limit=dev_limit,
            test_limit=test_limit,
            concurrency=concurrency,
        ),
        noise=noise or [],
        runtime=runtime,
        seed=seed,
        tell=_tell,
    )
    if as_json:
        output.print_json(summary)
        return
    rows = [(name, summary[name]) for name in ("start", "best")]
    output.print_table(
        ["Harness", "Candidate", "dev", "test"],
        [(name, one["id"], Score(**one["dev"]), Score(**one["test"])) for name, one in rows],
    )
    print()
    output.say(
        "{rounds} rounds, {accepted} accepted, {rejected} rejected, {episodes} episodes.".format(**summary)
    )
    output.say(f"The best harness is in {out / BEST}, and the report is {out / REPORT}.")
