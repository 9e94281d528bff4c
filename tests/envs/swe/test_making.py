"""`tasks make`, on a small repository with a history, in real sandboxes."""

import json
import shutil
import subprocess
import sys

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.swe.making.command import make_tasks
from orchard_gym.envs.swe.making.maker import Maker
from tests.helpers import cli, read_rows, wait_until
from tests.infra.scripted_model import says

pytestmark = pytest.mark.slow

PRICES = """\
def net_total(prices, discount):
    total = sum(prices)
    if total >= 100:
        total -= discount
    return max(total, 0)


def countdown(number):
    steps = []
    while number > 0:
        steps.append(number)
        number -= 1
    return steps
"""
NAMES = """\
def initials(name):
    words = [word for word in name.split(" ") if word]
    return ".".join(word[0].upper() for word in words[:2])
"""
TESTS = """\
import os
import time

from shop.prices import countdown, net_total


def test_small():
    assert net_total([1, 2], 5) == 3


def test_large():
    assert net_total([60, 40], 5) == 95


def test_larger():
    assert net_total([200], 500) == 0


def test_steps():
    assert countdown(2) == [2, 1]


def test_every_other_time():
    os.remove("/tmp/ran") if os.path.exists("/tmp/ran") else open("/tmp/ran", "w").close()
    assert os.path.exists("/tmp/ran")


def test_quick():
    began = time.monotonic()
    assert time.monotonic() - began < 5
"""


def names_test(name, text, expected):
    return f"\n\ndef test_{name}():\n    assert initials({text!r}) == {expected!r}\n"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "shop"
    tests = "from shop.names import *\n" + names_test("plain", "Ann Lee", "A.L")
    lower, spaces = names_test("lower", "ann lee", "A.L"), names_test("spaces", "Ann  Lee Roe", "A.L")
    uncased = NAMES.replace(".upper()", "").replace(" if word]", "]")
    unspaced, added = NAMES.replace(" if word]", "]"), "\n\ndef surname(name):\n    return name.split()[-1]\n"
    first = {"shop/__init__.py": "", "shop/prices.py": PRICES, "tests/test_prices.py": TESTS}
    history = [
        ("Begin the shop", first | {"shop/names.py": uncased, "tests/test_names.py": tests}),
        ("Initials ignore the case", {"shop/names.py": unspaced, "tests/test_names.py": tests + lower}),
        ("Take that change back", {"shop/names.py": uncased, "tests/test_names.py": tests}),
        ("Initials are capitals again", {"shop/names.py": unspaced, "tests/test_names.py": tests + lower}),
        ("Write a readme", {"README.md": "A shop.\n"}),
        (
            "Initials cope with double spaces\n\nSigned-off-by: orchard <orchard@localhost>",
            {"shop/names.py": NAMES, "tests/test_names.py": (tests := tests + lower + spaces)},
        ),
        (
            "Tell the last part of a name",
            {"shop/names.py": NAMES + added, "tests/test_more.py": "from shop.names import surname\n"},
        ),
        ("fix", {"shop/names.py": NAMES, "tests/test_more.py": ""}),
    ]
    return committed(folder, history)


def committed(folder, history):
    for message, files in history:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
            git(folder, "-c", "user.name=orchard", "-c", "user.email=orchard@localhost", *command)
    return folder


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], check=True, capture_output=True, text=True
    ).stdout


def flags(repo, method, out, *more):
    return ["tasks", "make", "swe", str(repo), "--method", method, "--out", str(out), *map(str, more)]


