"""`eval`, `audit` and `replay`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import InputError
from orchard_gym.rollouts import auditing, evaluation, replaying
from orchard_gym.traces.folder import read_traces


def _only_for_the_env(kwargs: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    if taken := sorted(kwargs.keys() & inspect.signature(function).parameters.keys()):
        raise InputError(f"{taken[0]} is not an --env-arg. Use --{taken[0].replace('_', '-')}.")
    return kwargs


def _roles(pairs: list[str], base_url: str | None) -> dict[str, Any]:
    """A model is on `--base-url` unless its settings name another."""
    policies = options.key_values(pairs)
    for role, policy in policies.items():
        if isinstance(policy, str) and policy.startswith("model:"):
            policy = {"model": policy.removeprefix("model:")}
        policies[role] = {"base_url": base_url} | policy if isinstance(policy, dict) else policy
    return policies


def evaluate(
    env: options.Env,
    agent: Annotated[str, typer.Option(help="oracle, noop, random, react, cmd:COMMAND or module:callable.")],
    taskset: options.Taskset = None,
    split: options.Split = None,
    limit: options.Limit = None,
    repeats: Annotated[int, typer.Option(help="Episodes for each task.")] = 1,
    seed: options.Seed = 0,
    concurrency: options.Concurrency = 1,
    backend: Annotated[
        str | None, typer.Option(help="threads, or ray for the cluster that RAY_ADDRESS names.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run every Nth task, from task I (0 to N-1).")
    ] = None,
    runtime: options.Runtime = None,
    model: Annotated[str | None, typer.Option(help="For react, or behind a cmd: agent's proxy.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Its server; OPENAI_BASE_URL by default.")] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:RATE[:LEVEL]]",
            help="Also run with noise, and compare: light, heavy, gaia2, or a kind such as failure.",
        ),
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=POLICY",
            help="In a team: rules, another agent, model:NAME, or a model's settings as JSON.",
        ),
    ] = None,
    env_arg: options.EnvArgs = None,
    model_arg: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="For the model; V may be JSON.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep traces here. The same command resumes.")
    ] = None,
    retry_faults: Annotated[bool, typer.Option("--retry-faults", help="Run faulted episodes again.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run an agent over a taskset's test split, and report how it did."""
    kwargs = options.env_kwargs(env_arg, taskset=taskset, split=split, runtime=runtime)
    for name, value in {"noise": noise, "backend": backend}.items():
        if value and name in kwargs:
            raise InputError(f"--{name} cannot go with an env's own argument of that name.")
    summary = evaluation.evaluate(
        env,
        agent,
        noise=evaluation.NoiseFlags(noise) if noise else kwargs.pop("noise", None),
        out=out,
        limit=limit,
        repeats=repeats,
        seed=seed,
        concurrency=concurrency,
        backend=evaluation.BackendFlag(backend) if backend else kwargs.pop("backend", evaluation.THREADS),
        shard=shard,
        retry_faults=retry_faults,
        roles=_roles(role, base_url) if role else kwargs.pop("roles", None),
        model=model,
        base_url=base_url if agent == "react" or not role else None,
        model_args=options.key_values(model_arg),
        **_only_for_the_env(kwargs, evaluation.evaluate),
    )
    (output.print_json if as_json else output.print_summary)(summary)
    raise typer.Exit(0 < summary["faults"] == summary["episodes"])


def audit(
    env: options.Env,
    taskset: options.Taskset = None,
    split: options.Split = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    concurrency: options.Concurrency = 1,
    runtime: options.Runtime = None,
    env_arg: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Check that a taskset's rewards can be trusted, and that its episodes repeat and fork."""
    kwargs = options.env_kwargs(env_arg, taskset=taskset, split=split, runtime=runtime)
    report = auditing.audit(
        env, limit=limit, seed=seed, concurrency=concurrency, **_only_for_the_env(kwargs, auditing.audit)
    )
    if as_json:
        output.print_json(report)
    else:
        failed = [failure["check"] for failure in report["failures"]]
        output.print_table(
            ["Check", "Ran", "Failed"], [(c, n, failed.count(c)) for c, n in report["checks"].items()]
        )
        print()
        for failure in report["failures"]:
            output.say(f"{failure['task_id']} ({failure['check']}): {failure['detail']}")
        if report["without_solution"]:
            output.say(f"No reference solution: {', '.join(report['without_solution'])}")
        if not report["repeated_in_new_process"]:
            output.say("A new process could not make the env, so episodes were repeated in this one.")
        bad = len({failure["task_id"] for failure in report["failures"]})
        output.say(f"{report['tasks'] - bad} of {report['tasks']} tasks pass.")
    raise typer.Exit(not report["passed"])


def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a file of episodes.")],
    concurrency: options.Concurrency = 1,
    as_json: options.Json = False,
) -> None:
    """Run recorded actions again and compare. This imports the env that the trace names."""
    report = replaying.replay_traces(read_traces(folder), concurrency)
    if not report["episodes"]:
        raise InputError(f"{folder} holds no finished episode.")
    if as_json:
        output.print_json(report)
    else:
        for result in report["details"]:
            if result["result"] != "same_outcome":
                output.say(f"{result['task_id']} (repeat {result['repeat']}): {result['detail']}")
        output.say(
            f"{report['episodes']} episodes: {report['same']} the same, {report['same_outcome']} with the "
            f"same outcome but other output, {report['different']} different, {report['fault']} with a "
            f"fault now, {report['skipped']} skipped for a fault, a live world, a wall-clock limit or "
            "a harness in the workspace."
        )
    raise typer.Exit(not report["passed"])
