"""`serve`: sandboxes over HTTP."""

from typing import Annotated

import typer

from orchard_gym.core.loading import import_extra
from orchard_gym.core.platforms import refuse_windows


def serve(
    runtime: Annotated[
        str, typer.Option(help="auto, local, docker, apptainer, kubernetes or module:Class.")
    ] = "auto",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    idle_seconds: Annotated[
        int, typer.Option(min=1, max=2**31, help="A sandbox is deleted after so long without use.")
    ] = 1800,
    max_sandboxes: Annotated[int, typer.Option(min=1, help="Requests for more get 503.")] = 2000,
) -> None:
    """Offer sandboxes over the REST API of Orchard Env.

    Clients need a key from ORCHARD_API_KEY, where commas part several. Without any, one is made and printed.
    """
    refuse_windows("The sandbox service", "sandbox_unavailable")
    server = import_extra("orchard_gym.sandboxes.service.server", "serve", "The sandbox service")
    server.serve(
        runtime,
        host,
        port,
        idle_seconds=idle_seconds,
        max_sandboxes=max_sandboxes,
        say=lambda line: print(line, flush=True),
    )
