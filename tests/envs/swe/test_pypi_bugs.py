import collections
import shlex

import pytest

import orchard_gym as og
from orchard_gym.envs.swe.edits import edited
from orchard_gym.envs.swe.problem import Problem
from orchard_gym.envs.swe.recipes import read_sdist
from tests.envs.swe.projects import bash
from tests.envs.swe.test_tasksets import tasks_of


def test_the_libraries_and_their_splits_are_those_of_pypi_fixes():
    bugs, fixes = (
        {(task.tags[0], task.split) for task in tasks_of(name)} for name in ("pypi-bugs", "pypi-fixes")
    )
    assert bugs == fixes
    assert collections.Counter(task.tags[1] for task in tasks_of("pypi-bugs")).keys() == {
        "easy",
        "medium",
        "hard",
    }


def test_recipes_hold_no_code_and_statements_no_place():
    for task in tasks_of("pypi-bugs"):
        for path, _, _, parts in task.data["source"]["bug"]:
            assert all(len(part.split()) <= 2 for part in parts if isinstance(part, str)), task.id
            assert path not in task.prompt, task.id


# Every file that the sandbox may have got from the task, with git's objects and archives unpacked.
SEARCH = """
import os, subprocess, sys
wanted, name = bytes.fromhex(sys.argv[1]), sys.argv[2]
for top in ("/workspace", "/opt", "/tmp", "/var/tmp", "/root", "/home"):
    for folder, _, files in os.walk(top):
        if "HEAD" in files and os.path.isdir(folder + "/objects"):
            command = ["git", "--git-dir", folder, "cat-file", "--batch-all-objects", "--batch"]
            print("searched", folder, *["FOUND"] * (wanted in subprocess.check_output(command)))
        for path in (os.path.join(folder, file) for file in files):
            is_compiled = path.endswith(".pyc") and name in path
            holds_it = os.path.isfile(path) and wanted in open(path, "rb").read()
            if is_compiled or holds_it or path.endswith((".whl", ".gz", ".zip")):
                print("FOUND", path)
"""


@pytest.mark.index
def test_the_original_is_nowhere_in_the_sandbox(swe, runtime):
    env = swe(taskset="pypi-bugs", task_id="h11/1", runtime=runtime)
    source = Problem.model_validate(og.get_tasks(env)[0].data).source
    tree, [edit] = read_sdist(source.release.before), source.bug

    def search(files):
        near = files[edit.path][0][max(edit.start - 80, 0) : edit.end + 80]
        return bash(env, f"python -c {shlex.quote(SEARCH)} {near.hex()} h11")

    assert search(tree).split("\n")[:-1] == ["searched /workspace/.git", "searched /opt/orchard/base.git"]
    assert search(edited(tree, source.bug)).count("FOUND") == 3  # which shows that it would find it
    assert bash(env, "cd /; python -c 'import h11; print(h11.__file__)'") == "/workspace/h11/__init__.py\n"
    assert " failed" in bash(env, "cd /workspace; python -m pytest -q | tail -n 1")


@pytest.mark.index
def test_a_combined_bug_passes_the_audit():
    assert og.audit("swe", taskset="pypi-bugs", task_id="h11/10")["failures"] == []
