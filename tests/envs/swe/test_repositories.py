"""Rows that really run: on images, and built from a repository."""

import contextlib
import json
import os
import subprocess
import sys
import tarfile
import zipfile

import docker
import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.swe import index
from orchard_gym.envs.swe.recipes import PYTEST_WHEELS
from orchard_gym.sandboxes import SandboxSpec, unpack_archives
from orchard_gym.sandboxes.docker import DockerSandbox
from tests.envs.swe.projects import FIX, bash, calc_row, commit, git, make_calc, submit
from tests.helpers import write_rows

OFFICIAL_NAME = "swebench/sweb.eval.x86_64.acme_1776_calc-1"
EVAL_SCRIPT = """\
#!/bin/bash
set -uxo pipefail
source /opt/miniconda3/bin/activate
conda activate testbed
cd /testbed
git apply -v - <<'EOF_1'
export NOT_A_SETTING=1
EOF_1
: '>>>>> Start Test Output'
python -m pytest -rA tests/test_add.py tests/test_calc.py
: '>>>>> End Test Output'
"""


def rewards(env):
    """With no patch, and with the gold patch."""
    with og.fork(env) as untouched:
        nothing, info = submit(untouched)
    assert info["reason"].startswith("Fixed 0 of"), info["reason"]
    env.step(og.oracle_action(env))
    gold, info = submit(env)
    assert "Not passed" not in info["reason"], info["reason"]
    return nothing, gold


@pytest.fixture(scope="session")
def official_image(docker_engine, calc_repository, tmp_path_factory):
    """Laid out as SWE-bench's are: /testbed with its whole history, and pytest behind `conda activate`."""
    archive = tmp_path_factory.mktemp("image") / "repository.tar"
    with tarfile.open(archive, "w") as file:
        file.add(calc_repository, ".")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", docker_engine["DOCKER_HOST"])
        with contextlib.closing(DockerSandbox(SandboxSpec(workdir="/testbed"))) as sandbox:
            unpack_archives(sandbox, {"/testbed": archive})
            script = (
                "git reset -q --hard HEAD~; echo built >built.log; python3 -m venv --without-pip /opt/env"
            )
            for wheel in PYTEST_WHEELS:
                sandbox.write(f"/tmp/{wheel.name}.whl", index.wheel(wheel).read_bytes())
                script += f"; python3 -m zipfile -e /tmp/{wheel.name}.whl /opt/env/lib/*/site-packages"
            sandbox.write("/opt/miniconda3/bin/activate", b"conda() { export PATH=/opt/env/bin:$PATH; }\n")
            assert sandbox.run(f"set -e; {script}").exit_code == 0
            docker.APIClient(docker_engine["DOCKER_HOST"]).commit(sandbox.container_id, OFFICIAL_NAME)


@pytest.mark.docker
@pytest.mark.index
@pytest.mark.parametrize(
    "version_5",
    [{}, {"image": OFFICIAL_NAME, "eval_script": EVAL_SCRIPT, "log_parser": "parse_log_pytest"}],
    ids=["old", "version 5"],
)
def test_a_row_runs_on_its_image(swe, engine, official_image, calc_repository, tmp_path, version_5):
    row = calc_row(calc_repository, "pytest") | {"repo": "acme/calc", **version_5}
    env = swe(taskset=str(write_rows(tmp_path / "rows.jsonl", [row])), runtime="auto")
    assert bash(env, "pwd; cat built.log; git log --all --format=%s; git tag; git status --short") == (
        "/testbed\nbuilt\nInitial commit\n"
    )
    assert bash(env, "git cat-file --batch-all-objects --batch | grep -ac 'upstream_[f]ix'").startswith("0\n")
    assert rewards(env) == (0, 1)


def test_a_row_with_an_image_says_that_it_needs_docker(calc_repository, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [calc_row(calc_repository) | {"image": "localhost/calc"}])
    with pytest.raises(og.Fault, match=r"(?s)needs the image localhost/calc.*Install and start Docker"):
        gym.make("Orchard/SWE-v0", taskset=str(rows)).reset()


