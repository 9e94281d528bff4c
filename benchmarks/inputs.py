"""Reading input at its usual size and at ten times that, beside `json.loads` on the same text.

Times are processor time, so other work on the machine hardly shows. Memory is the peak of Python's heap.
"""

import collections
import gc
import itertools
import json
import os
import platform
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from timing import Clock, medians

import orchard_gym as og
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.task_files import load_taskset
from orchard_gym.core.text_files import MAX_VALUE
from orchard_gym.envs.claw.mounts.settings import read_settings
from orchard_gym.envs.claw.scenario_files import load_scenarios
from orchard_gym.envs.claw.scenario_files.reading import MAX_EVENTS
from orchard_gym.envs.swe.swebench import swebench_task

WORDS = "the quick brown fox, as [1] says, jumps over the lazy dog\n"
Job = Callable[[], object]


class Case(NamedTuple):
    """`make` gives the input's JSON values; `form` writes them as the text that is read."""

    what: str
    usual: int
    make: Callable[[int], list[Any]]
    read: Callable[[Any], object]
    form: Callable[[list[str]], str] = "\n".join
    is_file: bool = True


def calls(count: int, lines: int = 2) -> list[Any]:
    return [{"name": "bash", "arguments": {"command": WORDS * lines}}] * count


def own_rows(count: int) -> list[Any]:
    row = {"prompt": WORDS * 4, "tags": ["easy"], "data": {"orders": {"a": "paid"}}, "solution": calls(2)}
    return [{"id": f"task/{number}", **row} for number in range(count)]


def swe_rows(count: int) -> list[Any]:
    tests = [f"tests/test_shop.py::test_{number}" for number in range(60)]
    row = {"repo": "shop/shop", "base_commit": "0" * 40, "problem_statement": WORDS * 40}
    row |= {"patch": WORDS * 30, "test_patch": WORDS * 30}
    row |= {"FAIL_TO_PASS": json.dumps(tests[:2]), "PASS_TO_PASS": json.dumps(tests[2:])}
    return [{"instance_id": f"shop__shop-{number}", **row} for number in range(count)]


def event(name: str, kind: str, tool: str, after: Iterable[str], **arguments: str) -> dict[str, Any]:
    app, function = tool.split("__")
    action = {"app": app, "function": function, "args": arguments}
    return {"event_id": name, "event_type": kind, "dependencies": list(after), "action": action}


def scenario(notes: int = 0, mails: int = 0) -> list[Any]:
    """Each mail waits for the one before it, and the answer for all of them."""
    note = {"title": "Foxes", "content": WORDS * 8, "folder": "Home"}
    state = {"notes": {f"n{number}": {"note_id": f"n{number}", **note} for number in range(notes)}}
    names = ["ask", *(f"mail{number}" for number in range(mails))]
    events = [event("ask", "USER", "AgentUserInterface__send_message_to_agent", [], content="Hello?")]
    for before, name in itertools.pairwise(names):
        events.append(event(name, "ENV", "Emails__send_email_to_user_only", [before], sender="a@example.com"))
    events.append(event("answer", "AGENT", "AgentUserInterface__send_message_to_user", names, content="Hi"))
    emails = {"name": "Emails", "class_name": "EmailClientV2", "app_state": {"user_email": "b@example.com"}}
    apps = [{"name": "Notes", "app_state": state}, emails]
    head = {"version": "are_simulation_v1", "metadata": {"definition": {"scenario_id": "mails"}}}
    return [head | {"orchard": {"version": 1}, "apps": apps, "events": events}]


def episodes(count: int, steps: int = 20) -> list[Any]:
    step = {"messages": [{"role": "tool", "content": WORDS * 30}], "action": json.dumps(calls(1)[0])}
    ending = {"reward": 0.0, "terminated": False, "truncated": False, "agent_seconds": 1, "env_seconds": 1}
    about = {"version": 1, "env": {}, "agent": {}, "taskset": "shop", "task_id": "a", "task_digest": "0"}
    return [about | {"tags": [], "seed": 0, "repeat": 0, "steps": [step | ending] * steps}] * count


def servers(count: int) -> list[Any]:
    return [{"mcpServers": {f"S{number}": {"command": "serve", "args": ["a"]} for number in range(count)}}]


