"""Who is to blame when a sandbox dies, and what is left when its owner does."""

import errno
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import orchard_gym as og
from orchard_gym.core import storage
from orchard_gym.sandboxes import SandboxSpec, SandboxWrecked
from orchard_gym.sandboxes.docker import OWNER_LABEL, DockerSandbox
from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.local.sandbox import LocalSandbox, best_storage
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra import images
from tests.sandboxes.conftest import BACKENDS, marked

OWNER = """
import sys
from orchard_gym.core.storage import owner
from orchard_gym.sandboxes import SandboxSpec
from tests.sandboxes.conftest import BACKENDS

make, image = BACKENDS[sys.argv[1]]
sandbox = make(SandboxSpec(image=image)).fork()
sandbox.run(f"(setsid sleep {sys.argv[2]}0 &)")
print(owner(), flush=True)
sandbox.run(sys.argv[3])
"""


@pytest.mark.parametrize("backend", marked(name for name in BACKENDS if "service" not in name), indirect=True)
def test_a_killed_run_leaves_nothing(backend, request, monkeypatch):
    monkeypatch.setenv("ORCHARD_K8S_GRACE", "8")
    word = unique_sleep()
    command = [sys.executable, "-c", OWNER, backend, word]
    with subprocess.Popen([*command, f"sleep {word}1"], stdout=subprocess.PIPE, text=True) as process:
        owner = process.stdout.readline().strip()
        wait_until(lambda: pids_running(f"{word}0") and pids_running(f"{word}1"))
        process.kill()
    wait_until(lambda: not pids_running(f"{word}0") and not pids_running(f"{word}1"))

    subprocess.run([*command, "true"], check=True, capture_output=True)
    assert not list(storage.scratch_root().glob(f"{owner}*"))
    assert not list(Path("/sys/fs/cgroup/memory").glob(f"**/{owner}-*"))
    if backend.startswith("docker"):
        engine, label = request.getfixturevalue("engine"), {"label": f"{OWNER_LABEL}={owner}"}
        assert engine.containers(all=True, filters=label) == engine.images(all=True, filters=label) == []
    if backend == "kubernetes":
        cluster = request.getfixturevalue("cluster")
        wait_until(lambda: not cluster.get("pods", "-A", "-l", f"orchard-gym/owner={owner}")["items"])


def test_a_forked_process_leaves_its_parents_sandbox_alone(sandbox):
    if not (child := os.fork()):
        sandbox.close()
        os._exit(0)
    os.waitpid(child, 0)
    assert sandbox.run("echo alive").output == "alive\n"


def test_a_local_sandbox_killed_from_outside_is_a_fault(closing):
    sandbox = closing(LocalSandbox(SandboxSpec()))
    os.kill(sandbox._process.child.pid, signal.SIGKILL)
    with pytest.raises(og.Fault, match="killed from outside"):
        sandbox.run("sleep 5")


def test_a_launcher_killed_as_it_starts_leaves_no_child_to_wait_for(monkeypatch):
    best_storage()
    word = unique_sleep()
    launcher = ["sh", "-c", f"sleep {word} & kill -KILL $$"]
    monkeypatch.setattr("orchard_gym.sandboxes.local.sandbox.launch_command", lambda *_, **__: launcher)
    monkeypatch.setattr("orchard_gym.sandboxes.shell._START_PATIENCE", 20)
    with pytest.raises(og.Fault, match="did not start"):
        LocalSandbox(SandboxSpec())
    assert not pids_running(word)


def test_only_a_skeleton_in_use_is_kept(tmp_path, monkeypatch):
    def fill_the_disk(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("ORCHARD_SCRATCH", str(tmp_path))
    monkeypatch.setattr(files, "hand_over", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        files.skeleton(SandboxSpec())
    all_built = threading.Barrier(3)
    monkeypatch.setattr(files, "hand_over", lambda folder: all_built.wait(60))
    with ThreadPoolExecutor(3) as pool:
        folders = {skeleton.folder for skeleton in pool.map(files.skeleton, [SandboxSpec()] * 3)}
    assert list(storage.scratch().iterdir()) == list(folders)
    assert len(folders) == 1


@pytest.mark.parametrize(
    "attack",
    [
        "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))",
        "import ctypes; assert ctypes.CDLL(None).ptrace(16, 1, 0, 0) == 0",
    ],
)
def test_nothing_inside_can_stage_a_kill_from_outside(closing, attack):
    sandbox = closing(LocalSandbox(SandboxSpec()))
    assert sandbox.run(f"python3 -c '{attack}'").exit_code == 1
    assert sandbox.run("echo alive").output == "alive\n"


@pytest.mark.docker
@pytest.mark.parametrize(
    ("stop", "cause"),
    [("kill", "stopped from outside"), ("remove_container", "was removed|from outside|removing")],
)
def test_a_container_ended_from_outside_is_a_fault(engine, closing, stop, cause):
    sandbox = closing(DockerSandbox(SandboxSpec(image=images.BASH)))
    getattr(engine, stop)(sandbox.container_id, **({} if stop == "kill" else {"force": True}))
    with pytest.raises(og.Fault, match=cause):
        sandbox.run("true")


@pytest.mark.docker
def test_a_container_ended_from_inside_is_a_failure(engine, closing, monkeypatch):
    monkeypatch.setattr("orchard_gym.sandboxes.shell.PATIENCE", 3)
    sandbox = closing(DockerSandbox(SandboxSpec()))
    with pytest.raises(SandboxWrecked):
        sandbox.run("python3 -c 'import resource as r; r.prlimit(1, r.RLIMIT_NOFILE, (0, 0))'; sleep 1")
        sandbox.run("true", timeout=1)


@pytest.mark.docker
def test_a_long_chain_of_container_forks(engine, monkeypatch):
    monkeypatch.setattr("orchard_gym.sandboxes.docker._MAX_LAYERS", 3)
    sandbox = DockerSandbox(SandboxSpec(image=images.BASH))
    for number in range(6):
        sandbox.run(f"echo {number} >>log; export N={number}")
        parent, sandbox = sandbox, sandbox.fork()
        parent.close()
    assert sandbox.run("cat log; echo $N").output.split() == list("0123455")
    assert len(engine.inspect_image(sandbox._image)["RootFS"]["Layers"]) <= 3
    sandbox.close()
    label = {"label": f"{OWNER_LABEL}={storage.owner()}"}
    assert engine.containers(all=True, filters=label) == []


@pytest.mark.parametrize("backend", marked(["local", "docker-bash", "docker-busybox"]), indirect=True)
@pytest.mark.parametrize("before", ["true", "false"])
def test_a_command_ended_by_a_signal_does_not_report_an_earlier_status(sandbox, before):
    assert sandbox.run(f"cd /tmp; {before}; sh -c 'kill $PPID'; sleep 5").exit_code == 143
    assert sandbox.run("cd /etc; exit 0").exit_code == 0
    assert sandbox.run("pwd").output == "/etc\n"


@pytest.mark.parametrize("backend", marked(["service-kubernetes"]), indirect=True)
def test_without_bash_an_earlier_job_goes_on_after_a_crowd_is_ended(sandbox):
    sandbox.run("(until [ -e go ]; do sleep 0.05; done; touch went) &")
    assert sandbox.run("for i in $(seq 60); do sleep 100 & done; wait", timeout=3).timed_out
    assert sandbox.run("touch go; until [ -e went ]; do sleep 0.05; done", timeout=20).exit_code == 0
