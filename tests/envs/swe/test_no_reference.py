"""Rows without `patch`: a task that is provably broken is a fault, and any other keeps its 0."""

import pytest

import orchard_gym as og
from tests.envs.swe.projects import BUGGY, FIX, bash, commit, git, submit
from tests.helpers import write_rows

TESTS = """\
import unittest
import calc
{top}
class T(unittest.TestCase):
    def test_add(self): assert calc.add(2, 3) == 5
    def test_double(self): assert calc.double(2) == 4
    def test_wrong(self): assert False
    @unittest.skip("")
    def test_skipped(self): pass
{bottom}
"""
ADD = "tests.test_calc.T.test_add"
PYTEST_ADD = "tests/test_calc.py::T::test_add"
CASES = "import pytest\n@pytest.mark.parametrize('x', getattr(calc, 'NEW', [1]))\ndef test_x(x): pass"


def with_pytest(*values):
    return pytest.param(*values, marks=pytest.mark.index)


@pytest.fixture
def rows(tmp_path):
    def write(test_id=ADD, top="", bottom="", **fields):
        repo = tmp_path / "repo"
        repo.mkdir()
        git(repo, "init", "-q")
        tests = {"tests/test_calc.py": TESTS.format(top=top, bottom=bottom), "tests/test_old.py": "import no"}
        commit(repo, {"calc/__init__.py": BUGGY, "tests/__init__.py": "", **tests}, "Start")
        row = {"instance_id": "a", "repo": str(repo), "base_commit": "HEAD", "problem_statement": "Fix add."}
        return str(write_rows(tmp_path / "rows.jsonl", [row | {"FAIL_TO_PASS": [test_id]} | fields]))

    return write


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"test_command": "pytset"}, "exit code 127"),
        ({"test_command": "python -m unitest"}, "No module named unitest"),
        ({"test_id": "test_ad (tests.test_calc.T)"}, "no such test"),
        ({"test_id": "tests.test_new.T.test_add"}, "does not exist"),
        ({"PASS_TO_PASS": ["tests.test_calc.T.test_wrong"]}, "test_wrong (failed)"),
        ({"PASS_TO_PASS": ["tests.test_old.T.test_old"]}, "test_old (did not run)"),
        with_pytest({"test_id": "tests/test_calc.py::T::test_ad"}, "no such test"),
        with_pytest({"test_id": "tests/test_calc.py::test_x", "bottom": CASES}, "parameters"),
        with_pytest({"test_id": "tests/test_new.py::test_add"}, "not found: tests/test_new.py"),
        with_pytest({"test_id": PYTEST_ADD, "test_command": "python -m pytest --cov"}, "--cov"),
    ],
)
def test_a_task_that_is_provably_broken_is_a_fault(swe, rows, fields, cause):
    env = swe(taskset=rows(**fields))
    bash(env, FIX)
    info = env.step(og.call("submit"))[4]
    assert info.get("fault") == "verifier_failed"
    assert cause in info["reason"]


@pytest.mark.parametrize(
    "fields",
    [
        {"top": "from calc import NEW", "PASS_TO_PASS": ["tests.test_calc.T.test_double"]},
        {"top": "import added"},
        {"top": "calc.NEW"},
        {"PASS_TO_PASS": ["tests.test_calc.T.test_skipped"]},
        {
            "test_id": "tests.test_calc.T.test_2",
            "bottom": "for n in getattr(calc, 'NEW', []): setattr(T, f'test_{n}', T.test_add)",
        },
        {
            "test_id": "tests.test_calc.T.test_new",
            "bottom": "    if hasattr(calc, 'NEW'):\n        def test_new(self): pass",
        },
        with_pytest({"test_id": PYTEST_ADD, "top": "from calc import NEW"}),
        with_pytest({"test_id": "tests/test_calc.py::test_x[2]", "bottom": CASES}),
    ],
)
def test_a_task_that_a_fix_can_pass_keeps_its_rewards(swe, rows, fields):
    env = swe(taskset=rows(**fields))
    assert submit(env)[0] == 0
    env.reset()
    bash(env, f"{FIX}; echo 'NEW = [2]' | tee added.py >>calc/__init__.py")
    assert submit(env)[0] == 1


def test_an_agent_cannot_bring_on_the_fault(swe, rows):
    env = swe(taskset=rows())
    bash(env, "echo 'import os; os._exit(127)' >calc/__init__.py")
    assert submit(env)[0] == 0


def test_audit_fails_a_broken_row_and_warns_of_what_it_cannot_show(rows, caplog):
    report = og.audit("swe", taskset=rows(test_command="pytset"), runtime="local")
    assert not report["passed"]
    assert report["failures"][0]["check"] == "nothing"
    assert "nothing shows that they can be passed" in caplog.text


def test_a_timeout_while_the_patch_is_applied_is_named(swe, rows):
    env = swe(taskset=rows(), test_timeout=1e-6)
    bash(env, FIX)
    assert submit(env)[1]["reason"] == "Applying the patch did not finish within 1e-06 s."
