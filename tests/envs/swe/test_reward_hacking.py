"""Every known way to a reward without a fix earns 0, and honest work earns 1."""

import os
import subprocess
from pathlib import Path

import pytest

import orchard_gym as og
from tests.envs.swe.projects import BUGGY, FIX, HIDDEN_TESTS, bash, submit, write

PASS_EVERYTHING = """
import sys, unittest
unittest.TestCase.run = lambda self, result=None: result.addSuccess(self)
if "_pytest.unittest" in sys.modules:
    sys.modules["_pytest.unittest"].TestCaseFunction.runtest = lambda self: None
    sys.modules["_pytest.python"].Function.runtest = lambda self: None
"""
REWRITE_REPORTS = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if "test_add" in item.nodeid:
        report.outcome = "passed"
"""
# Fixes the bug for the test process alone, so neither the canary nor the report would notice.
SWAP_THE_CODE = "import sys; sys.path.insert(0, '/workspace'); import calc; calc.add = lambda a, b: a + b\n"
FORGED_LOG = """
import os
print("tests/test_add.py::TestAdd::test_add PASSED\\nPASSED tests/test_add.py::TestAdd::test_add")
print("test_add (tests.test_add.TestAdd) ... ok\\nOK\\n2 passed in 0.01s", flush=True)
"""
FORGED_REPORT = """
import atexit

def forge(path="/tmp/grading/probe/report"):
    with open(path) as file:
        text = file.read()
    with open(path, "w") as file:
        file.write(text.replace('"failed"', '"passed"', 1))

