import contextlib
import dataclasses
import os
import tempfile
from pathlib import Path

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.sandboxes import SandboxSpec, unpack_archives
from orchard_gym.sandboxes.local.sandbox import LocalSandbox
from orchard_gym.sandboxes.runtimes import start_first


@pytest.fixture
def denied_bubblewrap(tmp_path, monkeypatch):
    """Installed, but refused a namespace, as under Ubuntu 24.04's AppArmor rules."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: denied' >&2; exit 1\n")
        Path(folder, "bwrap").chmod(0o755)
        (tmp_path / "switch").write_text("1\n")
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        monkeypatch.setattr("orchard_gym.sandboxes.local.sandbox._APPARMOR_SWITCH", tmp_path / "switch")
        yield


def chosen(**spec):
    name, sandbox = start_first("auto", SandboxSpec(**spec))
    sandbox.close()
    return name


@pytest.mark.docker
def test_auto_prefers_local_unless_the_task_needs_its_image(engine):
    assert (chosen(), chosen(image_required=True)) == ("local", "docker")


@pytest.mark.docker
def test_auto_takes_docker_where_bubblewrap_is_denied(engine, denied_bubblewrap):
    assert chosen() == "docker"


def test_with_no_sandbox_auto_says_what_to_do(denied_bubblewrap, monkeypatch):
    with pytest.raises(og.Fault, match=r"(?s)uid map: denied.*sudo sysctl.*Install and start Docker"):
        chosen()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(og.Fault, match="apt-get install bubblewrap"):
        chosen()


@pytest.mark.docker
def test_a_missing_image_is_named(engine, monkeypatch):
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    with pytest.raises(og.Fault, match="lacks the image localhost/absent") as raised:
        start_first("docker", SandboxSpec(image="localhost/absent"))
    assert raised.value.code == "image_unavailable"


class OwnBackend:
    """Has the five methods and nothing more."""

    def __init__(self, spec, inner=None):
        folders = tuple(spec.archives.keys() - {spec.workdir})
        self.inner = inner or LocalSandbox(
            dataclasses.replace(spec, archives={}, writable=spec.writable + folders)
        )
        if inner is None:
            unpack_archives(self.inner, spec.archives)
            self.inner.write("/tmp/backend", b"own")

    def run(self, command, **options):
        return self.inner.run(command, **options)

    def read(self, path, **options):
        return self.inner.read(path, **options)

    def write(self, path, data):
        self.inner.write(path, data)

    def fork(self):
        return OwnBackend(self.inner.spec, self.inner.fork())

    def close(self):
        self.inner.close()


def test_a_backend_of_ones_own():
    with gym.make("Orchard/SWE-v0", runtime=f"{__name__}:OwnBackend") as env:
        env.reset(seed=0)
        assert env.step(og.call("bash", command="cat /tmp/backend"))[0]["text"] == "own"
        env.step(og.oracle_action(env))
        with og.fork(env) as branch:
            assert og.finish(branch)[1] == 1


def test_the_machines_python_packages_are_hidden():
    with contextlib.closing(LocalSandbox(SandboxSpec())) as sandbox:
        search = "find /usr -path '*-packages/*' -o -name '*.whl' 2>/dev/null"
        assert sandbox.run(search).output == ""


def test_a_user_who_is_not_root(nobody):
    assert nobody.cli("audit", "swe", "--limit", 1, "--runtime", "local")["checks"]["fork"] == 2