def tagged(texts: list[str]) -> str:
    return "".join(f"<think>{WORDS}</think><tool_call>{text}</tool_call>" for text in texts)


def runaway(texts: list[str]) -> str:
    """A model that repeats itself, and closes nothing."""
    return "".join(
        f'{text[:-3]}<think>a</think>\n```bash\ncat <<EOF\n{{"name": [' for text in ["...", *texts]
    )


def read_rows(path: str) -> object:
    return load_taskset(path, swebench_task)


def read_scenario(path: str) -> object:
    return load_scenarios(path, {})


def read_run(path: str) -> object:
    return collections.deque(og.read_traces(path), maxlen=0)


CASES = [
    Case("Action, lines in a call", 200, lambda lines: calls(1, lines), parse_action, is_file=False),
    Case("Action, tagged calls", 12, calls, parse_action, tagged, is_file=False),
    Case("Action, unclosed pieces", 200, calls, parse_action, runaway, is_file=False),
    Case("Own tasks, rows", 1000, own_rows, load_taskset),
    Case("SWE-bench, rows", 300, swe_rows, read_rows),
    Case("The same as one array", 300, swe_rows, read_rows, lambda rows: f"[{','.join(rows)}]"),
    Case("Scenario, records", 7000, lambda count: scenario(notes=count), read_scenario),
    Case("Scenario, events", 100, lambda count: scenario(mails=count), read_scenario),
    Case("mcpServers, servers", 10, servers, read_settings),
    Case("Trace, episodes", 100, episodes, read_run),
    Case("Episode, steps", 100, lambda steps: episodes(1, steps), read_run),
]


def processor_time(job: Job) -> Callable[[Clock], None]:
    def trial(clock: Clock) -> None:
        gc.collect()
        started, runs = time.process_time(), 0
        while (spent := time.process_time() - started) < 0.02 or not runs:
            job()
            runs += 1
        clock.add([spent / runs])

    return trial


def peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def jobs(case: Case, count: int, file: Path) -> tuple[Job, Job, int]:
    """Ours, the peer's, and the input's length."""
    values = [json.dumps(value) for value in case.make(count)]
    file.write_text(text := case.form(values))
    source = str(file) if case.is_file else text
    return lambda: case.read(source), lambda: list(map(json.loads, values)), len(text)


def measure(case: Case, folder: Path) -> list[str]:
    usual, _, size = jobs(case, case.usual, folder / "usual.json")
    large, peer, _ = jobs(case, case.usual * 10, folder / "large.json")
    took = medians(3, usual=processor_time(usual), large=processor_time(large), peer=processor_time(peer))
    held = [peak_megabytes(job) for job in (usual, large, peer)]
    return [
        f"{case.what}: {case.usual:,} ({size / 1000:,.1f} kB)",
        f"{took['usual'] * 1000:.3g} → {took['large'] * 1000:.4g}",
        f"{took['large'] / took['usual']:.1f}×",
        f"{took['large'] / took['peer']:.1f}×",
        f"{held[0]:.3g} → {held[1]:.3g}",
        f"{held[1] / held[0]:.1f}×",
        f"{held[1] / held[2]:.2f}×",
    ]


def refusals(file: Path) -> Table:
    table = Table("Past a limit", "Refused in, ms")
    for what, text, read in (
        ("A row nested a million deep", '{"data": ' + "[" * 10**6, read_rows),
        ("A row that never ends", '{"data": "' + "x" * (MAX_VALUE + 10**6), read_rows),
        ("A scenario with too many events", json.dumps(scenario(mails=MAX_EVENTS)), read_scenario),
    ):
        file.write_text(text)
        started = time.process_time()
        try:
            read(str(file))
        except og.InputError as error:
            assert "limit" in str(error), error
            table.add_row(what, f"{(time.process_time() - started) * 1000:.0f}")
        else:
            raise AssertionError(f"{what} was read.")
    return table


def main() -> None:
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    columns = (
        "Usual size",
        "ms, 1× → 10×",
        "Growth",
        "To json.loads",
        "MB, 1× → 10×",
        "Growth",
        "To json.loads",
    )
    table = Table(*columns, caption=machine)
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            table.add_row(*measure(case, Path(folder)))
        Console(width=140).print(table, refusals(Path(folder, "refused.json")))


if __name__ == "__main__":
    main()
