"""benchmarks/soak at a tiny size."""

import os
import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slow

KILLS = ["swe", "8", "--kill-rate=0.7", "--stage=episodes"]
# A product that takes a kill for the agent's doing.
BLAMES_THE_AGENT = """
import sys
if "--inside" in sys.orig_argv:
    from orchard_gym.sandboxes.local.sandbox import LocalSandbox
    LocalSandbox._outside_cause = lambda self: None
"""


def soak(*arguments, **variables):
    if os.geteuid() or subprocess.run(["unshare", "--mount", "--net", "--pid", "true"]).returncode:
        pytest.skip("the soak needs root, and namespaces")
    command = [sys.executable, "benchmarks/soak", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        (KILLS, [r"killed .*\d sandbox_lost", "8 episodes"]),
        (["claw", "20", "--stage=episodes", "--stage=full-disk"], ["resumed .*12 scored 1", "20 episodes"]),
    ],
)
def test_kills_and_a_full_disk_change_no_score_and_leave_nothing(arguments, rows):
    result = soak(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(re.search(row, result.stdout) for row in rows), result.stdout


def test_it_fails_where_a_kill_is_scored(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BLAMES_THE_AGENT)
    result = soak(*KILLS, PYTHONPATH=f"{tmp_path}:{ROOT}")
    assert result.returncode == 1
    assert re.search("The reference got 0|A kill changed the score", result.stdout), result.stderr
