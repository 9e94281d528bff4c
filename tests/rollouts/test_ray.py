import shutil
import subprocess
import sys

import pytest

from tests.conftest import INFRA
from tests.helpers import ROOT


@pytest.mark.ray
def test_on_a_cluster_of_two_nodes():
    """The cases are in on_cluster.py, and run in a network namespace of their own."""
    isolated = ["bash", INFRA / "loopback-only.sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("Ray's tests need a network namespace, and iproute2")
    command = [
        *isolated,
        "timeout",
        "900",
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "tests/rollouts/on_cluster.py",
    ]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-20_000:] + result.stderr[-5000:]
