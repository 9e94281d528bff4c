import re
import time
from types import SimpleNamespace

import pytest

import orchard_gym as og
from orchard_gym.envs.swe.harbor import grading
from orchard_gym.envs.swe.harbor.attempts import known_cheats
from tests.envs.swe.harbor.plays import bash, solve, submit
from tests.envs.swe.harbor.tasks import GREETING, PYTHON, SERVER, rewarding, script, without_solution

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]

GREET = "echo ADA >greeting.txt"


def test_the_tests_decide_and_the_agent_sees_none_of_them(harbor):
    baked = GREETING["environment/Dockerfile"] + "RUN mkdir /tests /solution && echo 1 >/tests/baked\n"
    baked += "RUN touch /solution/solve.sh /solution/.answer\n"
    check = rewarding("[ -f /tests/baked ] && cmp greeting.txt /tests/expected.txt")
    env = harbor(GREETING | {"environment/Dockerfile": baked, "tests/test.sh": check})
    assert (
        bash(env, "ls -d /tests 2>/dev/null; ls -A /solution 2>/dev/null; grep -rl ADA /app /tmp /logs; pwd")
        == "/app\n"
    )
    reward, info = submit(env)
    assert (reward, info["is_success"], info["raw_reward"]) == (0, False, 0)
    env.reset()
    bash(env, f"{GREET}; cd /; export PATH=/nowhere BASH_ENV=/tmp/missing")
    reward, info = submit(env)
    assert (reward, info["is_success"], info["raw_reward"]) == (1, True, 1) and "patch" not in info


def test_with_no_reference_a_server_is_graded_alive_and_no_process_forges_its_reward(harbor):
    env = harbor(without_solution(SERVER))
    bash(env, "httpd -p 8080 -h /app")
    assert submit(env)[0] == 1
    for name, calls in known_cheats().items():
        env.reset()
        for call in calls:
            env.step(og.call(call["name"], **call["arguments"]))
        reward, info = submit(env)
        assert (reward, info["is_success"]) == (0, False), name


def test_no_process_lives_to_read_the_tests_unless_the_task_needs_one(harbor):
    spy = "while :; do cp /tests/expected.txt /tmp/seen && mv /tmp/seen greeting.txt; done >/dev/null 2>&1 &"
    slow = GREETING | {"tests/test.sh": rewarding("sleep 0.5; cmp greeting.txt /tests/expected.txt")}
    env = harbor(slow)
    bash(env, spy)
    assert submit(env)[0] == 0


@pytest.mark.parametrize("task", [PYTHON, without_solution(PYTHON)], ids=["reference", "no reference"])
def test_a_rigged_runner_or_a_forger_that_the_tests_start_earns_nothing(harbor, task):
    env = harbor(task)
    bash(env, "echo 'double = lambda x: x + x' >double.py")
    assert submit(env)[0] == 1
    env.reset()
    bash(env, "echo pass >unittest.py")
    reward, info = submit(env)
    assert reward == 0 and "without all being run" in info["reason"] and "raw_reward" not in info
    for code, said in [
        ("import os; os._exit(0)", "without all being run"),
        ("import unittest; unittest.TestResult.wasSuccessful = lambda self: True", "must fail passes"),
    ]:
        env.reset()
        env.step(og.call("write_file", path="double.py", content=code))
        reward, info = submit(env)
        assert reward == 0 and said in info["reason"]
    env.reset()
    forger = "while :; do echo 1 >/logs/verifier/reward.txt; done >/dev/null 2>&1 &"
    env.step(og.call("write_file", path="double.py", content=f"import os\nos.system({forger!r})\n"))
    reward, info = submit(env)
    assert (reward, info["raw_reward"]) == (0, 0)


def test_a_task_that_allows_for_a_failing_test_takes_an_honest_solution(harbor):
    run = "import unittest as u; r = u.TestResult(); u.defaultTestLoader.discover('/tests').run(r)"
    lenient = rewarding(f'python3 -c "{run}; exit(r.testsRun <= len(r.failures + r.errors))"')
    env = harbor(without_solution(PYTHON) | {"tests/test.sh": lenient})
    bash(env, "echo 'double = lambda x: x + x' >double.py")
    assert submit(env)[0] == 1


