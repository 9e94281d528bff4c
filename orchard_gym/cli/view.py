"""`view`: the web viewer."""

import contextlib
import signal
from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.core.platforms import ending_signals


def view(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or one that holds runs.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 7420,
) -> None:
    """See runs and episodes, play tasks, and write Claw scenarios, in a browser."""
    from orchard_gym.viewer.server import Server

    for number in ending_signals():  # so that sandboxes are closed
        signal.signal(number, signal.default_int_handler)
    with Server(folder, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Open {server.url}\nIts token lets anyone run commands as you. Ctrl-C stops it.", flush=True)
        server.serve_forever()
