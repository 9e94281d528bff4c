"""The suite that every backend passes. For your own: ORCHARD_TEST_RUNTIME=module:Class pytest THIS_FILE."""

import os
import random
import socket
import threading

import pytest

import orchard_gym as og
from orchard_gym.sandboxes import CommandResult, Limits
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra.cluster import POD_PIDS_LIMIT
from tests.sandboxes.conftest import BACKENDS, marked

MiB = 2**20


def test_output_and_exit_code(sandbox):
    assert sandbox.run(
        "echo out; echo err >&2; echo dev >/dev/stderr; printf end; (exit 7)"
    ) == CommandResult(output="out\nerr\ndev\nend", exit_code=7)
    assert sandbox.run("") == CommandResult(output="", exit_code=0)


def test_commands_arrive_as_written(sandbox):
    text = "a 'b' \"c\" $d `e` \\n \\ %s !f\r\n\tñ 日本 🙂\n" + "x" * 100_000
    assert sandbox.run(f"cat <<'END'\n{text}\nEND", max_output=MiB).output == text + "\n"


def test_directory_and_exported_variables_last(sandbox):
    sandbox.run('mkdir "/tmp/a \'b" && cd "/tmp/a \'b"; export A=\'1\n"2 $x ñ\'; B=private; unset LANG')
    assert sandbox.run('pwd; echo "$A|$B|$LANG"').output == "/tmp/a 'b\n1\n\"2 $x ñ||\n"
    assert sandbox.run("cd - >/dev/null; pwd").output == "/workspace\n"


def test_a_spec_sets_variables(start):
    sandbox = start(variables={"A": "1\n'$(2)'", "TZ": "CET", "PATH": "/nowhere"})
    assert sandbox.run('echo "$A $TZ $PATH"; unset A').output == "1\n'$(2)' CET /nowhere\n"
    sandbox.write("file", b"still works")
    assert (sandbox.read("file"), sandbox.run("echo $A").output) == (b"still works", "\n")


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("exit 3", 3),
        ("set -e; false; echo not reached", 1),
        ("set -eux -o noclobber", 0),
        ("trap 'echo bye' EXIT; (exit 4)", 4),
        ("exec >/dev/null 2>&1 3>&- 9>/tmp/lock", 0),
    ],
)
def test_state_survives_how_a_command_ends(sandbox, command, exit_code):
    assert sandbox.run(f"cd /tmp; export A=1; {command}").exit_code == exit_code
    assert sandbox.run("false; echo $PWD $A").output == "/tmp 1\n"


def test_the_shell_survives_abuse(sandbox):
    sandbox.run("export KEPT=yes")
    for command in (
        "exec echo replaced",
        "cat; read line",
        "if then (",
        "echo 'unclosed",
        "kill -9 -1",
        "kill -9 0",
        "kill 0",
        "for signal in $(seq 1 64); do kill -$signal 1; done",
        "kill -9 $$ $PPID",
        "break; continue; return",
        "set",
        "head -c 100000 /dev/urandom",
        "head -c 9999 /dev/urandom >/proc/1/fd/3; head -c 9999 /dev/urandom >/proc/1/fd/1",
        "mkdir /tmp/doomed; cd /tmp/doomed; rmdir /tmp/doomed",
    ):
        assert not sandbox.run(command, timeout=20).timed_out, command
        assert sandbox.run("echo $KEPT") == CommandResult(output="yes\n", exit_code=0), command


def test_exec_and_kill_report_their_status(sandbox):
    assert sandbox.run("exec sh -c 'echo hi; exit 9'") == CommandResult(output="hi\n", exit_code=9)
    assert sandbox.run("sh -c 'kill -9 $PPID'; sleep 5").exit_code == 137


def test_binary_output_is_text(sandbox):
    assert sandbox.run(r"printf 'a\377b'").output == "a\ufffdb"


def test_a_flood_keeps_its_head_and_tail(sandbox):
    result = sandbox.run("echo first; head -c 50000000 /dev/zero; echo last", max_output=100)
    assert result.output == "first\n" + "\0" * 44 + "\n[... 49999911 bytes cut ...]\n" + "\0" * 45 + "last\n"


