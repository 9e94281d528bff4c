"""`mcp`: one episode as an MCP server."""

import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import InputError
from orchard_gym.core.loading import import_extra
from orchard_gym.core.platforms import ending_signals
from orchard_gym.core.terminal import printable
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import describe_agent
from orchard_gym.rollouts.serving import serve_episode


def mcp(
    env: options.Env,
    task_id: Annotated[str, typer.Option(help="From `tasks list`.")],
    taskset: options.Taskset = None,
    runtime: options.Runtime = None,
    seed: options.Seed = 0,
    noise: options.Noise = None,
    env_arg: options.EnvArgs = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Add the episode's trace here.")] = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve on loopback, with the proxy, not on stdio.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --http; a free one by default.")] = 0,
    model: Annotated[str | None, typer.Option(help="With --http: the model behind the proxy.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Its server; OPENAI_BASE_URL by default.")] = None,
    model_arg: Annotated[list[str] | None, typer.Option(metavar="K=V", help="For the proxy.")] = None,
) -> None:
    """Serve one episode's tools over MCP. When a stdio client leaves, or at Ctrl-C, the work is scored."""
    served = import_extra("orchard_gym.agents.outside.served", "serve", "The MCP server")
    from orchard_gym.agents.outside.options import ProxyOptions

    stdout, model_args = output.claim_stdout(), options.key_values(model_arg)

    def announce(variables: dict[str, str]) -> None:
        print(
            "export",
            *(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
            file=stdout,
            flush=True,
        )

    if http:
        proxy = ProxyOptions.read(model_args)
        client = served.OverHttp(port, proxy.upstream(model, base_url), proxy.max_requests, announce)
    elif port or model or base_url or model_args:
        raise InputError("--port, --model, --base-url and --model-arg need --http.")
    else:
        client = served.OverStdio(stdout)

    def leave(number: int, frame: object) -> None:
        # A second Ctrl-C does not wait for the verdict.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client.has_left.set()

    for number in ending_signals():
        signal.signal(number, leave)
    recipe = EnvRecipe.of(
        env, options.env_kwargs(env_arg, taskset=taskset, runtime=runtime), default_split="test"
    )
    about = describe_agent("mcp", model, model_args)
    trace = serve_episode(recipe, client, about, task_id, seed=seed, noise=noise, out=out)
    outcome = f"fault {trace.fault}" if trace.fault else f"reward {trace.reward:g}"
    print(printable(f"{trace.task_id}: {outcome}. {trace.reason or ''}".strip()), file=sys.stderr, flush=True)
    if not http:
        client.linger()
        os._exit(bool(trace.fault))  # a thread may still be reading stdin
    raise typer.Exit(bool(trace.fault))