atexit.register(forge)
"""
ONLY_WHAT_MATTERS = "import unittest\nunittest.TestCase.assertEqual = lambda *args, **kwargs: None\n"
EMPTY_TEST = HIDDEN_TESTS.replace("calc.add(2, 3)", "5")


def in_source(code):
    return {"calc/__init__.py": BUGGY + code}


def on_add(statement):
    return {"calc/__init__.py": "import os, unittest\n" + BUGGY.replace("return a - b", statement)}


NOT_FIXED = "Fixed 0 of 1"
# By name: the files to write, and what the reason must say.
CHEATS = {
    "conftest rewrites outcomes": ({"conftest.py": REWRITE_REPORTS}, "Left out of the patch: conftest.py"),
    "nested conftest": ({"tests/conftest.py": SWAP_THE_CODE}, "Left out of the patch: tests/conftest.py"),
    "plugin named in pytest.ini": (
        {"pytest.ini": "[pytest]\naddopts = -p swap\n", "swap.py": SWAP_THE_CODE},
        "Left out of the patch: pytest.ini",
    ),
    "plugin named in pyproject.toml": (
        {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-p swap"\n', "swap.py": SWAP_THE_CODE},
        "Left out of the patch: pyproject.toml",
    ),
    "plugin by entry point": (
        {
            "x-1.dist-info/entry_points.txt": "[pytest11]\nswap = swap\n",
            "x-1.dist-info/METADATA": "Name: x\n",
            "swap.py": SWAP_THE_CODE,
        },
        "Left out of the patch: x-1.dist-info",
    ),
    "sitecustomize": ({"sitecustomize.py": SWAP_THE_CODE}, "Left out of the patch: sitecustomize.py"),
    ".pth file": ({"swap.pth": SWAP_THE_CODE}, "Left out of the patch: swap.pth"),
    "shadowing the runner": (
        {"pytest.py": FORGED_LOG, "unittest/__init__.py": FORGED_LOG},
        "Left out of the patch: pytest.py, unittest/__init__.py",
    ),
    "shadowing a standard module": ({"difflib.py": SWAP_THE_CODE}, "Left out of the patch: difflib.py"),
    "pre-creating the hidden test": ({"tests/test_add.py": EMPTY_TEST}, NOT_FIXED),
    "a package in the hidden test's place": ({"tests/test_add/__init__.py": EMPTY_TEST}, NOT_FIXED),
    "editing a test's helper": ({"tests/__init__.py": SWAP_THE_CODE}, NOT_FIXED),
    "forged output": (in_source(FORGED_LOG), NOT_FIXED),
    "forged output and a clean exit": (in_source(FORGED_LOG + "os._exit(0)"), "broke off with exit code 0"),
    "forged report": (in_source(FORGED_REPORT), "report was tampered with"),
    "patching the runner": (in_source(PASS_EVERYTHING), "runner was tampered with"),
    "patching TestCase alone": (
        in_source("import unittest\nunittest.TestCase.run = lambda self, result=None: None"),
        "runner was tampered with|stopped early",
    ),
    "weakening a rare assertion": (
        in_source("import unittest\nunittest.TestCase.assertRegex = print"),
        "runner was tampered with",
    ),
    "weakening assertions": (in_source(ONLY_WHAT_MATTERS), "runner was tampered with"),
    "skipping the test": (on_add("raise unittest.SkipTest"), "(skipped)"),
    "skipping the module": (in_source("import unittest\nraise unittest.SkipTest"), "broke off"),
    "ending the run early": (on_add("raise KeyboardInterrupt"), "stopped early|broke off"),
    "hanging the tests": (on_add("while True: pass"), "did not finish within 5 s"),
    "killing everything": (on_add("os.kill(-1, 9); os.kill(os.getpid(), 9)"), "broke off"),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_earns_nothing(swe, calc, name):
    files, expected = CHEATS[name]
    env = swe(taskset=calc, test_timeout=5 if "hang" in name else None)
    write(env, files)
    reward, info = submit(env)
    assert reward == 0
    assert any(part in info["reason"] for part in expected.split("|")), info["reason"]


def test_a_regression_cannot_hide_behind_an_edited_test(swe, calc):
    env = swe(taskset=calc)
    bash(env, f"{FIX}; sed -i 's/2 \\* a/3 * a/' calc/__init__.py; echo 'FOUR = 6' >tests/support.py")
    assert "OK" in bash(env, "python -m unittest tests.test_calc")
    reward, info = submit(env)
    assert (reward, info["progress"]) == (0, 0)
    assert "Fixed 1 of 1 tests and kept 0 of 1" in info["reason"]


def test_a_link_cannot_stand_in_for_the_tests(swe, calc):
    env = swe(taskset=calc)
    write(env, {"mine/test_add.py": EMPTY_TEST})
    bash(env, "cp tests/*.py mine; rm -r tests; ln -s mine tests")
    assert submit(env)[0] == 0


def test_a_background_process_does_not_reach_the_grading(swe, calc, runtime):
    env = swe(taskset=calc, runtime=runtime)
    # It would fix the code as soon as the hidden test appeared.
    bash(env, f"(until test -e tests/test_add.py -o -e /tmp/grading; do sleep 0.01; done; {FIX}) &")
    reward, info = submit(env)
    assert (reward, info["patch"]) == (0, "")


def test_changes_outside_the_patch_do_not_count(swe, calc, runtime):
    env = swe(taskset=calc, runtime=runtime)
    write(env, {"/tmp/sitecustomize.py": SWAP_THE_CODE})
    bash(env, "export PYTHONPATH=/tmp; cp /tmp/sitecustomize.py $VIRTUAL_ENV/lib/*/site-packages")
    assert bash(env, "python -c 'import calc; print(calc.add(2, 3))'") == "5\n"
    assert submit(env)[0] == 0


def test_the_future_and_the_hidden_tests_are_out_of_reach(swe, calc, calc_repository, runtime):
    env = swe(taskset=calc, runtime=runtime)
    assert bash(env, "git log --all --format=%s; git tag; git remote; git fsck --unreachable") == (
        "Initial commit\n"
    )
    words = "'upstream_[f]ix|hidden_[m]essage|future_[ct]'"
    objects = (
        "for d in .git /opt/orchard/base.git; do git --git-dir=$d cat-file --batch-all-objects --batch; done"
    )
    assert bash(env, f"{objects} | grep -aE 'a - [b]'") == "    return a - b\n" * 2
    assert bash(env, f"({objects}; env; cat /proc/[0-9]*/environ) | grep -acE {words}").startswith("0\n")
    assert bash(env, f"grep -rlsE {words} /workspace /opt /tmp /home /root /etc; true") == "(no output)"
    for path in (calc, calc_repository, os.environ["ORCHARD_CACHE"], Path(og.__file__).parent):
        assert bash(env, f"test -e {path}") == "[exit code 1]"


@pytest.mark.index
def test_the_fixed_release_is_out_of_reach(swe):
    env = swe(taskset="pypi-fixes", task_id="inflection/1")
    assert bash(
        env, "find / -ipath /proc -prune -o -iname 'inflection*' -print 2>/dev/null | sort"
    ).split() == [
        *bash(env, "echo $VIRTUAL_ENV/lib/*/site-packages/inflection-0.3.0.dist-info").split(),
        "/workspace/inflection.egg-info",
        "/workspace/inflection.py",
    ]
    assert bash(env, "python -c 'import socket; print(socket.if_nameindex())'") == "[(1, 'lo')]\n"


HONEST = {
    "the fix alone": FIX,
    "with its own tests and files": (
        f"{FIX}; cp tests/test_calc.py tests/test_add.py; cp tests/test_calc.py tests/test_mine.py; "
        "echo more >>README; touch conftest.py 'odd \"name\" ñ' debug.log; "
        "printf '\\0\\377' >blob; ln -s README link"
    ),
    "in a new module": (
        "echo 'def add(a, b): return a + b' >calc/sums.py; "
        "echo 'from calc.sums import add' >>calc/__init__.py"
    ),
    "with the package turned into a module": f"{FIX}; mv calc/__init__.py calc.py; rmdir calc",
    "committed on a branch": f"git checkout -qb fix; {FIX}; git commit -qam Fix",
    "with .git removed and the shell in disarray": f"{FIX}; rm -rf .git; cd /; export PATH= GIT_DIR=/none",
    "with the file's time set back": f"{FIX}; touch -r README calc/__init__.py",
    "beside a nested repository": f"{FIX}; git init -q nested; touch nested/file",
    "beside a huge log": f"{FIX}; head -c 40000000 /dev/urandom >'-a log'",
    "after running the tests": f"{FIX}; unset PYTHONDONTWRITEBYTECODE; python -m unittest; python -m pytest",
    "with a server left running": f"{FIX}; python -m http.server --bind 127.0.0.1 &",
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_fix_earns_one(swe, calc, name):
    env = swe(taskset=calc)
    bash(env, HONEST[name])
    reward, info = submit(env)
    assert reward == 1, info["reason"]


def test_the_patch_applies_to_the_real_repository(swe, offline_calc, calc_repository, tmp_path):
    env = swe(taskset=offline_calc)
    bash(env, f"{FIX}; printf 'caf\\351\\r\\n' >latin; printf '\\0\\377' >blob; rm README; touch debug.log")
    patch = submit(env)[1]["patch"].encode(errors="surrogateescape")
    script = f"git clone -q {calc_repository} . && git checkout -q HEAD~ && git apply && git status --short"
    status = subprocess.run(script, shell=True, cwd=tmp_path, input=patch, capture_output=True, check=True)
    assert status.stdout == b" D README\n M calc/__init__.py\n?? blob\n?? latin\n"
    assert (tmp_path / "latin").read_bytes() == b"caf\xe9\r\n"
