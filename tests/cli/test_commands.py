import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import orchard_gym as og
from tests.helpers import REFUNDS, Counter, cli, write_rows
from tests.infra.scripted_model import says

COUNTER = "tests.helpers:Counter"
REFUND_ENV = ("examples.refunds:Refunds", "--taskset", REFUNDS)


class Noisy(Counter):
    def __init__(self, **options):
        super().__init__(**options)
        print("Loading.")
        os.write(1, b"As a child process would.\n")

    def _fetch(self, task):
        if task.id == "count/2":
            raise og.Fault("Not found.")


def as_json(*arguments, code=0, **options):
    done = cli(*arguments, "--json", **options)
    assert (done.returncode, done.stdout.count("\n")) == (code, 1), done.stdout + done.stderr
    return json.loads(done.stdout)


def lines(done, code=0):
    assert done.returncode == code, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_eval_prints_a_table_and_replay_finds_a_change(tmp_path):
    options = "--agent", "oracle", "--repeats", 2, "--env-arg", "max_steps=3", "--out", tmp_path
    shown = lines(cli("eval", COUNTER, *options))
    assert "all 8 0 50.0% 15.0% to 85.0% 50.0%" in shown
    assert "pass^1 50.0%, pass^2 50.0%" in shown
    assert lines(cli("replay", tmp_path))[0].startswith("8 episodes: 8 the same, ")
    file = tmp_path / "episodes.jsonl"
    file.write_text(file.read_text().replace("Count to 1.", "Count to 9.", 1))
    assert lines(cli("replay", file), 1)[0].startswith("count/1 (repeat 0): step 0: messages was")


def test_eval_passes_on_the_models_arguments(scripted_model):
    scripted_model.replies = [says(calls=[("add", '{"amount": 2}'), ("submit", "{}")])]
    model = "--model", "m", "--base-url", scripted_model.url
    arguments = "--model-arg", 'stop=["a=b"]', "--model-arg", "logprobs=True", "--model-arg", "user=me"
    summary = as_json("eval", COUNTER, "--agent", "react", "--limit", 2, "--shard", "1/2", *model, *arguments)
    [request] = scripted_model.requests
    assert (request["stop"], request["logprobs"], request["user"]) == (["a=b"], True, "me")
    assert (summary["episodes"], summary["successes"], summary["prompt_tokens"]) == (1, 1, 100)


def test_the_installed_command_finds_an_agent_in_the_working_folder_and_retries_faults(tmp_path):
    command = [Path(sys.executable).with_name("orchard-gym"), "eval", COUNTER, "--agent", "mine:act"]

    def run(source, *more):
        (tmp_path / "mine.py").write_text(f"def act(obs, info): return {source}")
        return subprocess.run([*command, "--out", "run", *more], cwd=tmp_path, capture_output=True, text=True)

    assert lines(run("1 / 0"), 1)[-1].startswith("Fault agent_failed, 4 times: The agent raised ZeroDivision")
    assert "all 4 0 0.0% 0.0% to 49.0% 0.0%" in lines(run(repr(og.call("submit")), "--retry-faults"))


def test_json_is_one_object_whatever_the_env_prints(tmp_path):
    noisy = f"{__name__}:Noisy"
    summary = as_json("eval", noisy, "--agent", "oracle", "--out", tmp_path)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert as_json("replay", tmp_path)["same"] == 4
    assert as_json("audit", noisy, "--limit", 2)["checks"]["solution"] == 2
    assert as_json("tasks", "fetch", noisy, code=1)["failures"] == {"count/2": "Not found."}
    assert as_json("tasks", "list", noisy, "--limit", 1) == {
        "taskset": "custom",
        "tasks": [{"id": "count/1", "prompt": "Count to 1.", "tags": ["odd"], "split": None}],
    }


def test_audit_names_the_tasks_that_fail():
    assert lines(cli("audit", "tests.rollouts.broken_envs:NeverPasses"), 1)[-2:] == [
        "count/2 (solution): the reference solution earns 0: The task was not done.",
        "3 of 4 tasks pass.",
    ]


def test_a_trainers_rows_hold_no_solution():
    rows = [json.loads(line) for line in lines(cli("tasks", "list", *REFUND_ENV, "--jsonl"))]
    assert len(rows) == 3
    assert rows[0] == {
        "id": "refund/1",
        "prompt": "Please refund order A1.",
        "tags": ["single"],
        "split": None,
    }


def test_a_tasks_text_stays_text(tmp_path):
    file = write_rows(tmp_path / "t.jsonl", [{"id": "[/b]", "prompt": "\x1b[2J é\nMore.", "tags": ["[red]"]}])
    listing = cli("tasks", "list", COUNTER, "--taskset", file)
    assert lines(listing)[-1] == r"[/b] [red] \x1b[2J é"
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = cli("tasks", "show", COUNTER, "[/b]", "--taskset", file, env=ascii_only)
    assert lines(shown) == ["[/b] ([red])", "", r"\x1b[2J \xe9", "More."]


def test_fetched_tasks_run_offline(tmp_path):
    env = os.environ | {"ORCHARD_CACHE": str(tmp_path)}
    which = "swe", "--split", "test", "--limit", 1, "--runtime", "local"
    assert lines(cli("tasks", "fetch", *which, env=env)) == [f"1 of 1 tasks are ready in {tmp_path}."]
    assert as_json("eval", *which, "--agent", "oracle", env=env | {"ORCHARD_OFFLINE": "1"})["successes"] == 1


def test_a_folder_does_not_hide_a_built_in_taskset(tmp_path):
    (tmp_path / "starter").mkdir()
    assert as_json("tasks", "list", "swe", "--taskset", "starter", cwd=tmp_path)["taskset"] == "starter-v1"


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("evil", "No such command 'evil'"),
        (f"eval {COUNTER}", "Missing option '--agent'"),
        (f"eval {COUNTER} --agent noop --limit many", "Invalid value for '--limit'"),
        (f"eval {COUNTER} --agent noop --env-arg max_steps", "Expected K=V, not 'max_steps'"),
        (f"eval {COUNTER} --agent noop --env-arg seed=1", "Use --seed"),
        (f"eval {COUNTER} --agent noop --out file", "file cannot be written"),
        ("eval sew --agent noop", "There is no env 'sew'"),
        ("audit swe --taskset nope", "'nope' is neither a path nor a built-in taskset"),
        ("replay nowhere", "There are no episodes at nowhere"),
        (f"tasks show {COUNTER} count/9", "has no task 'count/9'"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, command, problem):
    (tmp_path / "file").touch()
    done = cli(*command.split(), "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("Error: ")
    assert problem in line


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_help_lists_the_commands(arguments):
    done = cli(*arguments)
    shown = done.stdout if arguments else done.stderr
    assert shown.startswith("Usage: orchard-gym")
    assert all(f"\n  {name} " in shown for name in ("eval", "audit", "replay", "tasks", "doctor"))
