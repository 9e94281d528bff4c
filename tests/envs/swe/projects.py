"""A small repository with a bug, whose later history holds the fix and the hidden test."""

import subprocess

import orchard_gym as og

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n"
FIXED = BUGGY.replace("a - b", "a + b  # upstream_fix")
OLD_TESTS = """\
import unittest

import calc
from tests.support import FOUR


class TestCalc(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(2), FOUR)
"""
HIDDEN_TESTS = """\
import unittest

import calc


class TestAdd(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5, "hidden_message")
"""
FIX = "sed -i 's/a - b/a + b/' calc/__init__.py"


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(folder, files, message):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", message)


def make_calc(folder):
    git(folder, "init", "-q")
    base = {"calc/__init__.py": BUGGY, "README": "calc\n", ".gitignore": "*.log\n"}
    tests = {"tests/__init__.py": "", "tests/support.py": "FOUR = 4\n", "tests/test_calc.py": OLD_TESTS}
    commit(folder, base | tests, "Start")
    commit(folder, {"calc/__init__.py": FIXED, "tests/test_add.py": HIDDEN_TESTS}, "future_commit")
    git(folder, "tag", "future_tag")
    return folder


def calc_row(folder, runner="unittest"):
    form = "tests/{}.py::{}::{}" if runner == "pytest" else "{2} (tests.{0}.{1})"
    return {
        "instance_id": "acme__calc-1",
        "repo": str(folder),
        "base_commit": git(folder, "rev-parse", "HEAD~").strip(),
        "problem_statement": "add subtracts.",
        "patch": git(folder, "diff", "HEAD~", "--", "calc"),
        "test_patch": git(folder, "diff", "HEAD~", "--", "tests"),
        "FAIL_TO_PASS": [form.format("test_add", "TestAdd", "test_add")],
        "PASS_TO_PASS": [form.format("test_calc", "TestCalc", "test_double")],
    }


def bash(env, command):
    return env.step(og.call("bash", command=command))[0]["text"]


def write(env, files):
    for path, content in files.items():
        info = env.step(og.call("write_file", path=path, content=content))[4]
        assert not info["messages"][0]["is_error"], info


def submit(env):
    """The reward and the info of an ending that is no fault."""
    _, reward, terminated, truncated, info = env.step(og.call("submit"))
    assert (terminated, truncated, info.get("fault")) == (True, False, None), info["reason"]
    assert info["is_success"] == (reward == 1)
    return reward, info
