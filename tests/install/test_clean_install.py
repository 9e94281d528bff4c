"""A stranger's first steps, in new virtual environments far from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.infra import pythons, unprivileged

pytestmark = [pytest.mark.index, pytest.mark.xdist_group("install")]

ROOT_USER, ORDINARY_USER = 0, unprivileged.ID

# pip compiles every Python file that it installs, those of tasks too.
DIGESTS = """
import gymnasium as gym, orchard_gym as og
for env, taskset in ("SWE", "starter"), ("GUI", "starter"), ("GUI", "office"), ("Claw", "mobile"):
    tasks = og.get_tasks(gym.make(f"Orchard/{env}-v0", taskset=taskset, split="test"))
    print([task.digest for task in tasks[:20]])
"""


class Shell:
    """A user's shell: a new home, and nothing of ours in its variables."""

    def __init__(self, folder, user):
        self.home, self._user = folder / f"home-{user}", user
        self.home.mkdir()
        os.chown(self.home, user, user)
        self.home.chmod(0o700)

    def run(self, *command):
        ours = ("ORCHARD_", "PYTHON", "PYTEST_", "XDG_", "VIRTUAL_ENV", "MAKE")
        variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        variables |= {"HOME": str(self.home), "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        identity = {"user": self._user, "group": self._user, "extra_groups": []}
        done = subprocess.run(
            list(map(str, command)), cwd=self.home, env=variables, capture_output=True, text=True, **identity
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def public_folder():
    folder = tempfile.TemporaryDirectory(prefix="orchard-install-")
    os.chmod(folder.name, 0o755)
    return folder


@pytest.fixture(scope="module")
def repository():
    """The working tree, as a repository of one commit."""
    if sys.platform != "linux" or os.geteuid() or not shutil.which("micromamba"):
        pytest.skip("needs root on Linux, and micromamba")
    with public_folder() as folder:
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, Path(folder, name))
        git = ["git", "-c", "user.name=tests", "-c", "user.email=tests@example.com"]
        for arguments in (["init", "-q"], ["add", "--force", "."], ["commit", "-qm", "All"]):
            subprocess.run([*git, *arguments], cwd=folder, check=True)
        yield Path(folder)


@pytest.fixture(scope="module")
def wheel(repository):
    with public_folder() as folder:
        build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, repository]
        subprocess.run(build, check=True)
        yield next(Path(folder).glob("*.whl"))


@pytest.fixture
def folder():
    with public_folder() as made:
        yield Path(made)


def test_the_wheel_holds_every_file_of_the_packages(repository, wheel):
    files = (path for top in repository.glob("orchard_gym*") for path in top.rglob("*") if path.is_file())
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {str(path.relative_to(repository)) for path in files}


# Each pair of source, version and installing user occurs once, and both users run every installation.
@pytest.mark.parametrize(
    ("source", "version", "installer"),
    [
        ("wheel", "3.11", ROOT_USER),
        ("wheel", "3.13", ORDINARY_USER),
        ("git", "3.11", ORDINARY_USER),
        ("git", "3.13", ROOT_USER),
    ],
)
def test_the_three_envs_run_their_reference_solutions(repository, wheel, folder, source, version, installer):
    shells = {user: Shell(folder, user) for user in (ROOT_USER, ORDINARY_USER)}
    shell, venv = shells[installer], folder / "venv"
    venv.mkdir()
    os.chown(venv, installer, installer)
    shell.run(pythons.python(version), "-m", "venv", venv)
    shell.run("git", "config", "--global", "safe.directory", "*")
    requirement = wheel if source == "wheel" else f"git+file://{repository}"
    shell.run(venv / "bin/pip", "install", "-q", requirement)
    installed = json.loads(shell.run(venv / "bin/pip", "list", "--format=json"))
    assert "torch" not in {package["name"] for package in installed}
    ours = subprocess.check_output([sys.executable, "-c", DIGESTS], text=True)
    assert shell.run(venv / "bin/python", "-c", DIGESTS) == ours

    for shell in shells.values():
        checks = json.loads(shell.run(venv / "bin/orchard-gym", "doctor", "--json"))["checks"]
        assert (checks["local"]["ok"], checks["browser"]["ok"], checks["trl"]["ok"]) == (True, True, False)
        for env in ("swe", "gui", "claw"):
            command = [venv / "bin/orchard-gym", "eval", env, "--agent", "oracle", "--limit", 3, "--json"]
            summary = json.loads(shell.run(*command))
            assert (summary["episodes"], summary["faults"], summary["success_rate"]) == (3, 0, 1), env


def test_make_demo_shows_all_three_domains_from_a_new_clone(repository, folder):
    shell = Shell(folder, ROOT_USER)
    shell.run("git", "clone", "-q", repository, "clone")
    shown = shell.run("env", "COLUMNS=200", "make", "-C", "clone", "demo", f"PYTHON={pythons.python('3.11')}")
    rows = re.findall(r"│ (SWE|GUI|Claw) +│.*│ (\S+) +│ (\S+) +│ (\S+) +│", shown)
    assert len(rows) == 12
    assert set(rows) == {(env, "1", "0", "0") for env in ("SWE", "GUI", "Claw")}