def test_a_timeout_ends_that_commands_processes_only(sandbox):
    earlier, child, orphan = unique_sleep(), unique_sleep(), unique_sleep()
    sandbox.run(f"export A=1; sleep {earlier} &")
    result = sandbox.run(
        f"echo begun; trap '' TERM; sleep {child} & (setsid sleep {orphan} &); while :; do :; done", timeout=1
    )
    assert (result.output, result.timed_out, result.exit_code) == ("begun\n", True, 124)
    alive = sandbox.run("cat /proc/[0-9]*/cmdline; echo $A").output
    assert (earlier in alive, child in alive, orphan in alive, alive[-2:]) == (True, False, False, "1\n")


@pytest.mark.parametrize("command", ["yes", "kill -STOP 0; sleep 100", "exec sleep 100"])
def test_other_ways_to_hang(sandbox, command):
    assert sandbox.run(command, timeout=0.3).timed_out
    assert sandbox.run("echo back").output.endswith("back\n")


def test_a_noisy_background_job_does_not_corrupt_files(sandbox):
    data = random.Random(0).randbytes(3 * MiB)
    sandbox.run("yes noise &")
    sandbox.write("data", data)
    assert sandbox.read("data") == data
    assert sandbox.run("exit 5").exit_code == 5


@pytest.mark.parametrize("path", ["plain", "-rf", "new/deep er/'q\" $(touch x)\n*.ñ", "/tmp/absolute"])
def test_files_round_trip(sandbox, path):
    for data in (bytes(range(256)), b"", b"no newline"):
        sandbox.write(path, data)
        assert sandbox.read(path) == data
    assert sandbox.run("ls x").exit_code


def test_a_large_file_round_trips(sandbox):
    data = random.Random(0).randbytes(17 * MiB)
    sandbox.write("large", data)
    assert sandbox.read("large") == data
    with pytest.raises(OSError, match=f"larger than {len(data) - 1} bytes"):
        sandbox.read("large", max_bytes=len(data) - 1)


def test_file_errors(sandbox):
    sandbox.run("mkdir folder; mkfifo pipe; echo 12345 >file")
    with pytest.raises(FileNotFoundError):
        sandbox.read("missing")
    with pytest.raises(IsADirectoryError):
        sandbox.read("folder")
    with pytest.raises(OSError, match="larger than 5 bytes"):
        sandbox.read("file", max_bytes=5)
    for path in ("pipe", "/dev/zero"):
        with pytest.raises(OSError, match="Not a regular file"):
            sandbox.read(path)
    for path in ("folder", "pipe", "file/below", "/proc/absent/file"):
        with pytest.raises(OSError, match=path):
            sandbox.write(path, b"touch ran\n")
    assert sandbox.run("ls").output.split() == ["file", "folder", "pipe"]
    assert sandbox.read("file", max_bytes=6) == b"12345\n"


def test_archives_are_in_place_and_never_change(start, archives):
    first = start(archives=archives, writable=("/opt/spare",))
    result = first.run(
        "cat a.txt /opt/tools/tool.txt && echo changed >a.txt && rm -r lib && touch /opt/spare/x"
    )
    assert result == CommandResult(output="a\ntool\n", exit_code=0)
    assert start(archives=archives).run("cat a.txt lib/old.txt").output == "a\nold\n"


def test_a_fork_is_complete_and_independent(start, closing, archives):
    parent = start(archives=archives)
    parent.run(
        "echo edited >a.txt; rm gone.txt; rm -r lib; mkdir lib; echo new >lib/new.txt; chmod 755 a.txt; "
        "ln -s /etc/passwd link; echo t >/tmp/t; echo h >~/h; export A=1; cd lib"
    )
    look = "pwd; echo $A; cd /workspace; find . | sort; cat a.txt /tmp/t ~/h; stat -c '%a %Y' a.txt"
    look += "; readlink link"
    child = closing(parent.fork())
    grandchild = closing(child.fork())
    seen = parent.run(look).output
    assert seen.startswith("/workspace/lib\n1\n.\n./a.txt\n./lib\n./lib/new.txt\n./link\nedited\nt\nh\n755 ")
    assert child.run(look).output == seen
    child.run("echo child >a.txt; export A=2")
    assert parent.run("cat a.txt; echo $A").output == "edited\n1\n"
    parent.close()
    child.close()
    assert grandchild.run(look).output == seen


