"""Arguments that several commands share."""

import json
from typing import Annotated, Any

import typer

from orchard_gym.cli.output import keep_stdout_for_json
from orchard_gym.core.errors import InputError

Env = Annotated[str, typer.Argument(help="An env id, swe, gui, claw, or module:Class.", metavar="ENV")]
Taskset = Annotated[str | None, typer.Option(help="A built-in name, a path, or hf:NAME.")]
Split = Annotated[str | None, typer.Option(help="train, dev, test or all.")]
Runtime = Annotated[
    str | None,
    typer.Option(help="auto, local, docker, apptainer, kubernetes, a service's URL or module:Class."),
]
Limit = Annotated[int | None, typer.Option(help="Use only the first tasks.")]
Seed = Annotated[int, typer.Option(help="Fixes every episode's own seed.")]
Noise = Annotated[list[str] | None, typer.Option(metavar="NAME[:RATE[:LEVEL]]", help="As for eval.")]
Concurrency = Annotated[int, typer.Option(help="Episodes at a time.")]
EnvArgs = Annotated[
    list[str] | None, typer.Option("--env-arg", metavar="K=V", help="For the env; V may be JSON.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.", callback=keep_stdout_for_json)]
JsonLines = Annotated[
    bool,
    typer.Option("--jsonl", help="Print a JSON object a line, for a trainer.", callback=keep_stdout_for_json),
]


def key_values(pairs: list[str] | None) -> dict[str, Any]:
    parsed = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise InputError(f"Expected K=V, not {pair!r}.")
        try:
            parsed[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except (ValueError, RecursionError):
            parsed[name] = text
    return parsed


def env_kwargs(pairs: list[str] | None, **flags: str | None) -> dict[str, Any]:
    return key_values(pairs) | {name: value for name, value in flags.items() if value is not None}
