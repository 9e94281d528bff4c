"""What the backend suite cannot say of Apptainer: its images, its isolation, and who is to blame."""

import gzip
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import tarfile
from pathlib import Path

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core import storage
from orchard_gym.core.errors import ForkError
from orchard_gym.sandboxes import Limits, SandboxSpec, SandboxWrecked
from orchard_gym.sandboxes.apptainer.sandbox import ApptainerSandbox
from orchard_gym.sandboxes.runtimes import load_backend, start_first
from tests.envs.swe.projects import bash, calc_row, make_calc, submit
from tests.helpers import cli, pids_running, wait_until, write_rows
from tests.infra import apptainers, registry
from tests.infra.served import KEY
from tests.sandboxes.conftest import make_archive

pytestmark = [pytest.mark.apptainer, pytest.mark.usefixtures("apptainer")]


@pytest.fixture
def start(closing):
    return lambda **spec: closing(ApptainerSandbox(SandboxSpec(**spec)))


@pytest.fixture
def served(tmp_path):
    with registry.serving(tmp_path / "served") as server:
        yield server


def helpers_of(sandbox):
    """By program, the processes that Apptainer has started."""
    tasks = Path(f"/proc/{sandbox._process.child.pid}/task").glob("*/children")
    pids = [int(pid) for file in tasks for pid in file.read_text().split()]
    return {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in pids}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_the_backend_suite_passes_without_root(nobody):
    arguments = ["-q", "-p", "no:cacheprovider", "tests/sandboxes/test_backends.py"]
    said = nobody.python(
        "-m", "pytest", *arguments, ORCHARD_TEST_RUNTIME="apptainer", ORCHARD_TEST_STRICT="1"
    )
    assert int(re.search(r"(?m)^(\d+) passed in", said)[1]) >= 35


def test_an_image_is_pulled_once_and_never_offline(start, served, monkeypatch):
    name = served.push("team/tools", apptainers.dash_layer(), apptainers.to_tar({"opt/top": b"layer\n"}))
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    with pytest.raises(og.Fault, match=f"lacks the image {name}.*tasks fetch") as raised:
        start(image=name)
    assert (raised.value.code, served.requests) == ("image_unavailable", [])

    monkeypatch.delenv("ORCHARD_OFFLINE")
    assert start(image=name).run("cat /opt/top; echo $FROM_IMAGE; id -u").output == "layer\nyes\n0\n"
    served.requests.clear()
    assert start(image=f"{name}:latest").read("/opt/top") == b"layer\n"
    assert served.requests == []
    with pytest.raises(og.Fault, match=r"team/tools:absent cannot be pulled: .*404") as raised:
        start(image=f"{name}:absent")
    assert raised.value.code == "image_unavailable"


def test_a_registry_that_goes_silent_is_given_up(start, monkeypatch):
    monkeypatch.setattr("orchard_gym.sandboxes.apptainer.images._BUILD_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        name = f"127.0.0.1:{silent.getsockname()[1]}/team/silent"
        with pytest.raises(og.Fault, match="cannot be pulled: it took more than 1 s") as raised:
            start(image=name)
    assert (raised.value.code, pids_running(f"docker://{name}")) == ("image_unavailable", [])


@pytest.mark.parametrize("kind", ["a, b:c.sif", "saved:1.tar", "saved.tar.gz", "oci.tar"])
def test_an_image_may_be_a_file(start, tmp_path, monkeypatch, kind):
    if kind.endswith(".sif"):
        content = apptainers.sif(apptainers.DASH).read_bytes()
    else:
        content = (registry.oci_archive if "oci" in kind else apptainers.docker_archive)(
            apptainers.dash_layer()
        )
    (tmp_path / kind).write_bytes(gzip.compress(content, 1) if kind.endswith(".gz") else content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))  # other workers add to the shared one
    assert start(image=kind).run("echo $FROM_IMAGE").output == "yes\n"
    added = storage.cache_root().glob("images/*/*")
    assert [path.name for path in added] == ([] if kind.endswith(".sif") else ["image.sif"])