def test_a_fork_beside_a_busy_background_job(sandbox, closing):
    sandbox.run("echo kept >kept; while :; do mkdir -p a/b; echo x >a/b/c; rm -r a; done &")
    for _ in range(3):
        assert closing(sandbox.fork()).read("kept") == b"kept\n"


def test_nothing_of_the_host_is_visible(start, backend, monkeypatch, tmp_path):
    monkeypatch.setenv("HOST_SECRET", "hunter2")
    (tmp_path / "private").write_text("x")
    sandbox = start()
    assert "hunter2" not in sandbox.run("env; cat /proc/[0-9]*/environ").output
    for path in (tmp_path / "private", __file__, og.__file__, os.environ["ORCHARD_CACHE"]):
        assert sandbox.run(f"test -e {path}").exit_code == 1
    most = 20 if "plain" in backend else 3  # there the processes that cap the output are inside too
    assert len(sandbox.run("echo /proc/[0-9]*").output.split()) <= most
    assert sandbox.run("hostname; date +%Z").output == "sandbox\nUTC\n"


def test_there_is_no_network(sandbox, backend):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = sandbox.run(f"echo hi >/dev/tcp/127.0.0.1/{port} || nc 127.0.0.1 {port}", timeout=10)
        assert result.exit_code not in (0, 124)
    if "kubernetes" not in backend:  # a pod has a route, which a network policy closes
        assert sandbox.run("cat /proc/net/route | wc -l").output.strip() in ("0", "1")


def test_exhausted_memory_is_an_observation(start):
    sandbox = start(limits=Limits(memory_bytes=64 * MiB))
    result = sandbox.run("head -c 500000000 /dev/zero | tail -n 1 >/dev/null")
    assert result.exit_code and not result.timed_out
    assert sandbox.run("echo alive").output == "alive\n"


# Orchard Env's API has no field for this limit.
@pytest.mark.parametrize("backend", marked(name for name in BACKENDS if "plain" not in name), indirect=True)
def test_the_process_limit_holds(start, backend):
    limit = POD_PIDS_LIMIT if "kubernetes" in backend else 20  # there it is the node's setting
    sandbox = start(limits=Limits(processes=limit))
    sandbox.run("for i in $(seq 300); do sleep 100 & echo >>started; done", timeout=limit / 40 + 0.5)
    assert limit // 2 <= len(sandbox.read("started")) < limit


def test_a_timeout_ends_a_fork_bomb(start):
    sandbox = start(limits=Limits(processes=30))
    sandbox.run("bomb() { bomb | bomb; }; (bomb); while :; do :; done", timeout=1)
    assert sandbox.run("echo alive").output.endswith("alive\n")


def test_the_disk_limit_holds(start):
    sandbox = start(limits=Limits(disk_bytes=4 * MiB))
    assert sandbox.run("head -c 9000000 /dev/zero >big").exit_code
    assert len(sandbox.read("big")) <= 4 * MiB
    sandbox.run("rm big")
    with pytest.raises(OSError, match="No space"):
        sandbox.write("big", b"touch ran\n" * 450_000)
    assert sandbox.run("rm big; ls") == CommandResult(output="", exit_code=0)


def test_close_ends_everything(sandbox):
    word = unique_sleep()
    sandbox.run(f"(setsid sleep {word} &)")
    wait_until(lambda: pids_running(word))
    sandbox.close()
    sandbox.close()
    assert not pids_running(word)
    with pytest.raises(og.Fault, match="closed"):
        sandbox.run("true")


def test_a_sandbox_outlives_the_thread_that_started_it(start):
    started = []
    thread = threading.Thread(target=lambda: started.append(start()))
    thread.start()
    thread.join()
    assert started[0].run("sleep 0.1; echo alive").output == "alive\n"
