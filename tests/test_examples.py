import subprocess
import sys

from tests.helpers import ROOT, read_rows


def run(name, *arguments, cwd):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_custom_env_runs(tmp_path):
    assert run("refunds.py", cwd=tmp_path) == ["Please refund order A1.", "Refunded.", "Reward: 1.0"]


def test_the_evaluation_script_runs_and_resumes(tmp_path):
    shown = ["0 of 2 episodes succeeded; 0 faults.", "pass@k: {'1': 0.0, '2': 0.0}"]
    assert run("evaluate.py", "run", "1", cwd=tmp_path) == shown
    traces = read_rows(tmp_path / "run" / "episodes.jsonl")
    assert all("\nOK" in trace["steps"][0]["messages"][0]["content"] for trace in traces)
    assert run("evaluate.py", "run", "1", cwd=tmp_path) == shown
    assert read_rows(tmp_path / "run" / "episodes.jsonl") == traces


def test_the_slow_agent_misses_its_deadline_only_on_the_measured_clock(tmp_path):
    fixed, measured = run("slow_agent.py", cwd=tmp_path)
    assert "reward 1." in fixed and "reward 0." in measured


def test_the_team_plays_in_parallel_and_as_one_agents_env(tmp_path):
    assert run("team.py", cwd=tmp_path)[-2:] == [
        "Rewards: {'clerk_0': 1.0, 'cashier_0': 1.0}",
        "From cashier: Refunded.",
    ]