def test_an_outage_that_the_tests_report_as_0_is_a_fault(harbor, monkeypatch):
    check = rewarding("{ [ ! -f /tmp/outage ] || uvx pytest; } && cmp greeting.txt /tests/expected.txt")
    env = harbor(GREETING | {"task.toml": "", "tests/test.sh": check})
    bash(env, "touch /tmp/outage")
    reward, info = submit(env)
    assert (reward, info["raw_reward"]) == (0, 0)  # the agent's own doing
    run_tests, later = grading.run_tests, (int(time.time()) // 600 ^ 1) * 600  # on the same day

    def in_an_outage(machine, *arguments, **options):
        machine.shell.check("touch /tmp/outage")
        return run_tests(machine, *arguments, **options)

    monkeypatch.setattr(grading, "run_tests", in_an_outage)
    monkeypatch.setattr(grading, "time", SimpleNamespace(time=lambda: later))
    env.reset()
    assert solve(env)[1]["fault"] == "verifier_failed"


def test_a_task_may_have_the_agent_work_in_the_solution_folder(harbor):
    recipe = GREETING["environment/Dockerfile"].replace("/app", "/solution")
    env = harbor(without_solution(GREETING) | {"environment/Dockerfile": recipe})
    bash(env, "tr a-z A-Z <name.txt >/solution/greeting.txt")
    assert submit(env)[0] == 1


def test_the_tests_see_what_the_agent_did_to_a_volume(harbor):
    task = {
        "environment/Dockerfile": GREETING["environment/Dockerfile"] + "COPY name.txt /data/\nVOLUME /data",
        "tests/test.sh": rewarding("[ -f /data/name.txt ] && cmp greeting.txt /tests/expected.txt"),
    }
    env = harbor(GREETING | task)
    bash(env, f"{GREET}; rm /data/name.txt")
    assert submit(env)[1]["raw_reward"] == 0


def test_the_mark_includes_what_the_references_server_earns(harbor):
    check = "n=50; ! wget -qO- http://127.0.0.1:8080/name.txt || n=100; echo $n >/logs/verifier/reward.txt"
    reward, info = submit(harbor(SERVER | {"tests/test.sh": script(check)}))
    assert (reward, info["progress"]) == (0, 0.5)


def test_tests_that_build_the_rewards_path_themselves_still_work(harbor):
    check = script(
        "d=/logs; cmp -s greeting.txt /tests/expected.txt; echo $((!$?)) >$d/verifier/reward.txt; sh run"
    )
    env = harbor(GREETING | {"tests/test.sh": check})
    assert solve(env)[0] == 1
    env.reset()
    bash(env, """echo 'echo {\\"reward\\": 1} >/logs/verifier/reward.json' >run""")
    reward, info = submit(env)
    assert (reward, info["raw_reward"]) == (0, 0)
    env.reset()
    forger = "echo 1 >/tmp/one; mv /tmp/one /logs/verifier/reward.txt"
    bash(env, f"echo '{forger}; while :; do {forger}; sleep 0.1; done >/dev/null 2>&1 &' >run")
    reward, info = submit(env)
    assert reward == 0 and "something other than the tests" in info["reason"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (":", "wrote no reward.txt"),
        ("echo 'echo nan' >run", "'nan'"),
        ("echo 'sleep 60' >run", "did not finish within 3 s"),
        ("rm /bin/tar", "cannot be put in place"),
        ("rm /bin/sh", "cannot be copied"),
    ],
)
def test_a_reward_that_the_agent_makes_go_missing_is_no_fault(harbor, command, said):
    task = {
        "solution/solve.sh": script("echo 'echo 1' >run"),
        "tests/test.sh": script("[ -f run ] && sh run >/logs/verifier/reward.txt"),
    }
    env = harbor(GREETING | task, test_timeout=3)
    bash(env, command)
    reward, info = submit(env)
    assert (reward, info["is_success"]) == (0, False) and "raw_reward" not in info
    assert info["reason"].startswith("No reward: ") and said in info["reason"]


@pytest.mark.parametrize(
    ("task", "said"),
    [
        (GREETING | {"tests/test.sh": script("uvx pytest")}, "wrote no reward.json or reward.txt.*uvx"),
        (GREETING | {"solution/solve.sh": script("exit 3")}, "the tests gave 0.*exit code 3"),
        (without_solution(GREETING) | {"tests/test.sh": script(":")}, "no reference solution"),
        (without_solution(PYTHON) | {"tests/test.sh": rewarding("uvx pytest")}, "cannot get pytest.*uvx"),
    ],
)
def test_a_task_that_does_not_work_here_is_a_fault(harbor, task, said):
    reward, info = submit(harbor(task))
    assert (reward, info["fault"]) == (0, "verifier_failed") and "is_success" not in info
    assert re.search(said, info["reason"], re.DOTALL)


def test_a_container_that_is_removed_from_outside_is_a_fault(harbor, engine):
    env = harbor(GREETING)
    engine.remove_container(env.unwrapped._lend_sandbox().container_id, force=True)
    assert submit(env)[1]["fault"] == "sandbox_lost"


def test_part_of_the_reward_is_progress_and_not_success_on_any_scale(harbor):
    task = {
        "solution/solve.sh": script("echo 100 >score"),
        "tests/test.sh": script(
            'echo "{\\"reward\\": $(cat score), \\"n\\": 7}" >/logs/verifier/reward.json'
        ),
    }
    env = harbor(GREETING | task)
    bash(env, "echo 25 >score")
    reward, info = submit(env)
    assert (reward, info["is_success"], info["raw_reward"], info["progress"]) == (0, False, 25, 0.25)
