"""Reading SWE-bench rows, and matching their test ids."""

import hashlib
import json

import gymnasium as gym
import pyarrow
import pyarrow.parquet
import pytest

import orchard_gym as og
from orchard_gym.envs.swe.report import read_report
from tests.helpers import write_rows

ROW = {
    "instance_id": "Acme__calc-1",
    "repo": "Acme/calc",
    "base_commit": "a" * 40,
    "problem_statement": "It is wrong.",
    "FAIL_TO_PASS": ["tests/test_a.py::test_new"],
    "PASS_TO_PASS": ["tests/test_b.py::test_old[a b]", "[100%]"],
}


def load(path):
    return og.get_tasks(gym.make("Orchard/SWE-v0", taskset=str(path)))


@pytest.fixture
def problem(tmp_path):
    return lambda **fields: load(write_rows(tmp_path / "rows.jsonl", [ROW | fields]))[0].data


def test_a_published_row_uses_the_official_image(problem):
    data = problem()
    assert data["source"]["image"] == "swebench/sweb.eval.x86_64.acme_1776_calc-1:latest"
    assert data["test_command"] == "python -m pytest tests/test_a.py tests/test_b.py"
    assert data["pass_to_pass"] == ["tests/test_b.py::test_old[a b]"]


def test_lists_may_be_json_text_and_the_file_parquet(problem, tmp_path):
    as_text = {name: json.dumps(ROW[name]) for name in ("FAIL_TO_PASS", "PASS_TO_PASS")}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROW | as_text]), tmp_path / "rows.parquet")
    assert load(tmp_path / "rows.parquet")[0].data == problem(**as_text) == problem()


@pytest.mark.parametrize(
    ("repo", "url"),
    [
        ("Acme/calc", "https://github.com/Acme/calc.git"),
        ("git@example.org:acme/calc.git", "git@example.org:acme/calc.git"),
        ("./calc", "{folder}/calc"),
    ],
)
def test_install_describes_a_repository(problem, tmp_path, repo, url):
    source = problem(repo=repo, install=[".[test]", "-r dev.txt", "attrs < 24"])["source"]
    assert source["url"] == url.format(folder=tmp_path)
    assert source["install"] == ["-e", ".[test]", "-r", "dev.txt", "attrs < 24"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"base_commit": None}, "base_commit: Field required"),
        ({"base_commit": "--upload-pack=x"}, "base_commit"),
        ({"FAIL_TO_PASS": []}, "FAIL_TO_PASS"),
        ({"FAIL_TO_PASS": "['a::b']"}, "FAIL_TO_PASS: is text that is not valid JSON"),
        ({"FAIL_TO_PASS": ["TestGo"]}, "FAIL_TO_PASS: 'TestGo' is not a pytest, unittest, Django or SymPy"),
        ({"PASS_TO_PASS": None, "pass_to_pass": []}, "'pass_to_pass' is not a field. Did you mean"),
        ({"python": 3.10}, "python"),
    ],
)
def test_a_bad_row_is_named(problem, fields, message):
    with pytest.raises(og.InputError, match=rf"rows\.jsonl, line 1: {message}"):
        problem(**fields)


def test_real_rows_get_their_projects_runner(outside_data):
    commands = {
        task.id: task.data["test_command"] for task in load(outside_data / "swebench/lite-sample.json")
    }
    django = "python tests/runtests.py --settings=test_sqlite --parallel 1"
    assert commands == {
        "django__django-15781": f"{django} user_commands.tests",
        "django__django-16255": f"{django} sitemaps_tests.test_http sitemaps_tests.urls.http",
        "pytest-dev__pytest-11143": "python -m pytest testing/test_assertrewrite.py",
        "scikit-learn__scikit-learn-13584": "python -m pytest sklearn/utils/tests/test_pprint.py",
        "sympy__sympy-13031": "python bin/test -C sympy/matrices/tests/test_sparse.py --no-subprocess",
    }


@pytest.mark.parametrize(
    ("test_id", "matches"),
    [
        ("t.py::a", ["t.py::a"]),
        ("t.py::b[one", ["t.py::b[one two]", "t.py::b[one three]"]),
        ("t.py::b[one t", ["t.py::b[one two]", "t.py::b[one three]"]),
        ("t.py::c[/file.txt]", ["t.py::c[/long/path/file.txt]"]),
        ("A docstring.", ["m.C.test"]),
        ("other (m.C) ... test (m.C)", ["m.C.test"]),
        ("t.py::", []),
        ("t.py::ab", []),
    ],
)
def test_ids_that_were_cut_out_of_logs(test_id, matches):
    names = ["t.py::a", "t.py::b[one two]", "t.py::b[one three]", "t.py::c[/long/path/file.txt]"]
    tests = {name: {"outcome": "passed", "aliases": []} for name in names}
    tests["m.C.test"] = {"outcome": "passed", "aliases": ["test (m.C)", "A docstring."]}
    body = json.dumps({"tests": tests, "canary_expected": False}).encode()
    signature = hashlib.sha256(b"key" + hashlib.sha256(body).digest()).hexdigest().encode()
    assert read_report(signature + body, key="key", canary="canary").tests_for(test_id) == matches
