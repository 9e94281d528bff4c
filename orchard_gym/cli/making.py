"""`tasks make`."""

from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import InputError


def make(
    env: Annotated[str, typer.Argument(metavar="ENV", help="swe.")],
    repo: Annotated[
        str, typer.Argument(metavar="REPO", help="A Python repository: a folder, git URL or owner/name.")
    ],
    method: Annotated[str, typer.Option(help="history for its own commits, or inject for new bugs.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="SWE-bench rows, as .jsonl. The same command resumes.")
    ],
    limit: Annotated[int, typer.Option(min=1, help="Stop at this many tasks.")] = 100,
    install: Annotated[
        list[str] | None,
        typer.Option(help="A pip argument for what the tests need. By default it is worked out."),
    ] = None,
    tests: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Use only the tests here.")] = None,
    python: Annotated[str | None, typer.Option(help="The version to run them on, such as 3.12.")] = None,
    repeats: Annotated[int, typer.Option(min=2, help="Runs of each test, to find flaky ones.")] = 3,
    seed: Annotated[int, typer.Option(help="Fixes which bugs are tried.")] = 0,
    concurrency: Annotated[int, typer.Option(min=1, help="Sandboxes that try candidates.")] = 2,
    runtime: options.Runtime = None,
    model: Annotated[str | None, typer.Option(help="Words the statements of injected bugs.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Its server; OPENAI_BASE_URL by default.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make validated SWE tasks from a repository. Its code runs only in sandboxes."""
    from orchard_gym.envs.swe.making.command import make_tasks

    if env not in ("swe", "Orchard/SWE-v0"):
        raise InputError(
            f"Only swe tasks are made from a repository, not {env}. `view` has an editor for Claw's."
        )
    if base_url and not model:
        raise InputError("--base-url needs --model.")
    summary = make_tasks(
        repo,
        method,
        out,
        limit=limit,
        concurrency=concurrency,
        runtime=runtime or "auto",
        model={"model": model, **({"base_url": base_url} if base_url else {})} if model else None,
        install=install or None,
        tests=tests or [],
        python=python,
        repeats=repeats,
        seed=seed,
    )
    if as_json:
        output.print_json(summary)
    else:
        output.print_table(
            ["Candidates", "Rejected because"], [(n, why) for why, n in summary["rejected"].items()]
        )
        if left_out := summary["tests_left_out"]:
            output.say(f"Tests left out: {', '.join(f'{count} {why}' for why, count in left_out.items())}.")
        if model:
            output.say(f"The model's statement was kept for {summary['model_written']} tasks.")
        found = f"{summary['tasks']} of {summary['candidates']} candidates became tasks"
        output.say(
            f"{found} in {summary['seconds']:.0f} s." + f" They are in {out}." * bool(summary["tasks"])
        )
    raise typer.Exit(not summary["tasks"])
