"""`og.audit`: check, task by task, that rewards can be trusted and that episodes repeat and fork."""

import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchard_gym.agents.protocol import FINISH, Agent
from orchard_gym.agents.scripted import Script
from orchard_gym.core import progress, storage
from orchard_gym.core.env import Attempt
from orchard_gym.core.errors import Fault, ForkError, InputError
from orchard_gym.core.forking import fork
from orchard_gym.core.functions import base_of, oracle_action
from orchard_gym.core.seam import AnyEnv, Info, Observation, wrappers_of
from orchard_gym.multiagent.table import Table
from orchard_gym.rollouts import replaying
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.rollouts.episodes import Recorder, episode_seed
from orchard_gym.rollouts.evaluation import select_tasks
from orchard_gym.rollouts.workers import run_jobs
from orchard_gym.traces.folder import read_traces
from orchard_gym.traces.format import Trace
from orchard_gym.wrappers.noise import Noise

CHECKS = ("solution", "nothing", "near_miss", "cheat", "fork", "repeat")

_log = logging.getLogger("orchard_gym")


@dataclass
class _TaskAudit:
    """One task's checks. `results` holds each check that ran, with what went wrong or `None`."""

    env: AnyEnv
    recorder: Recorder
    task_id: str
    seed: int
    results: list[tuple[str, str | None]] = field(default_factory=list)
    trace: Trace | None = None  # the episode to replay
    is_live: bool = False

    def run(self) -> "_TaskAudit":
        try:
            self.env.reset(seed=self.seed, options={"task_id": self.task_id})
        except (Fault, InputError) as error:
            self.results.append(("solution", f"the task does not start: {error}"))
            return self
        base = base_of(self.env)
        task = base._taskset.get(self.task_id)
        self.is_live = base._is_live(task)
        near_misses, cheats = base._near_misses(task), base._known_cheats(task)
        self.trace = nothing = self._must_fail("nothing", "doing nothing", [])
        if (length := base._solution_length(task)) is not None:
            try:
                self._check_solution(length, nothing)
            except InputError as error:
                self.results.append(("solution", str(error)))
        for check, attempts in (("near_miss", near_misses), ("cheat", cheats)):
            for name, attempt in attempts.items():
                try:
                    if attempt or check == "near_miss":
                        self._must_fail(check, name, attempt)
                except InputError as error:
                    self.results.append((check, f"{name} cannot be run: {error}"))
        return self

    def _play(self, agent: Agent, env: AnyEnv | None = None) -> Trace:
        return self.recorder.play(env or self.env, agent, self.task_id, self.seed)

    def _must_fail(self, check: str, name: str, attempt: Attempt) -> Trace:
        # A fixed list of calls is another attempt where noise drops one, and none at all in a team.
        is_altered = any(isinstance(each, Noise | Table) for each in wrappers_of(self.env))
        trace = self._play(
            Script(_actions_of(attempt)), base_of(self.env) if is_altered and attempt else None
        )
        problem = None
        if trace.fault:
            problem = f"{name} ends in a fault: {trace.reason}"
        elif trace.is_success or trace.reward >= 1:
            problem = f"{name} earns {trace.reward:g}" + (
                " and counts as a success" if trace.is_success else ""
            )
        elif misread := [step for step in trace.steps if step.info.get("format_error")]:
            problem = f"{name} shows nothing, since it cannot be run: {misread[0].messages[0]['content']}"
        self.results.append((check, problem))
        return trace

    def _check_solution(self, length: int, nothing: Trace) -> None:
        branches: dict[int, AnyEnv] = {}
        base = base_of(self.env)
        forks = base.forkable and not self.is_live
        fork_at = {0, length // 2, length} if forks else set()
        steps = iter(range(sys.maxsize))
        with contextlib.ExitStack() as stack:

            def oracle(obs: Observation, info: Info) -> str:
                if (step := next(steps)) in fork_at:
                    try:
                        branches[step] = stack.enter_context(fork(self.env))
                    except ForkError as error:
                        self.results.append(("fork", str(error)))
                return oracle_action(self.env) if step < 10 * length + 100 else FINISH

            self.trace = trace = self._play(oracle)
            self.results.append(("solution", _solution_problem(trace, nothing)))
            for step, branch in {} if trace.fault or nothing.fault else branches.items():
                # The first branch does nothing, which shows that the parent's work did not reach it.
                expected = trace.steps[step:] if step else nothing.steps
                self.results.append(("fork", self._branch_problem(branch, step, expected)))

    def _branch_problem(self, branch: AnyEnv, start: int, expected: list[Any]) -> str | None:
        steps = []
        for action in replaying.actions_of(expected):
            steps.append(self.recorder.step(branch, action)[0])
            if steps[-1].terminated or steps[-1].truncated:
                break
        detail = replaying.first_difference(
            expected, steps, text=base_of(branch)._text_repeats, first=start + 1
        )
        return detail and f"a fork after {start} steps went another way, at {detail}"


def _actions_of(attempt: Attempt) -> Iterator[str]:
    for action in attempt() if callable(attempt) else attempt:
        yield action if isinstance(action, str) else json.dumps(action)


def _solution_problem(trace: Trace, nothing: Trace) -> str | None:
    if trace.fault:
        return f"the reference solution ends in a fault ({trace.fault}): {trace.reason}"
    if not trace.is_success:
        return f"the reference solution earns {trace.reward:g}: {trace.reason}"
    if trace.reward <= nothing.reward and not (nothing.is_success or nothing.fault):
        return f"the reference solution earns {trace.reward:g}, no more than doing nothing"
    return None


def audit(
    env: EnvLike, *, limit: int | None = None, seed: int = 0, concurrency: int = 1, **env_kwargs: Any
) -> dict[str, Any]:
    """Check every task of a taskset. The arguments are as for `evaluate`, but `split` is `all` unless given.

    Returns:
        `passed`; `failures`, each with a `task_id`, a `check` and a `detail`; how many of each check ran,
        in `checks`; and the ids of tasks that have no reference solution, in `without_solution`.
        If any tasks run on something outside, and so can neither fork nor repeat, `live` has their ids.
    """
    recipe = EnvRecipe.of(env, env_kwargs, default_split="all")
    task_ids = select_tasks(recipe, limit).ids
    recorder = Recorder(recipe.to_json())
    checks = dict.fromkeys(CHECKS, 0)
    failures, without_solution, live = [], [], []

    def check_task(env: AnyEnv, task_id: str) -> _TaskAudit:
        return _TaskAudit(env, recorder, task_id, episode_seed(seed, task_id, 0)).run()

    with tempfile.TemporaryDirectory(prefix="audit-", dir=storage.scratch()) as folder:
        episodes = Path(folder, "episodes.jsonl")
        with (
            episodes.open("wb") as file,
            progress.activity(f"Auditing {len(task_ids)} tasks", total=len(task_ids)) as bar,
            contextlib.closing(run_jobs(recipe.make, check_task, task_ids, concurrency)) as audits,
        ):
            for done in audits:
                for check, problem in done.results:
                    checks[check] += 1
                    failures += (
                        [{"task_id": done.task_id, "check": check, "detail": problem}] if problem else []
                    )
                if all(check != "solution" for check, _ in done.results):
                    without_solution.append(done.task_id)
                live += [done.task_id] * done.is_live
                file.write(done.trace.to_line() if done.trace else b"")
                bar.update(advance=1)
        replayed = _replay_elsewhere(episodes, concurrency) if _can_be_imported(recipe) else None
        in_new_process = replayed is not None
        replayed = replayed or replaying.replay_traces(read_traces(episodes), concurrency, recipe)

    checks["repeat"] = replayed["episodes"] - replayed["skipped"]
    for result in replayed["details"]:
        if result["result"] != "same_outcome":
            failures.append({"task_id": result["task_id"], "check": "repeat", "detail": result["detail"]})
    if without_solution:
        _log.warning(
            "%d of the tasks have no reference solution, so nothing shows that they can be passed.",
            len(without_solution),
        )
    if live:
        _log.warning(
            "%d of the tasks run on a live site or a real MCP server, so they neither fork nor repeat.",
            len(live),
        )
    return {
        "passed": not failures,
        "tasks": len(task_ids),
        "checks": checks,
        "repeated_in_new_process": in_new_process,
        "without_solution": sorted(without_solution),
        **({"live": sorted(live)} if live else {}),
        "failures": sorted(
            failures, key=lambda failure: (failure["task_id"], CHECKS.index(failure["check"]))
        ),
    }


def _can_be_imported(recipe: EnvRecipe) -> bool:
    try:
        return "__main__:" not in json.dumps(stored := recipe.to_json()) and bool(EnvRecipe.from_json(stored))
    except InputError:
        return False


def _replay_elsewhere(episodes: Path, concurrency: int) -> dict[str, Any] | None:
    """Replay in a new process with another hash seed, which exposes reliance on the order of a set."""
    out = episodes.with_name("replayed.json")
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    env = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", replaying.__name__, str(episodes), str(concurrency), str(out)]
    with progress.activity("Replaying in a new process"):
        subprocess.run(command, env=env, capture_output=True, check=False)
    return json.loads(out.read_text()) if out.exists() else None
