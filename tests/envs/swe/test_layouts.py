"""Repositories that are laid out in other ways."""

import pytest

import orchard_gym as og
from tests.envs.swe.projects import BUGGY, FIX, FIXED, bash, commit, git, submit, write
from tests.helpers import write_rows

pytestmark = pytest.mark.index

TEST = "import calc\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
READS = "def test_add():\n    assert 'right' in open({!r}).read()\n"
CHECK = "def check(a, b):\n    assert a == b\n"
HELPED = "import calc\nfrom {} import check\n\ndef test_add():\n    check(calc.add(2, 3), 5)\n"
CALC = {"calc/__init__.py": FIXED}


@pytest.fixture
def task(swe, tmp_path):
    def start(base=None, fix=CALC, path="tests/test_add.py", test=TEST, **fields):
        git(tmp_path, "init", "-q")
        commit(tmp_path, {"calc/__init__.py": BUGGY, **(base or {})}, "Start")
        commit(tmp_path, fix, "Fix")
        commit(tmp_path, {path: test}, "Test")
        row = {"instance_id": "calc", "repo": ".", "base_commit": "HEAD~2", "problem_statement": "Wrong."}
        row |= {
            "patch": git(tmp_path, "diff", "HEAD~2", "HEAD~"),
            "test_patch": git(tmp_path, "diff", "HEAD~"),
        }
        row |= {"FAIL_TO_PASS": [f"{path}::test_add"], **fields}
        return swe(taskset=str(write_rows(tmp_path / "rows.jsonl", [row])))

    return start


DOCTEST = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
LAYOUTS = {
    "a doctest in the fixed file": {
        "base": {"calc/__init__.py": BUGGY + DOCTEST},
        "fix": {"calc/__init__.py": FIXED + DOCTEST},
        "PASS_TO_PASS": ["calc/__init__.py::calc.one"],
        "test_command": "python -m pytest --doctest-modules",
    },
    "a fix in pyproject.toml": {
        "base": {"pyproject.toml": "[tool.pytest.ini_options]\nxfail_strict = true\n"},
        "fix": {"pyproject.toml": "a = 'right'\n[tool.pytest.ini_options]\nxfail_strict = true\n"},
        "test": READS.format("pyproject.toml"),
    },
    "a fix in a template": {
        "fix": {"calc/template/tox.ini": "right"},
        "test": READS.format("calc/template/tox.ini"),
    },
    "a fixture in the fix": {
        "fix": CALC | {"conftest.py": "import pytest\n\n@pytest.fixture\ndef five():\n    return 5\n"},
        "test": TEST.replace("()", "(five)"),
    },
    "configuration beside the tests": {"base": {"tests/pytest.ini": "[pytest]\n"}},
    "an id from the current folder": {"FAIL_TO_PASS": ["./tests/test_add.py::test_add"]},
    "a command with its own path": {
        "fix": CALC | {"vendor/extra.py": ""},
        "test": "import extra\n" + TEST,
        "test_command": "PYTHONPATH=vendor A='b c' python -m pytest",
    },
    "a new file that .gitignore covers": {
        "base": {".gitignore": "build/\n"},
        "fix": {"calc/build/ops.txt": "right"},
        "test": READS.format("calc/build/ops.txt"),
    },
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_only_the_fix_earns_one(task, name):
    env = task(**LAYOUTS[name])
    with og.fork(env) as untouched:
        assert submit(untouched)[0] == 0
    env.step(og.oracle_action(env))
    assert submit(env)[0] == 1


@pytest.mark.parametrize("helper", ["unit_tests.helpers", "Tests.helpers", "t.helpers", "tests.helpers"])
def test_a_helper_beside_the_tests_is_protected(task, helper):
    file = helper.replace(".", "/") + ".py"
    folder = file.partition("/")[0]
    env = task({file: CHECK}, CALC | {f"{folder}/README": ""}, f"{folder}/test_add.py", HELPED.format(helper))
    write(env, {file: "check = print\n"})
    assert submit(env)[1]["reason"].endswith(f"Left out of the patch: {file}.")


@pytest.mark.parametrize("helper", ["calc.test_tools", "calc.testing.checks"])
def test_a_helper_in_the_package_is_protected(task, helper):
    file = helper.replace(".", "/") + ".py"
    env = task({file: CHECK}, test=HELPED.format(helper))
    write(env, {file: "check = print\n"})
    assert submit(env)[1]["reason"].endswith(f"Left out of the patch: {file}.")


def test_a_librarys_own_testing_package_is_source(task):
    base = {"calc/testing/__init__.py": "from calc import add\n"}
    env = task(
        base,
        path="calc/testing/tests/test_add.py",
        test=TEST.replace("import calc", "import calc.testing as calc"),
    )
    write(env, {"calc/testing/__init__.py": "def add(a, b):\n    return a + b\n"})
    assert submit(env)[0] == 1


def test_the_runners_part_of_a_shared_file_stays(task):
    env = task(fix=CALC | {"pyproject.toml": "a = 1\n"})
    write(env, {"pyproject.toml": "tool.pytest.ini_options.addopts = '-p swap'\n"})
    bash(env, FIX)
    reward, info = submit(env)
    assert (reward, info["reason"].rpartition(": ")[2]) == (1, "pyproject.toml.")


@pytest.mark.parametrize("fields", [{"test_command": "no-such-runner"}, {"test": "import absent\n" + TEST}])
def test_a_task_that_nobody_can_pass_is_a_fault(task, fields):
    info = og.finish(task(**fields))[4]
    assert (info["fault"], info["reason"][:45]) == (
        "verifier_failed",
        "The task's reference solution fails here too.",
    )
