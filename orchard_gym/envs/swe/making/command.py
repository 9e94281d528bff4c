"""Run one method until there are enough tasks, and write them."""

import contextlib
import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import InputError
from orchard_gym.envs.swe.making import from_bugs, from_history
from orchard_gym.envs.swe.making.journal import Journal
from orchard_gym.envs.swe.making.maker import Maker, Row
from orchard_gym.envs.swe.making.repository import Repo
from orchard_gym.envs.swe.making.rewriting import Reporter
from orchard_gym.sandboxes.runtimes import check_runtime
from orchard_gym.traces.folder import replace_file
from orchard_gym.traces.format import storable


def make_tasks(
    repository: str,
    method: str,
    out: Path,
    *,
    limit: int,
    concurrency: int,
    runtime: str,
    model: dict[str, str] | None,
    **fixed: Any,
) -> dict[str, Any]:
    """`fixed` is the rest of a `Maker`'s settings, which a resumed run must share."""
    began, journal_path = time.monotonic(), out.with_name(f"{out.name}.journal")
    _check(method, out, journal_path, model, fixed["python"])
    fixed["tests"] = [Path(path).as_posix() for path in fixed["tests"]]
    reporter, runtime = model and Reporter(model, "--model"), check_runtime(runtime)
    rows: list[Row] = []
    rejected: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        repo = Repo.open(
            repository, Path(stack.enter_context(tempfile.TemporaryDirectory(dir=storage.scratch())))
        )
        settings = storable({"repo": repo.url, "method": method, "model": model and model["model"], **fixed})
        journal = stack.enter_context(contextlib.closing(Journal(journal_path, settings)))
        head = journal.once("commit", repo.head)
        maker = Maker(
            repo=repo, head=head, journal=journal, out=out, runtime=runtime, concurrency=concurrency, **fixed
        )
        found = (
            from_history.outcomes(maker)
            if method == "history"
            else from_bugs.outcomes(maker, reporter or None)
        )
        stack.callback(lambda: _write(out, rows))
        bar = stack.enter_context(progress.activity(f"Making up to {limit} tasks", total=limit))
        for outcome in stack.enter_context(contextlib.closing(found)):
            if isinstance(outcome, str):
                rejected[outcome] += 1
            else:
                rows.append(outcome | {"repo": storable(outcome["repo"])})
            bar.update(
                advance=not isinstance(outcome, str),
                description=f"{len(rows)} tasks, {rejected.total()} rejected",
            )
            if len(rows) == limit:
                break
        left_out = Counter((journal.get("suite") or {}).get("left_out", {}).values())
    return {
        "tasks": len(rows),
        "candidates": len(rows) + rejected.total(),
        "rejected": dict(rejected.most_common()),
        "tests_left_out": dict(left_out.most_common()),
        "model_written": sum("model-written" in row["tags"] for row in rows),
        "commit": head,
        "seconds": round(time.monotonic() - began, 1),
    }


def _check(method: str, out: Path, journal: Path, model: dict[str, str] | None, python: str | None) -> None:
    if method not in ("history", "inject"):
        raise InputError(f"--method must be history or inject, not {method!r}.")
    if model and method == "history":
        raise InputError("A commit's message is its statement, so --model goes only with --method inject.")
    if python and not re.fullmatch(r"3\.([89]|\d\d)", python):
        raise InputError(f"--python must be a version from 3.8, such as 3.12, not {python!r}.")
    if out.suffix != ".jsonl":
        raise InputError(f"--out is a JSON Lines file, so its name must end in .jsonl: {out}")
    for path in (out, from_bugs.commits_folder(out)):
        if path.exists() and not journal.exists():
            raise InputError(f"{path} exists, and {journal.name} does not. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _write(out: Path, rows: list[Row]) -> None:
    """Also after Ctrl-C or a fault. Runs all begin alike, so a longer file has these rows too."""
    if rows and (not out.exists() or out.read_bytes().count(b"\n") <= len(rows)):
        replace_file(out, (json.dumps(row).encode() + b"\n" for row in rows))
