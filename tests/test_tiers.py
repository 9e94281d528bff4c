import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

SUITE = """
import pytest

def test_quick(): pass

@pytest.mark.docker
def test_needs_an_engine(): pytest.skip("no engine")
"""


@pytest.mark.parametrize(
    ("tier", "strict", "outcome"),
    [("not heavy", "1", "1 passed"), ("heavy", "", "1 skipped"), ("heavy", "1", "1 failed")],
)
def test_each_test_is_in_one_tier_and_ci_allows_no_skip(tmp_path, tier, strict, outcome):
    (tmp_path / "test_suite.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-p", "tests.tiers", "-m", tier, "-q"]
    variables = {
        "ORCHARD_TEST_STRICT": strict,
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    variables["PYTEST_ADDOPTS"] = ""
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(f"{outcome}, 1 deselected")
