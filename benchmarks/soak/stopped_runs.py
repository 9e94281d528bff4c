"""An evaluation that a full disk or a kill stops. It must resume, and its traces must read whole."""

import contextlib
import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import killing
import psutil
import watchdog

import orchard_gym as og

TASKS, CONCURRENCY = 12, 3


def fill_the_disk(domain, count, seed, folder, report):
    """The disk holds the scratch folder, the system's temporary folder and the traces."""
    small = Path(os.environ["ORCHARD_SCRATCH"])
    out, ballast = small / "run", small / "ballast"
    options = {"taskset": domain.taskset, "seed": seed, "concurrency": CONCURRENCY}
    ids = domain.shuffled_ids(domain.taskset, seed)[:TASKS]

    def evaluate(filling_from):
        agent = _FillingOracle(ballast, filling_from)
        return og.evaluate(domain.env, agent, out=out, limit=TASKS, retry_faults=True, **options)

    for when, filling_from in {"fills": TASKS // 2, "is full": 0}.items():
        try:
            evaluate(filling_from)
            report.fail(f"An evaluation ended as usual on a disk that {when}.")
        except OSError as error:
            report.count(f"Full disk, evaluation as it {when}", errno.errorcode[error.errno])
            report.check(str(out) in str(error), f"The error does not say which disk is full: {error}")
        _check_scores(og.read_traces(out), "Full disk, traces left", report)
    for when, filling_from in {"is full": 0, "fills": TASKS // 2}.items():
        traces = og.collect(domain.env, _FillingOracle(ballast, filling_from), ids, **options)
        _check_scores(traces, f"Full disk, collector as it {when}", report)
        ballast.unlink()
    evaluate(TASKS)
    _check_whole(out, TASKS, "Full disk, resumed", report)


class _FillingOracle:
    """From one of its episodes on, it takes all free space before each step."""

    def __init__(self, ballast, filling_from):
        self.ballast, self.filling_from, self.numbers = ballast, filling_from, itertools.count()
        if not filling_from:
            self._fill()

    def start(self, env):
        self.env, self.fills = env, next(self.numbers) >= self.filling_from

    def __call__(self, obs, info):
        watchdog.beat()
        if self.fills:
            self._fill()
        return og.oracle_action(self.env)

    def _fill(self):
        with contextlib.suppress(OSError), self.ballast.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))


def kill_the_run(domain, count, seed, folder, report):
    out, draw, kills = folder / "run", random.Random(seed), kills_for(domain, count)
    repeats = 20 * kills if domain.seconds == 0 else kills  # enough to outlast the kills
    flags = {"taskset": domain.taskset, "limit": TASKS, "repeats": repeats, "concurrency": CONCURRENCY}
    command = [sys.executable, "-m", "orchard_gym", "eval", domain.env, "--agent=oracle", f"--out={out}"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    for _ in range(kills):
        lines = _lines_in(out)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while _lines_in(out) <= lines and run.poll() is None:
                time.sleep(0.01)
            time.sleep(draw.uniform(0, domain.seconds))
            is_killed = run.poll() is None and killing.kill(psutil.Process(run.pid))
        report.check(is_killed, f"The evaluation ended before its kill, with {run.returncode}.")
        report.count("Kills", "evaluation")
        report.check(sum(1 for _ in og.read_traces(out)) > lines, "A kill took finished episodes with it.")
        watchdog.beat()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    _check_whole(out, TASKS * repeats, "Evaluation killed, resumed", report)


def kills_for(domain, count):
    return max(round(8 * count / domain.episodes), 1)


def _lines_in(out):
    file = out / "episodes.jsonl"
    return file.read_bytes().count(b"\n") if file.exists() else 0


def _check_scores(traces, row, report):
    for trace in traces:
        report.count(row, trace.fault or f"scored {trace.reward:g}")
        report.check(trace.fault or trace.reward == 1, f"{row}: {trace.task_id} got 0. {trace.reason}")


def _check_whole(out, count, row, report):
    traces = list(og.read_traces(out))
    _check_scores(traces, row, report)
    scored = {(trace.task_id, trace.repeat) for trace in traces if not trace.fault}
    report.check(len(traces) == len(scored) == count, f"{row}: {len(scored)} of {count} episodes are scored.")
    for trace in traces:
        for name in {seen.image for seen in (trace.start, *trace.steps) if seen and seen.image}:
            report.check(trace.png(name).endswith(b"IEND\xaeB`\x82"), f"{row}: {name} is cut short.")
    report.check(not (left := list(out.rglob("*.part"))), f"{row}: {left} are left.")
    shutil.rmtree(out)