def test_files_of_other_users_in_a_sif_can_be_changed(start, apptainer, tmp_path):
    if os.geteuid():
        pytest.skip("only root can build such an image")
    with tarfile.open(fileobj=io.BytesIO(apptainers.dash_layer())) as layer:
        layer.extractall(tmp_path / "tree")
    os.chown(tmp_path / "tree/usr/bin/yes", 1234, 1234)
    build = [apptainer, "build", "--mksquashfs-args", "-comp lz4", tmp_path / "owned.sif", tmp_path / "tree"]
    subprocess.run(build, env={"PATH": f"{apptainer.parent}:{os.defpath}"}, check=True)
    assert start(image=str(tmp_path / "owned.sif")).run("rm /usr/bin/yes").exit_code == 0


@pytest.mark.parametrize(
    ("image", "problem"),
    [
        ("./folder", "is not a file"),
        ("absent.sif", "is not a file"),
        ("./recipe.def", "is neither a SIF file"),
        ("plain.tar", "is neither a SIF file"),
        ("plain.tgz", "is neither a SIF file"),
        ("torn.sif", "cannot be opened"),
        ("broken.tar", "cannot be converted"),
        ("library://alpine", "is no image"),
        ("--help", "is no image"),
        ("", "is no image"),
    ],
)
def test_what_is_no_image_is_refused(start, tmp_path, monkeypatch, image, problem):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    Path("folder").mkdir()
    Path("recipe.def").write_text("Bootstrap: scratch\n")
    make_archive("plain.tar", {"bin/sh": b""})
    make_archive("plain.tgz", {"bin/sh": b""})
    Path("torn.sif").write_bytes(apptainers.sif(apptainers.DASH).read_bytes()[:100])
    make_archive("broken.tar", {"manifest.json": b"["})
    with pytest.raises(og.Fault, match=problem) as raised:
        start(image=image)
    assert raised.value.code == "image_unavailable"


def test_the_service_opens_no_file_of_its_machine_as_an_image(services, monkeypatch):
    monkeypatch.setenv("ORCHARD_API_KEY", KEY)
    backend = load_backend(services("apptainer").url)
    with pytest.raises(og.Fault, match="not a file of the service's machine"):
        backend(SandboxSpec(image=str(apptainers.sif(apptainers.DASH))))
    sandbox = backend(SandboxSpec(image=apptainers.DASH))
    assert sandbox.run("echo $FROM_IMAGE").output == "yes\n"
    sandbox.close()


def test_the_users_apptainer_settings_do_not_reach_the_sandbox(start, tmp_path, monkeypatch):
    monkeypatch.setenv("APPTAINER_BIND", str(tmp_path))
    monkeypatch.setenv("APPTAINERENV_SECRET", "hunter2")
    sandbox = start()
    names = {line.partition("=")[0] for line in sandbox.run("env").output.split()}
    assert names == {"FROM_IMAGE", "HOME", "LANG", "PATH", "PWD", "SHLVL", "TZ", "_"}
    assert sandbox.run(f"test -e {tmp_path} || find ~ /home /sys /tmp /var/tmp -mindepth 1").output == ""


