"""Many episodes, with noise, bad actions, forks, kills and a full disk. docs/performance.md has the method.

It needs root: it runs in namespaces of its own, where it mounts a small disk and has only loopback.
It exits with 1 if a check fails, and with 2 if something hangs.
"""

import argparse
import dataclasses
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import episodes
import lives
import stopped_runs
import watchdog
import workers
from census import Census
from domains import DOMAINS
from report import Report

from orchard_gym.core.storage import cache_root

STAGES = {
    "episodes": episodes.play,
    "full-disk": stopped_runs.fill_the_disk,
    "killed-runs": stopped_runs.kill_the_run,
    "killed-workers": workers.kill_workers,  # last, since Ray keeps threads and descriptors of its own
}
LOOPBACK_ONLY = Path(__file__).parents[2] / "tests/infra/loopback-only.sh"
NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
# The shell stays, as the first process, to reap orphans.
MOUNT_AND_RUN = 'mount -t tmpfs -o size=128m small "$TMPDIR" && "$@"; exit'


def soak(name, count, seed, stages, folder):
    logging.getLogger("orchard_gym").setLevel(logging.ERROR)
    domain, report = DOMAINS[name], Report(f"{name}, seed {seed}")
    watchdog.start()
    lives.watch_sandboxes()
    episodes.warm_up(domain)
    before = report.censuses["before"] = Census.once_alone()
    for stage in (stage for stage in STAGES if stage in stages):
        STAGES[stage](domain, count, seed, folder, report)
        ignored = ("threads", "descriptors") if stage == "killed-workers" else ()
        after = report.censuses[f"after {stage}"] = Census.once_settled(before, ignored)
        for leak in after.beyond(before, ignored):
            report.fail(f"After {stage}, {leak}")
    report.print()
    return int(bool(report.failures))


def in_namespaces(name):
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        os.chmod(folder, 0o711)  # sandboxes run as another user
        os.mkdir(small := f"{folder}/small")
        variables = {"TMPDIR": small, "ORCHARD_SCRATCH": small, "ORCHARD_CACHE": str(cache_root())}
        again = [sys.executable, *sys.argv, "--inside", name, folder]
        command = ["bash", LOOPBACK_ONLY, *NAMESPACES, "bash", "-c", MOUNT_AND_RUN, "bash", *again]
        return subprocess.run(command, env=os.environ | variables, check=False).returncode


def main():
    parser = argparse.ArgumentParser("python benchmarks/soak", description=__doc__)
    parser.add_argument("domain", nargs="?", choices=DOMAINS, help="by default, each in turn")
    parser.add_argument("episodes", nargs="?", type=int, help="by default 100,000 for claw, or else 2,000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kill-rate", type=float, help="the chance of a kill in each episode")
    parser.add_argument("--minutes", type=float, help="start no more episodes after so long")
    parser.add_argument("--stage", action="append", choices=STAGES, help="by default, all")
    parser.add_argument("--inside", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.episodes is not None and given.episodes < 1:
        parser.error("episodes must be at least 1")
    if os.geteuid():
        parser.error("it needs root, to make its namespaces")
    if given.inside:
        name, folder = given.inside
        changes = {key: vars(given)[key] for key in ("kill_rate", "minutes") if vars(given)[key] is not None}
        DOMAINS[name] = dataclasses.replace(DOMAINS[name], **changes)
        count = given.episodes or DOMAINS[name].episodes
        return soak(name, count, given.seed, given.stage or STAGES, Path(folder))
    return max([in_namespaces(name) for name in ([given.domain] if given.domain else DOMAINS)])


sys.exit(main())