@pytest.fixture
def private_index(request, runtime, tmp_path, monkeypatch):
    """An index with one package, where a set-up sandbox can reach it."""
    index.pip_wheel((3, 11))
    (tmp_path / "index/helper").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "index/helper/helper-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("helper.py", "NAME = 'installed'\n")
        wheel.writestr("calc/__init__.py", "add = 'a later release'\n")
        wheel.writestr("helper-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: helper\nVersion: 1\n")
        wheel.writestr("helper-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("helper-1.dist-info/RECORD", "")
    host, prefix = "127.0.0.1", []
    if runtime == "docker":
        host = request.getfixturevalue("engine").inspect_network("bridge")["IPAM"]["Config"][0]["Subnet"]
        host = host.rpartition(".")[0] + ".1"
        prefix = ["ip", "netns", "exec", request.getfixturevalue("docker_engine")["DOCKER_NETNS"]]
    command = [*prefix, sys.executable, "-um", "http.server", "0", "-b", host, "-d", tmp_path / "index"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        port = server.stdout.readline().split()[5]
        for name in [
            name for name in os.environ if name.startswith(("PIP_", "UV_")) or "proxy" in name.lower()
        ]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://user:index_password@{host}:{port}/")
        monkeypatch.setenv("PIP_TRUSTED_HOST", host)
        yield host, port
        server.kill()


@pytest.mark.index
def test_only_set_up_has_a_network(swe, runtime, private_index, calc_repository, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [calc_row(calc_repository) | {"install": ["helper"]}])
    env = swe(taskset=str(rows), runtime=runtime)
    assert bash(env, "python -c 'import helper; print(helper.NAME)'") == "installed\n"
    assert "exit code 1" in bash(env, "echo >/dev/tcp/{}/{}".format(*private_index))
    leaks = "env | grep -c 'index_[p]assword'; grep -rlsE 'index_[p]assword|a later [r]elease' /opt /tmp ."
    assert bash(env, leaks) == "0\n[exit code 1]"
    assert rewards(env) == (0, 1)


@pytest.mark.index
def test_set_up_code_cannot_touch_the_host(tmp_path):
    (tmp_path / "calc").mkdir()
    repository = make_calc(tmp_path / "calc")
    row = calc_row(repository) | {"base_commit": "HEAD", "install": ["."]}
    commit(repository, {"setup.py": f"open({str(tmp_path / 'escaped')!r}, 'w')\n"}, "Add set-up code")
    with pytest.raises(og.Fault, match=r"(?s)Installing the repository failed.*FileNotFoundError") as raised:
        gym.make("Orchard/SWE-v0", taskset=str(write_rows(tmp_path / "rows.jsonl", [row]))).reset()
    assert raised.value.code == "setup_failed"
    assert not (tmp_path / "escaped").exists()


def test_a_skip_counts_only_where_the_reference_gets_it_too(swe, tmp_path):
    (tmp_path / "calc").mkdir()
    repository = make_calc(tmp_path / "calc")
    git(repository, "reset", "-q", "--soft", "HEAD~")
    skipped = (
        "import unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        self.skipTest('')\n"
    )
    commit(repository, {"tests/test_skip.py": skipped}, "Fix")
    row = calc_row(repository)
    row["PASS_TO_PASS"].append("test (tests.test_skip.T)")
    env = swe(taskset=str(write_rows(tmp_path / "rows.jsonl", [row])))
    bash(env, FIX)
    with og.fork(env) as branch:
        assert submit(branch)[0] == 1
    bash(env, "sed -i 's/return 2 \\* a/import unittest; raise unittest.SkipTest/' calc/__init__.py")
    assert submit(env)[1]["reason"].endswith("Not passed: test_double (tests.test_calc.TestCalc) (skipped).")


# The next release, less the row's patches, stands in for its commit: only the package index is needed.
RELEASES = {
    "pytest-dev__pytest-11143": ("pytest==8.0.0", [".", "hypothesis==6.80.0", "xmlschema", "mock"]),
    "django__django-16255": ("django==4.2", ["asgiref", "sqlparse", "tzdata"]),
}


def repository_of(requirement, folder):
    with tarfile.open(index._download(requirement, ".tar.gz", None)) as archive:
        archive.extractall(folder, filter="data")
    (repository,) = folder.iterdir()
    git(repository, "init", "-q")
    git(repository, "add", "-Af")
    git(repository, "commit", "-qm", requirement)
    return repository


@pytest.mark.index
@pytest.mark.parametrize("instance", RELEASES)
def test_real_rows_on_real_projects(swe, outside_data, tmp_path, instance):
    requirement, install = RELEASES[instance]
    rows = json.loads((outside_data / "swebench/lite-sample.json").read_text())
    (row,) = (row for row in rows if row["instance_id"] == instance)
    repository = repository_of(requirement, tmp_path)
    patches = row["patch"] + row["test_patch"]
    subprocess.run(["patch", "-Rp1", "-d", repository], input=patches, text=True, check=True)
    git(repository, "commit", "-qam", "Take the fix out")
    row |= {"repo": str(repository), "base_commit": "HEAD", "install": install}
    assert rewards(swe(taskset=str(write_rows(tmp_path / "rows.jsonl", [row])))) == (0, 1)


@pytest.mark.index
def test_sympys_own_runner(swe, tmp_path):
    repository = repository_of("sympy==1.12", tmp_path)
    source = repository / "sympy/ntheory/digits.py"
    correct = source.read_text()
    broken = correct.replace("return _palindromic(", "return not _palindromic(")
    launcher = "import sys, sympy\nsys.exit(not sympy.test(sys.argv[2], subprocess=False))\n"
    commit(repository, {source: broken, "bin/test": launcher}, "Break")  # the release has no bin/test
    tests = "sympy/ntheory/tests/test_digits.py"
    commit(repository, {source: correct, tests: (repository / tests).read_text() + "\n\n"}, "Fix")
    row = {
        "instance_id": "sympy__sympy-1",
        "repo": str(repository),
        "base_commit": "HEAD~",
        "problem_statement": "is_palindromic is the wrong way round.",
        "patch": git(repository, "diff", "HEAD~", "--", source),
        "test_patch": git(repository, "diff", "HEAD~", "--", tests),
        "FAIL_TO_PASS": ["test_is_palindromic"],
        "PASS_TO_PASS": ["test_digits", "test_count_digits"],
        "install": ["mpmath==1.3.0"],
    }
    assert rewards(swe(taskset=str(write_rows(tmp_path / "rows.jsonl", [row])))) == (0, 1)
