"""`merge`: the shards of an evaluation as one run."""

from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.rollouts import merging


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Every shard's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the whole run.")],
    as_json: options.Json = False,
) -> None:
    """Join the folders of `eval --shard` into one run, with one summary."""
    summary = merging.merge(folders, out)
    (output.print_json if as_json else output.print_summary)(summary)
    raise typer.Exit(0 < summary["faults"] == summary["episodes"])
