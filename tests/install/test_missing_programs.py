"""With a program missing or denied, both `reset` and `doctor` say what to do."""

import json
import os
import socket
import subprocess
import sys

import gymnasium as gym
import pytest

import orchard_gym as og
from tests.helpers import cli

# Prints what a new user reads: the error of a first `reset`, then what `doctor` says of one check.
ASK = """
import gymnasium as gym, json, sys
import orchard_gym as og
from orchard_gym.cli import doctor
env_id, check, arguments = sys.argv[1:]
try:
    gym.make(env_id, **json.loads(arguments)).reset(seed=0)
except og.Fault as fault:
    print(json.dumps([fault.code, str(fault), doctor._try(check)]))
"""


def question(env, check, **arguments):
    return ["-c", ASK, f"Orchard/{env}-v0", check, json.dumps(arguments)]


def ask(words, before=(), **variables):
    command = [*before, sys.executable, *words]
    return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True).stdout


def assert_advises(answer, code, *advice):
    given, error, check = json.loads(answer)
    assert (given, check["ok"]) == (code, False)
    for words in advice:
        assert words in error
        assert words in check["detail"]


def test_doctor_on_a_machine_that_has_what_the_envs_need():
    done = cli("doctor")
    assert done.returncode == 0
    assert done.stdout.splitlines()[-3:] == [f"{env} tasks can run here." for env in ("Claw", "SWE", "GUI")]


def test_doctor_on_a_bare_machine(tmp_path):
    done = cli("doctor", env=os.environ | dict.fromkeys(("PATH", "PLAYWRIGHT_BROWSERS_PATH"), str(tmp_path)))
    assert done.returncode == 1
    assert done.stdout.splitlines()[-3:] == [
        "Claw tasks can run here.",
        "SWE tasks need `local`, `docker` or `apptainer`.",
        "GUI tasks need `browser`.",
    ]


def test_bubblewrap_is_missing(tmp_path):
    answer = ask(question("SWE", "local"), PATH=str(tmp_path), PLAYWRIGHT_BROWSERS_PATH=str(tmp_path))
    assert_advises(answer, "sandbox_unavailable", "apt-get install bubblewrap")


def test_the_kernel_denies_bubblewrap_its_namespaces(tmp_path):
    """The limit is set inside a user namespace of the test's own."""
    deny = 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    inside = ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-ec", deny, "sh"]
    folders = {"ORCHARD_CACHE": f"{tmp_path}/cache", "ORCHARD_SCRATCH": f"{tmp_path}/scratch"}
    answer = ask(question("SWE", "local"), inside, **folders)
    assert_advises(answer, "sandbox_unavailable", "bwrap: Creating new namespace failed", "user namespaces")


def test_docker_is_not_running(tmp_path):
    answer = ask(question("SWE", "docker", runtime="docker"), DOCKER_HOST=f"unix://{tmp_path}/none")
    assert_advises(answer, "sandbox_unavailable", "Install and start Docker")


def test_the_user_may_not_open_the_engines_socket(nobody):
    path = nobody.home / "engine"
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(path))
        engine.listen()
        path.chmod(0o660)
        answer = nobody.python(*question("SWE", "docker", runtime="docker"), DOCKER_HOST=f"unix://{path}")
    assert_advises(answer, "sandbox_unavailable", "You may not use", "usermod -aG docker")


def test_chromium_is_missing(tmp_path):
    answer = ask(question("GUI", "browser"), PATH=str(tmp_path), PLAYWRIGHT_BROWSERS_PATH=str(tmp_path))
    assert_advises(answer, "browser_unavailable", "playwright install", "apt-get install chromium")


@pytest.mark.parametrize(
    ("mode", "advice"),
    [(0o644, ["not a program that you may run"]), (0o755, ["libnss3.so", "playwright install --with-deps"])],
)
def test_chromium_does_not_start(tmp_path, mode, advice):
    program = tmp_path / "chromium"
    program.write_text("#!/bin/sh\necho 'error while loading shared libraries: libnss3.so' >&2; exit 127\n")
    program.chmod(mode)
    assert_advises(
        ask(question("GUI", "browser"), ORCHARD_BROWSER=str(program)), "browser_unavailable", *advice
    )


@pytest.mark.parametrize("env_id", ["Orchard/SWE-v0", "Orchard/GUI-v0"])
def test_windows_is_sent_to_wsl(monkeypatch, env_id):
    monkeypatch.setattr("orchard_gym.core.platforms.sys", type("Windows", (), {"platform": "win32"}))
    with gym.make(env_id) as env, pytest.raises(og.Fault, match="inside WSL 2"):
        env.reset(seed=0)
