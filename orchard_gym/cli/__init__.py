"""The `orchard-gym` command."""

import os
import sys

import typer

from orchard_gym.cli import doctor, runs, tasks
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.terminal import printable

app = typer.Typer(
    help="Train and judge language-model agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("eval")(runs.evaluate)
app.command("audit")(runs.audit)
app.command("replay")(runs.replay)
app.add_typer(tasks.app, name="tasks")
app.command("doctor")(doctor.doctor)


def main() -> None:
    sys.path.append(os.getcwd())  # for module:Class; last, so that it cannot shadow a library
    try:
        app(prog_name="orchard-gym")
    except (InputError, Fault, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
