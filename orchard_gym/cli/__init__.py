"""The `orchard-gym` command."""

import io
import os
import sys

import typer

from orchard_gym.cli import doctor, export, mcp, merge, optimize, play, runs, serve, tasks, view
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
app.command("merge")(merge.merge)
app.command("audit")(runs.audit)
app.command("replay")(runs.replay)
app.command("view")(view.view)
app.command("play")(play.play)
app.add_typer(tasks.app, name="tasks")
app.command("mcp")(mcp.mcp)
app.command("export")(export.export)
app.command("optimize")(optimize.optimize)
app.command("serve")(serve.serve)
app.command("doctor")(doctor.doctor)


def main() -> None:
    sys.path.append(os.getcwd())  # for module:Class; last, so that it cannot shadow a library
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(int(app(prog_name="orchard-gym", standalone_mode=False) or 0))
    except (InputError, Fault, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        # A usage error. Its class is click's or Typer's private copy, depending on Typer's version.
        if not hasattr(error, "format_message"):
            raise
        message = error.format_message()
        print(message if message.startswith("Usage:") else f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
