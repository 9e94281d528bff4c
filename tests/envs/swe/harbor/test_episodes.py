import contextlib
import json
import os
import random
import subprocess
import sys

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.wrappers import ToolNoise
from tests.envs.swe.harbor.plays import bash, solve
from tests.envs.swe.harbor.tasks import GREETING, OFFLINE, PYTHON, SERVER, rewarding, script, write_task
from tests.infra.scripted_model import says

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]

HARNESS = """
import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Write it."}]}).encode()
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


def test_the_audit_passes(tmp_path):
    write_task(tmp_path / "server", SERVER)
    report = og.audit("swe", taskset=str(tmp_path))
    assert report["failures"] == [] and report["repeated_in_new_process"]
    assert report["checks"] == {
        "solution": 1,
        "nothing": 1,
        "near_miss": 0,
        "cheat": 5,
        "fork": 3,
        "repeat": 1,
    }


def test_fetch_builds_ahead_for_offline_use(tmp_path, harbor, monkeypatch):
    task = GREETING | {"environment/unique": str(tmp_path)}
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    with pytest.raises(og.Fault, match="not built yet"):
        harbor(task)
    command = [sys.executable, "-m", "orchard_gym", "tasks", "fetch", "swe", "--json", "--taskset", tmp_path]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"ORCHARD_OFFLINE": ""}, check=True)
    assert json.loads(done.stdout)["tasks"] == 1
    assert solve(harbor(task))[0] == 1


def test_the_settings_hold(harbor, engine, monkeypatch):
    monkeypatch.setenv("TOKEN", "private")
    settings = """
[environment]
workdir = "/srv/a b"
cpus = 0.5
memory_mb = 300
storage_mb = 20
env = {SHARED = "it's $(here)", TOKEN = "${TOKEN:-none}"}
[verifier.env]
OF_TESTS = "t"
[solution.env]
OF_SOLUTION = "s"
"""
    env = harbor(
        GREETING
        | {
            "task.toml": settings,
            "solution/solve.sh": script("echo $OF_SOLUTION$OF_TESTS >out"),
            "tests/test.sh": rewarding('[ "$(cat out) $OF_TESTS$OF_SOLUTION $TOKEN" = "s t none" ]'),
        },
        limits={"disk_bytes": 2**26},
    )
    assert bash(env, 'echo "$PWD|$SHARED|$TOKEN|$OF_TESTS$OF_SOLUTION"') == "/srv/a b|it's $(here)|none|\n"
    assert "no network" not in og.get_system_prompt(env)
    with contextlib.closing(og.fork(env)) as branch:
        host = engine.inspect_container(branch.unwrapped._lend_sandbox().container_id)["HostConfig"]
    assert (host["Memory"], host["CpuQuota"] / host["CpuPeriod"]) == (300 * 2**20, 0.5)
    assert host["NetworkMode"] == "default" and host["Ulimits"][0]["Hard"] == 2**26
    assert solve(env)[0] == 1


def test_the_prompt_says_what_is_true(harbor):
    env = harbor(PYTHON, command_timeout=7)
    prompt = og.get_system_prompt(env)
    assert "no network" in prompt and "after 7 seconds" in prompt and "repository" not in prompt
    assert "eth" not in bash(env, "cat /proc/net/dev")
    assert bash(env, "ls") == "README\n"


def test_at_the_time_limit_the_work_is_graded_as_it_stands(harbor):
    env = harbor(GREETING | {"task.toml": f"[agent]\ntimeout_sec = 2.5\n{OFFLINE}"})
    assert "After 2.5 seconds" in og.get_system_prompt(env)
    calls = [
        {"name": "bash", "arguments": {"command": "echo ADA >greeting.txt; sleep 60"}},
        {"name": "write_file", "arguments": {"path": "greeting.txt", "content": "too late"}},
    ]
    _, reward, terminated, truncated, info = env.step(json.dumps(calls))
    assert (reward, terminated, truncated, info["limit"]) == (1, True, True, "wall_clock")


def test_a_harness_in_the_workspace_is_graded_and_held_to_the_time_limit(tmp_path, scripted_model):
    scripted_model.replies = [says("double = lambda x: 2 * x")]
    task = write_task(tmp_path, PYTHON | {"environment/harness.py": HARNESS})
    [trace] = og.collect(
        "swe",
        "cmd:python3 harness.py >double.py; sleep 1000",
        [{"task_id": task.name, "seed": 0}],
        model="m",
        base_url=scripted_model.url,
        model_args={"where": "workspace"},
        taskset=str(task),
        agent_timeout=6,
    )
    assert (trace.fault, trace.reward, trace.harness["timed_out"]) == (None, 1, True)


def test_the_reference_may_take_longer_than_a_command_and_bring_any_files(harbor):
    data = random.Random(0).randbytes(50_000)
    task = {
        "solution/data/blob": data,
        "solution/solve.sh": "sleep 1.5; cp /solution/data/blob .\r\n",
        "tests/blob": data,
        "tests/test.sh": rewarding("cmp blob /tests/blob").replace("\n", "\r\n"),
    }
    assert solve(harbor(GREETING | task, command_timeout=1))[0] == 1


def test_the_entry_point_runs_and_is_waited_for_also_in_a_fork(harbor):
    healthcheck = 'command = "wget -qO- http://127.0.0.1:80/name.txt"\ninterval_sec = 0.1\nretries = 100'
    start = """ENTRYPOINT ["sh", "-c", "sleep 0.3; httpd -h /app; exec \\"$@\\"", "sh"]\n"""
    task = GREETING | {
        "task.toml": f"{OFFLINE}[environment.healthcheck]\n{healthcheck}",
        "environment/Dockerfile": GREETING["environment/Dockerfile"] + start,
    }
    env = harbor(task)
    bash(env, "echo grace >name.txt; export KEPT=yes")
    with contextlib.closing(og.fork(env)) as branch:
        assert bash(branch, "wget -qO- http://127.0.0.1/name.txt; echo $KEPT") == "grace\nyes\n"
    with pytest.raises(og.Fault, match="healthcheck failed 2 times"):
        harbor(
            task
            | {"task.toml": '[environment.healthcheck]\ncommand = "false"\ninterval_sec = 0\nretries = 2'}
        )


def test_the_reference_gets_over_noise(harbor):
    env = ToolNoise(harbor(PYTHON), rate=0.6)
    for seed in range(2):
        env.reset(seed=seed)
        assert solve(env)[0] == 1


def test_a_folder_that_changes_under_a_run_is_not_graded_by_its_old_digest(harbor, tmp_path):
    env = harbor(GREETING)
    (tmp_path / "task" / "tests" / "expected.txt").write_text("GRACE\n")
    with pytest.raises(InputError, match="has changed"):
        env.reset()


def test_what_cannot_work_is_refused(harbor, tmp_path):
    with pytest.raises(og.Fault, match="needs a runtime with images"):
        harbor(GREETING, runtime="local")
    with pytest.raises(InputError, match="Harbor task"):
        gym.make("Orchard/SWE-Pair-v0", taskset=str(tmp_path))
