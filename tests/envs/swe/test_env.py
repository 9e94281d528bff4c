import contextlib
import os
import pickle
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import psutil
import pytest

import orchard_gym as og
from tests.envs.swe.projects import FIX, bash, calc_row, submit, write
from tests.helpers import wait_until, write_rows

MiB = 2**20


@pytest.fixture
def env(swe, offline_calc):
    return swe(taskset=offline_calc)


def test_making_an_env_starts_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")
    env = gym.make("Orchard/SWE-v0")
    assert [tool["function"]["name"] for tool in og.get_tools(env)] == [
        *("bash", "view_file", "edit_file", "write_file", "submit")
    ]
    assert len(og.get_tasks(env)) == 24
    assert gym.envs.registration.EnvSpec.from_json(env.spec.to_json()) == env.spec
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runtime": "host"}, "runtime must be auto, local, docker, kubernetes"),
        ({"runtime": "pathlib:Path"}, "it lacks run, read, write, fork, close"),
        ({"taskset": "startr"}, "neither a path nor a built-in taskset"),
        ({"task_id": "ledger/99"}, "Did you mean ledger/"),
        ({"plain_text": "bash"}, "plain_text"),
        ({"command_timeout": 0}, "command_timeout"),
        ({"limits": {"cpus": 1}}, "limits.cpus"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(og.InputError, match=message):
        gym.make("Orchard/SWE-v0", **options)


def test_bash_reports_output_status_and_timeouts(swe, offline_calc):
    env = swe(taskset=offline_calc, command_timeout=0.5)
    assert bash(env, "cd calc; export A=1") == "(no output)"
    assert bash(env, "printf $PWD$A; exit 3") == "/workspace/calc1\n[exit code 3]"
    assert bash(env, "echo begun; sleep 60") == "begun\n[stopped after 0.5 seconds]"
    assert bash(env, "printf 'a\\0b'") == "a\ufffdb"
    assert bash(env, "echo a\0b") == "Error: A command cannot hold a NUL character."


def test_one_bash_fence_is_a_command(env):
    assert env.step("<think>```bash\ntouch no\n```</think>Look:\n```bash\nls\n```")[0]["text"] == (
        "README\ncalc\ntests\n"
    )
    for action in ("touch no", "```bash\ntouch no\n```\n```bash\ntouch no\n```", "```bash\ntouch no"):
        obs, *_, info = env.step(action)
        assert info["format_error"] and "```bash\nls\n```" in obs["text"]
    assert bash(env, "git status --short") == "(no output)"


def test_plain_text_can_be_a_command(swe, offline_calc):
    env = swe(taskset=offline_calc, plain_text="shell")
    assert env.step("<think>rm README</think>cat README")[0]["text"] == "calc\n"
    assert env.step('{"name": "bash", "arguments": {"command": "ls"')[4]["format_error"]


def test_what_the_env_controls_repeats(swe, offline_calc, runtime):
    look = (
        "pwd; cat /proc/sys/kernel/hostname; echo $TZ $LANG; git log --format='%H %ad'; "
        'python -c \'import os; print(hash("a"), os.stat("README").st_mtime)\''
    )
    first, second = (swe(taskset=offline_calc, runtime=runtime) for _ in range(2))
    assert bash(first, look) == bash(second, look)
    assert bash(first, look).startswith("/workspace\nsandbox\nUTC C.UTF-8\n")
    for env in (first, second):
        bash(env, f"{FIX}; python -c 'print(set(\"abcdefgh\"))' >order")
    assert submit(first)[1]["patch"] == submit(second)[1]["patch"] != ""


def test_reset_forgets_the_last_episode(env):
    bash(env, "touch new /tmp/new ~/new; cd /tmp; export A=1")
    env.reset()
    assert bash(env, "echo $PWD$A; git status --short; ls -A /tmp; ls -A ~") == "/workspace\n"


def test_a_branch_is_scored_on_its_own_work(swe, offline_calc, runtime):
    env = swe(taskset=offline_calc, runtime=runtime)
    bash(env, "echo shared >note; export A=1; cd calc")
    with og.fork(env) as branch:
        assert submit(env)[0] == 0
        env.close()
        assert bash(branch, f"echo $A $PWD; cd ..; cat note; {FIX}") == "1 /workspace/calc\nshared\n"
        assert submit(branch)[0] == 1


@pytest.mark.parametrize(("score_at_limit", "ending"), [(False, (0, False, True)), (True, (1, True, True))])
def test_the_step_limit(swe, offline_calc, score_at_limit, ending):
    env = swe(taskset=offline_calc, max_steps=1, score_at_limit=score_at_limit)
    _, *result, info = env.step(og.call("bash", command=FIX))
    assert tuple(result) == ending
    assert "+    return a + b" in info["patch"]


@pytest.mark.parametrize(
    "command",
    [
        "cat /dev/zero >/tmp/full",
        "rm -rf /workspace/* /workspace/.git /tmp/* ~",
        "chmod -R 000 /workspace /tmp",
        "head -c 40000000 /dev/urandom >huge",
        "mkfifo pipe; ln -s /dev/zero zero; mkdir -p .gitignore.d/.git",
        "python -c 'x = bytearray(2**30)'; kill -9 -1",
        "rm -rf /opt/orchard /usr/bin/git /bin/sh /usr/bin/env",
    ],
)
def test_what_the_agent_breaks_is_never_a_fault(swe, offline_calc, runtime, command):
    env = swe(
        taskset=offline_calc, runtime=runtime, limits={"disk_bytes": 96 * MiB, "memory_bytes": 512 * MiB}
    )
    _, reward, terminated, _, info = env.step(og.call("bash", command=command))
    if not terminated:
        reward, info = submit(env)
    assert (reward, info["is_success"], info.get("fault")) == (0, False, None)


def test_a_patch_too_large_to_deliver_is_a_failure(swe, offline_calc):
    env = swe(taskset=offline_calc, limits={"disk_bytes": 20 * MiB})
    bash(env, "seq 150000 >a; for i in $(seq 16); do ln a a$i; done")
    assert submit(env)[0] == 0


def test_a_full_disk_does_not_cost_a_fix_its_reward(swe, offline_calc):
    env = swe(taskset=offline_calc, limits={"disk_bytes": 20 * MiB})
    bash(env, f"{FIX}; cat /dev/zero >/tmp/full")
    assert submit(env)[0] == 1


def test_a_cache_removed_during_an_episode_is_a_fault(swe, offline_calc, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
    env = swe(taskset=offline_calc)
    bash(env, FIX)
    shutil.rmtree(tmp_path / "cache")
    assert og.finish(env)[4]["fault"] == "setup_failed"


def test_a_sandbox_killed_from_outside_is_a_fault(env):
    os.kill(env.unwrapped._sandbox._process.child.pid, signal.SIGKILL)
    _, *ending, info = env.step(og.call("bash", command="sleep 5"))
    assert (*ending, info["fault"], "is_success" in info) == (0, False, True, "sandbox_lost", False)
    env.reset()
    assert bash(env, "echo back") == "back\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_test_run_killed_from_outside_does_not_cost_a_fix_its_reward(env, number):
    def test_runs():
        return [each for each in psutil.Process().children(recursive=True) if is_test_run(each)]

    def is_test_run(process):
        with contextlib.suppress(psutil.Error):
            return process.cmdline()[1:3] == ["-m", "unittest"]

    bash(env, f"{FIX}; echo 'import time; time.sleep(1)' >>calc/__init__.py")
    with ThreadPoolExecutor(1) as pool:
        grading = pool.submit(submit, env)
        wait_until(test_runs)
        test_runs()[0].send_signal(number)
        assert grading.result()[0] == 1


def test_an_env_works_on_after_its_first_reset_was_a_fault(calc_repository, tmp_path):
    good = calc_row(calc_repository)
    rows = write_rows(tmp_path / "rows.jsonl", [good, good | {"instance_id": "bad", "base_commit": "0" * 40}])
    with gym.make("Orchard/SWE-v0", taskset=str(rows)) as env:
        with pytest.raises(og.Fault, match=r"Commit 0+ of .* cannot be fetched") as raised:
            env.reset(options={"task_id": "bad"})
        assert pickle.loads(pickle.dumps(raised.value)).code == "download_failed"
        env.reset(options={"task_id": "acme__calc-1"})
        assert bash(env, "cat README") == "calc\n"


def tool(env, name, **arguments):
    return env.step(og.call(name, **arguments))[0]["text"]


def test_viewing(env):
    write(env, {"long": "".join(f"line {number}\n" for number in range(1, 3001)), "empty": ""})
    bash(env, "printf 'a\\0' >blob; cd tests")
    assert tool(env, "view_file", path="long", start_line=2, end_line=3) == "     2\tline 2\n     3\tline 3"
    assert tool(env, "view_file", path="long").endswith("to 3000 cut; go on with start_line=1008 ...]")
    assert tool(env, "view_file", path="empty") == "(empty file)"
    for path, start, message in (
        ("long", 3001, "There are no such lines: the file has 3000."),
        ("blob", 1, "blob is a binary file."),
        ("calc", 1, "calc: Is a directory."),
        ("none", 1, "none: No such file or directory."),
    ):
        assert tool(env, "view_file", path=path, start_line=start) == f"Error: {message}"


def test_editing_keeps_every_other_byte(env):
    bash(env, "printf 'caf\\351\\r\\none\\r\\ntwo\\r\\naaa\\r\\n' >file; chmod 755 file")
    assert "does not occur" in tool(env, "edit_file", path="file", old="three", new="")
    assert "more than once in file (lines 4 and 4)" in tool(env, "edit_file", path="file", old="aa", new="")
    assert "is empty" in tool(env, "edit_file", path="file", old="", new="x")
    assert "     3\t$(2)" in tool(env, "edit_file", path="file", old="one\ntwo", new="1\n$(2)")
    assert env.unwrapped._sandbox.read("file") == b"caf\xe9\r\n1\r\n$(2)\r\naaa\r\n"
    assert bash(env, "stat -c %a file") == "755\n"