def make(*arguments):
    result = cli(*flags(*arguments), "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_history_gives_the_commits_that_repair_tests(repo, tmp_path):
    summary = make(repo, "history", out := tmp_path / "fixes.jsonl")
    assert [
        (row["problem_statement"], row["FAIL_TO_PASS"], len(row["PASS_TO_PASS"])) for row in read_rows(out)
    ] == [
        ("Initials cope with double spaces", ["tests/test_names.py::test_spaces"], 2),
        ("Initials are capitals again", ["tests/test_names.py::test_lower"], 1),
    ]
    assert summary["rejected"] == {
        "its message is too short": 1,
        "its tests use new names that its message does not give": 1,
        "it changes no Python source": 1,
        "no test fails before it and passes after": 1,
        "a duplicate of a later commit": 1,
    }
    assert og.audit("swe", taskset=out, limit=1)["passed"]


@pytest.fixture(scope="module")
def injected(repo):
    before = git(repo, "count-objects"), git(repo, "for-each-ref")
    summary = make(repo, "inject", out := repo.parent / "bugs" / "bugs.jsonl", "--limit", 10)
    assert (git(repo, "count-objects"), git(repo, "for-each-ref"), git(repo, "status", "-s")) == (*before, "")
    return summary, out, read_rows(out)


def test_injected_bugs_rest_on_steady_tests_alone(injected):
    summary, _, rows = injected
    assert summary["tests_left_out"] == {"flaky": 1, "timed": 1}
    assert {len(row["FAIL_TO_PASS"]) + len(row["PASS_TO_PASS"]) for row in rows} == {7}
    assert (
        len({row["patch"] for row in rows}),
        summary["candidates"] - sum(summary["rejected"].values()),
    ) == (10, 10)
    assert {row["patch"].count("diff --git") for row in rows if "combined" in row["tags"]} >= {2}
    for row in rows:
        assert not any(
            word in row["problem_statement"] for word in ("net_total", "countdown", "initials", ".py")
        )


def test_they_pass_the_audit_wherever_they_are_moved(injected, tmp_path):
    _, out, rows = injected
    moved = shutil.copytree(out.parent, tmp_path / "moved")
    for agent, successes in (("oracle", 3), ("noop", 0)):
        summary = og.evaluate("swe", agent, taskset=moved, shard="0/4")
        assert (summary["successes"], summary["faults"]) == (successes, 0)
    row = next(row for row in reversed(rows) if row["test_patch"])
    assert og.audit("swe", taskset=moved, task_id=row["instance_id"])["passed"]
    with gym.make("Orchard/SWE-v0", taskset=moved, task_id=row["instance_id"]) as env:
        env.reset()
        seen = env.step(og.call("bash", command="git log --all --oneline | wc -l; cat tests/*.py"))[0]["text"]
    names = [name.partition("::")[2] for name in row["FAIL_TO_PASS"]]
    assert (seen.split()[0], {f"def {name}(" in seen for name in names}) == ("1", {True, False})


def test_a_killed_run_resumes_to_the_same_file_at_any_concurrency(repo, injected, tmp_path):
    out, journal = tmp_path / "bugs.jsonl", tmp_path / "bugs.jsonl.journal"
    command = [sys.executable, "-m", "orchard_gym", *flags(repo, "inject", out, "--concurrency", 1)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: journal.exists() and b"fail_to_pass" in journal.read_bytes(), 300)
        process.kill()
    kept = journal.read_bytes().rpartition(b"\n")[0]
    journal.write_bytes(kept + b'\n{"key": "tor')
    make(repo, "inject", out, "--concurrency", 1, "--limit", 10)
    keys = [entry["key"] for entry in read_rows(journal)[1:]]
    assert (journal.read_bytes().startswith(kept), len(keys)) == (True, len(set(keys)))
    assert out.read_text() == injected[1].read_text()
    make(repo, "inject", out, "--limit", 2)
    assert len(read_rows(out)) == 10
    assert "its seed is 0, not 1" in cli(*flags(repo, "inject", out, "--seed", 1)).stderr


def test_a_models_statement_is_kept_only_if_it_gives_nothing_away(repo, injected, scripted_model, tmp_path):
    endings = iter([" Thanks!", " See net_total, countdown and initials.", None])

    def reply(request):
        ending = next(endings)
        return says(request["messages"][1]["content"] + ending if ending else "It is broken, so fix it " * 3)

    scripted_model.replies = reply
    model = ("--model", "m", "--base-url", scripted_model.url)
    assert make(repo, "inject", out := tmp_path / "b.jsonl", "--limit", 3, *model)["model_written"] == 1
    plain = [row["problem_statement"] for row in injected[2][:3]]
    assert [row["problem_statement"] for row in read_rows(out)] == [plain[0] + " Thanks!", *plain[1:]]


def test_a_row_holds_in_the_order_that_its_own_command_runs_the_files(tmp_path):
    """The repository is odd in other ways too: a src layout, spaces, CRLF, and pytest.ini in the tests."""
    files = {
        "src/sums.py": "SEEN = []\r\ndef up(n):\r\n    return n + 1\r\ndef down(n):\r\n    return n - 1\r\n",
        "tests/pytest.ini": "[pytest]\n",
        "tests/test_a b.py": "import sums\ndef test_up():\n    assert (sums.up(4), sums.SEEN) == (5, [])\n",
        "tests/test_z.py": "from sums import *\ndef test_down():\n SEEN.append(1)\n assert down(4) == 3\n",
    }
    folder = committed(tmp_path / "my sums", [("Begin", files)])
    summary = make(folder, "inject", out := tmp_path / "my bugs.jsonl")
    assert summary["rejected"]["the tests depend on the order of their files"]
    assert {row["FAIL_TO_PASS"][0] for row in read_rows(out)} == {"tests/test_a b.py::test_up"}
    graded = og.evaluate("swe", "oracle", taskset=out)
    assert (graded["successes"], graded["faults"]) == (summary["tasks"], 0)


def test_a_bug_that_the_grader_would_not_notice_is_no_task(tmp_path):
    """The grader also runs the timed test, which fills the cache."""
    files = {
        "sums.py": "KNOWN = {}\ndef up(n):\n    return KNOWN.setdefault(n, n + 1)\n",
        "test_sums.py": "import sums, time\ndef test_timed():\n    time.sleep(0)\n    sums.KNOWN[4] = 5\n"
        "def test_up():\n    assert sums.up(4) == 5\n",
    }
    out = tmp_path / "bugs.jsonl"
    result = cli(*flags(committed(tmp_path / "sums", [("Begin", files)]), "inject", out, "--json"))
    assert json.loads(result.stdout)["rejected"]["other tests fail under the grader"]
    assert (result.returncode, out.exists()) == (1, False)


def test_a_library_that_comes_with_pytest_would_leak_its_fixes(tmp_path):
    def files(code):
        test = f"from packaging import up\ndef test_up():\n    assert up(0) == {code}\n"
        return {"packaging/__init__.py": f"def up(n):\n    return n + {code}\n", "test_up.py": test}

    folder = committed(tmp_path / "packaging", [("Begin", files(2)), ("Go up by one", files(1))])
    for method in ("inject", "history"):
        result = cli(*flags(folder, method, out := tmp_path / f"{method}.jsonl"))
        assert ("another copy" in result.stdout + result.stderr, out.exists()) == (True, False)


def test_an_outage_is_no_verdict_on_a_commit(repo, tmp_path, monkeypatch):
    def run(problem):
        def build(self, source):
            raise og.Fault(problem, code="setup_failed")

        with monkeypatch.context() as patched:
            if problem:
                patched.setattr(Maker, "build", build)
            settings = {"install": [], "tests": [], "python": None, "repeats": 2, "seed": 0}
            options = {"limit": 1, "concurrency": 1, "runtime": "auto", "model": None}
            return make_tasks(str(repo), "history", tmp_path / "fixes.jsonl", **options, **settings)

    with pytest.raises(og.Fault, match="503"):
        run("ResponseError('too many 503 error responses')")
    assert run("No matching distribution found")["rejected"]["it cannot be set up or graded"] == 4
    assert run(None)["tasks"] == 1


def test_mistakes_are_named_and_overwrite_nothing(repo, tmp_path):
    (taken := tmp_path / "taken.jsonl").write_text("mine")
    new = tmp_path / "new.jsonl"
    for arguments, words in [
        ((repo, "inject", taken), "exists"),
        ((repo, "guess", new), "history or inject"),
        ((tmp_path, "inject", new), "no git repository"),
        ((repo / "shop", "inject", new), "top folder"),
        ((repo, "inject", new, "--tests", "nowhere"), "nowhere"),
    ]:
        result = cli(*flags(*arguments))
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert (taken.read_text(), new.exists()) == ("mine", False)


@pytest.mark.model
def test_a_real_model_gives_no_place_away(repo, real_model, tmp_path):
    model = ("--model", real_model["TEST_MODEL"], "--base-url", real_model["OPENAI_BASE_URL"])
    summary = make(repo, "inject", out := tmp_path / "bugs.jsonl", "--limit", 3, *model)
    rows = read_rows(out)
    assert (len(rows), sum("model-written" in row["tags"] for row in rows)) == (3, summary["model_written"])
    for row in rows:
        assert not any(name in row["problem_statement"] for name in ("net_total", "countdown", "initials"))
