"""Short runs of examples/ppo.py."""

import json
import subprocess
import sys
from xml.etree import ElementTree

from tests.helpers import ROOT


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def train(arguments, folder):
    done = python(ROOT / "examples" / "ppo.py", *arguments.split(), "--out", folder, cwd=folder)
    assert done.returncode == 0, done.stderr
    results = json.loads((folder / "results.json").read_text())
    assert results["faults"] == 0 and f"{results['success']['ppo']:.1%}" in done.stdout
    line = ElementTree.parse(folder / "curve.svg").find("{*}polyline")
    assert len(line.get("points").split()) == len(results["curve"]) > 0
    return results


def test_ppo_learns_a_claw_family(tmp_path):
    success = train("claw --steps 30000 --tasks 40", tmp_path)["success"]
    assert success.pop("ppo") >= 0.6
    assert success.keys() == {"random", "best constant", "fixed sequence", "untrained"}
    assert max(success.values()) < 0.3


def test_ppo_improves_on_a_gui_family(tmp_path):
    results = train("gui --steps 1280 --lean 3 --tasks 5", tmp_path)
    curve = [point["rewarded"] for point in results["curve"]]
    early, late = sum(curve[:2]) / 2, sum(curve[-2:]) / 2
    assert late > max(early, results["success"]["random"]) + 0.1


def test_ppo_runs_on_swe_where_looking_fixes_nothing(tmp_path):
    results = train("swe --steps 128 --tasks 1", tmp_path)
    assert results["curve"][-1]["steps"] == 128 and results["curve"][-1]["episodes"] > 4
    assert set(results["success"].values()) == {0} and len(results["missed"]) == 1


def test_a_wrong_family_is_named_before_anything_is_written(tmp_path):
    done = python(ROOT / "examples" / "ppo.py", "claw", "--family", "when-i-order", cwd=tmp_path)
    assert done.returncode == 2 and "when-i-ordered" in done.stderr and not list(tmp_path.iterdir())
