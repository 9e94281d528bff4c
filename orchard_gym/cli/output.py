"""Print results for people. Every cell is plain text, whatever a task or an agent put in it."""

import functools
import itertools
import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchard_gym.core.terminal import printable


def say(text: str) -> None:
    print(printable(text))


@functools.cache
def claim_stdout() -> TextIO:
    """From now on, what an env, an agent or a child process prints goes to stderr."""
    sys.stdout.flush()
    stream = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return stream


def keep_stdout_for_json(wanted: bool) -> bool:
    if wanted:
        claim_stdout()
    return wanted


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content), file=claim_stdout(), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A long table comes in parts, so that the first rows need not wait for the last."""
    console = Console()
    console.width = console.width if console.is_terminal else 160
    rows = iter(rows)
    while part := list(itertools.islice(rows, 200)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for header in headers:
            table.add_column(header, overflow="fold")
        for row in part:
            table.add_row(*(Text(printable(str(cell))) for cell in row))
        console.print(table)


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def _interval(ends: list[float] | None) -> str:
    return " to ".join(map(_percent, ends or [None]))  # type: ignore[list-item]


def _by_tag(summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    return [("all", summary), *summary["by_tag"].items()]


def print_summary(summary: dict[str, Any]) -> None:
    if "noise" in summary:
        return _print_comparison(summary, summary["noise"])

    def row(name: str, rates: dict[str, Any]) -> list[object]:
        interval = _interval(rates["confidence_interval"])
        success, with_faults = _percent(rates["success_rate"]), _percent(rates["success_rate_with_faults"])
        return [name, rates["episodes"], rates["faults"], success, interval, with_faults]

    headers = ["Tag", "Episodes", "Faults", "Success", "95% interval", "Faults as failures"]
    print_table(headers, [row(*entry) for entry in _by_tag(summary)])
    print()
    return _print_totals(summary)


def _print_comparison(noisy: dict[str, Any], noise: dict[str, Any]) -> None:
    rows = []
    for (name, first), (_, second) in zip(_by_tag(noise["clean"]), _by_tag(noisy), strict=True):
        rates = first["success_rate"], second["success_rate"]
        gap = None if None in rates else rates[0] - rates[1]
        faults = f"{first['faults']}, {second['faults']}"
        rows.append([name, second["episodes"], faults, *map(_percent, (*rates, gap))])
    print_table(["Tag", "Episodes each", "Faults", "Clean", "Noisy", "Gap"], rows)
    print()
    say(f"Gap {_percent(noise['gap'])}, 95% interval {_interval(noise['gap_interval'])}")
    injected = ", ".join(f"{count:,} {kind}" for kind, count in noise["injections"].items())
    say(f"Injected: {injected or 'nothing'}")
    _print_totals(noise["clean"], "Clean: ")
    _print_totals(noisy, "Noisy: ")


def _print_totals(summary: dict[str, Any], label: str = "") -> None:
    if len(summary["pass_at_k"]) > 1:
        for sign, name in (("@", "pass_at_k"), ("^", "pass_hat_k")):
            say(label + ", ".join(f"pass{sign}{k} {_percent(rate)}" for k, rate in summary[name].items()))
    facts = [f"{summary['seconds']:.1f} s in episodes"]
    if summary["mean_steps"] is not None:
        facts.insert(0, f"{summary['mean_steps']:.1f} steps on average")
    if summary["prompt_tokens"]:
        facts.append(f"{summary['prompt_tokens']:,} tokens in and {summary['completion_tokens']:,} out")
    if summary["cost"] is not None:
        facts.append(f"cost {summary['cost']:.4f}")
    say(label + ", ".join(facts))
    for role, used in summary.get("by_role", {}).items():
        tokens = f", {used['prompt_tokens']:,} tokens in and {used['completion_tokens']:,} out"
        say(f"{label}Role {role}: {used['steps']:,} steps{tokens * bool(used['prompt_tokens'])}")
    for code, faults in summary["by_fault"].items():
        say(f"{label}Fault {code}, {faults['episodes']} times: {faults['example']}")