def test_a_sites_own_mounts_do_not_reach_the_sandbox(start, apptainer, tmp_path, monkeypatch, nobody):
    settings = (apptainer.parents[1] / "etc/apptainer/apptainer.conf").read_text()
    (nobody.home / "site.conf").write_text(f"{settings}\nbind path = {nobody.home}:/shared\n")
    (wrapper := nobody.home / "apptainer").write_text(
        f'#!/bin/sh\nPATH={apptainer.parent}:$PATH exec {apptainer} -c {nobody.home}/site.conf "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("ORCHARD_APPTAINER", str(wrapper))
    assert start().run("test -e /shared").exit_code == 1


def test_localhost_works_and_the_network_only_on_request(start):
    own = "from socket import *; s = create_server(('localhost', 0)); create_connection(s.getsockname())"
    assert start().run(f'python3 -c "{own}"').exit_code == 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert start(network=True).run(f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}").exit_code == 0


def test_the_cache_cannot_be_changed_from_inside(start, archives):
    folder = '/opt/a, "b":c'
    sandbox = start(archives={folder: archives["/opt/tools"]})
    assert "Read-only" in sandbox.run(f"echo x >>'{folder}/tool.txt'").output
    assert sandbox.run(f"umount '{folder}'").exit_code
    assert sandbox.read(f"{folder}/tool.txt") == b"tool\n"


def test_a_fork_holds_changes_to_the_image(start, closing):
    parent = start()
    parent.run(
        "rm /usr/bin/yes; rm -r /usr/lib/locale; mkdir /usr/lib/locale; echo x >/opt.txt; chmod 0 /opt.txt"
    )
    look = "test -e /usr/bin/yes; echo $?; ls -A /usr/lib/locale; cat /opt.txt"
    assert closing(parent.fork()).run(look).output == "1\nx\n"
    parent.run("rm /bin/sh /usr/bin/sh")
    with pytest.raises(ForkError, match="does not start"):
        parent.fork()


@pytest.mark.parametrize("victim", ["apptainer", "bash", "squashfuse_ll", "fuse-overlayfs"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_from_outside_is_a_fault_or_harmless_and_leaves_nothing(start, victim, how):
    sandbox = start()
    pids = helpers_of(sandbox) | {"apptainer": sandbox._process.child.pid}
    os.kill(pids[victim], how)
    if how == signal.SIGTERM and victim in ("apptainer", "bash"):  # PID 1 ignores it
        assert sandbox.run("sleep 0.2; echo alive").output == "alive\n"
        sandbox.close()
    else:
        wait_until(lambda: not is_running(pids[victim]))
        with pytest.raises(og.Fault, match="from outside") as raised:
            sandbox.run("cat /usr/bin/git >/dev/null")
        assert raised.value.code == "sandbox_lost"
    wait_until(lambda: not any(map(is_running, pids.values())))


def test_what_commands_do_to_the_shell_is_never_a_fault(start, monkeypatch):
    monkeypatch.setattr("orchard_gym.sandboxes.shell.PATIENCE", 3)
    sandbox = start()
    for code in (
        "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))",
        "import ctypes; assert ctypes.CDLL(None).ptrace(16, 1, 0, 0) == 0",
    ):
        assert sandbox.run(f"python3 -c '{code}'").exit_code == 1
    sandbox = start(limits=Limits(memory_bytes=100 * 2**20))
    try:
        sandbox.run("head -c 300000000 /dev/zero >/tmp/large")
        sandbox.run("cat /usr/bin/git >/dev/null")
    except SandboxWrecked:
        assert sandbox.memory  # files count as memory only in a control group


def test_auto_takes_apptainer_last():
    for spec, expected in ((SandboxSpec(), "local"), (SandboxSpec(image_required=True), "apptainer")):
        name, sandbox = start_first("auto", spec)
        sandbox.close()
        assert name == expected


def test_doctor_starts_it(tmp_path):
    def said(**variables):
        no_browser = {"PATH": os.defpath, "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
        rows = cli("doctor", "--json", env=os.environ | no_browser | variables).stdout
        return re.search(r'"apptainer": (\{.*?\})', rows)[1]

    assert re.search(r"true.*apptainer version .*python:3.12-bookworm starts", said())
    assert re.search(r"false.*conda install", said(ORCHARD_APPTAINER="absent"))


def test_a_built_in_task():
    with gym.make("Orchard/SWE-v0", runtime="apptainer", task_id="ledger/1") as env:
        env.reset()
        with og.fork(env) as untouched:
            assert submit(untouched)[0] == 0
        env.step(og.oracle_action(env))
        with og.fork(env) as branch:
            assert submit(branch)[0] == 1


def test_a_row_on_its_image(served, tmp_path):
    (repository := tmp_path / "calc").mkdir()
    row = calc_row(make_calc(repository)) | apptainers.image_fields(served, repository)
    shutil.rmtree(repository)
    rows = write_rows(tmp_path / "rows.jsonl", [row])
    with gym.make("Orchard/SWE-v0", runtime="apptainer", taskset=str(rows)) as env:
        env.reset()
        look = "pwd; umount .git 2>/dev/null; git log --all --format=%s; git tag; git status --short"
        assert bash(env, look) == "/testbed\nInitial commit\n"
        with og.fork(env) as untouched:
            assert submit(untouched)[0] == 0
        env.step(og.oracle_action(env))
        assert bash(env, "git commit -qam Fix && git log --format=%s") == "Fix\nInitial commit\n"
        assert submit(env)[0] == 1
