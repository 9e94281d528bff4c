import contextlib
import json
import random
import re

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.calls import Call
from orchard_gym.envs.swe import attempts, flaky_tests
from orchard_gym.wrappers import ApiDrift, ToolNoise
from tests.envs.swe.projects import BUGGY, FIX, bash, calc_row, make_calc
from tests.helpers import write_rows
from tests.wrappers.plays import play

SOURCE = "calc/__init__.py"
TESTS = "python -m unittest discover -s tests -t ."


@pytest.fixture
def noisy():
    with contextlib.ExitStack() as stack:

        def make(kinds=None, level=3, rate=1, **options):
            env = stack.enter_context(gym.make("Orchard/SWE-v0", **{"runtime": "local", **options}))
            return ToolNoise(env, rate=rate, kinds=kinds, level=level)

        yield make


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    row = calc_row(make_calc(tmp_path_factory.mktemp("calc")))
    return str(write_rows(tmp_path_factory.mktemp("rows") / "calc.jsonl", [row]))


def with_solution(calc, *solution):
    with gym.make("Orchard/SWE-v0", taskset=calc) as env:
        return og.Taskset([og.get_tasks(env)[0].model_copy(update={"solution": list(solution)})])


def without_times(text):
    return re.sub(r" in [\d.]+s", "", text)


def times_run(done, action):
    """How often the action reached the sandbox."""
    return sum(
        sent == action and not any("not run" in entry["detail"] for entry in info["noise"])
        for sent, info in zip(done.actions, done.infos[1:], strict=True)
    )


READS = [
    "ls -la",
    "cat a.py 'b c.py' | head -n 20",
    'grep -rn "a|b; c > d$" . && ls',
    "grep -E 'x$(y)`z`' *.py",
    r"grep a\|b f",
    "find . -name '*.py' -not -path './.git/*' | sort | uniq -c | wc -l",
    "git log --oneline -5; git --no-pager diff HEAD; git status --short; git show HEAD:a.py",
    "sed -n '10,20p;/def f/,+3p' a.py",
    "tail -n 5 log\n",
]
WRITES = [
    *(
        "",
        "ls |",
        "ls > f",
        "ls >> f",
        "cat <<E\nx\nE",
        "cat <(rm f)",
        "ls 2>f",
        "ls 2>&1f",
        "ls &",
        "ls |& tee f",
    ),
    *("ls $(rm f)", 'ls "$(rm f)"', "ls `rm f`", 'ls "`rm f`"', "ls ${X:=1}", "ls $X", "X=1 ls", "(ls)"),
    *("cd src && ls", "ls; rm f", "ls\nrm f", "ls && rm f", "ls || rm f", "ls | tee f", "ls | xargs rm"),
    *("ls 'open", "ls # '\nrm f # '", "find . -delete", r"find . -exec rm {} \;", "find . -fprint f"),
    *("find . '-del'ete", "sed -i s/a/b/ f", "sed -n -i 1p f", "sed -n 1p -i f", "sed -n '1w g' f"),
    *("sed -n '1p;e rm f' f", "sort -o f f", "sort -uo f f", "uniq f g", "tail -f log", "rg --pre rm x"),
    *("git stash", "git checkout .", "git diff --output=f", "git -c core.pager=rm log", "git grep -Orm x"),
    *("git", "export A=1", "python -c 'print(1)'", "python fix.py", "python", "pytest --junitxml=f", "2>&1"),
    "pytest && rm f",
]
TEST_RUNS = ["pytest", "python -m pytest -xq -k 'a and b' tests/test_a.py::test_b 2>&1 | tail -20", TESTS]


def test_which_commands_change_nothing():
    env = gym.make("Orchard/SWE-v0").unwrapped
    for command in READS + WRITES + TEST_RUNS:
        call = Call("bash", {"command": command})
        assert env._only_reads(call) == (command in READS), command
        assert env._trouble().can_repeat(call) == (command not in WRITES), command
    assert env._only_reads(Call("view_file", {"path": "a"}))
    assert not env._only_reads(Call("bash", {"command": ["ls"]}))


def test_only_the_references_own_form_of_command_has_a_check():
    plain = "git -C /workspace apply --whitespace=nowarn <<'PATCH_1'\n+x\nPATCH_1"
    encoded = "base64 -d <<'PATCH_1' | git -C '/my work' apply --whitespace=nowarn\neA==\nPATCH_1"
    for command in (plain, encoded):
        check = attempts.patch_check(command)
        assert check == command.replace("nowarn", "nowarn --reverse --check")
        assert attempts.is_patch_check(check) and not attempts.is_patch_check(command)
        assert attempts.patch_check(f"{command}\nrm f\nPATCH_1") is None
        assert not attempts.is_patch_check(f"{check}\nrm f")


def test_the_reference_earns_1_and_applies_its_patch_once(noisy):
    env, details = noisy(split="all"), set()
    for seed, task in enumerate(og.get_tasks(env)[::4]):
        env.kinds = "failure" if seed % 2 else None
        done = play(env, task.id, seed)
        assert done.reward == 1, (task.id, done.reason)
        assert times_run(done, done.actions[0]) == 1
        assert not done.infos[-1]["noise"]
        assert not any(message["is_error"] for info in done.infos[1:] for message in info["messages"])
        details |= {entry["detail"] for entry in done.noise}
    assert {
        "It ran, but its reply was lost.",
        "It got no answer, and did not run.",
        "It did not run.",
    } <= details


@pytest.mark.index
def test_the_reference_earns_1_on_a_released_library(noisy):
    env = ApiDrift(noisy(taskset="pypi-fixes", split="all"), rate=1, level=3)
    assert [play(env, "parse/1", seed).reward for seed in range(2)] == [1, 1]


def test_blind_replay_fails(noisy, calc):
    env = noisy("failure", taskset=calc)
    clean = play(env.env)
    for seed in range(6):
        done = play(env, seed=seed, actions=clean.actions)
        assert done.reward == done.noise[0]["detail"].startswith("It ran")


@pytest.mark.parametrize(
    ("action", "is_checkable"),
    [
        (og.call("edit_file", path=SOURCE, old="a - b", new="a + b"), True),
        (og.call("edit_file", path=SOURCE, old="a - b", new="a - b + 2 * b"), True),
        (og.call("write_file", path=SOURCE, content=BUGGY.replace("a - b", "a + b")), True),
        (og.call("write_file", path="new.py", content=""), True),
        (og.call("edit_file", path=SOURCE, old="a - b", new="a - b"), False),
        (og.call("bash", command=FIX), False),
    ],
)
def test_a_solution_of_ones_own_gets_a_silent_error_only_where_it_can_check(
    noisy, calc, action, is_checkable
):
    env, silences = noisy(taskset=with_solution(calc, action)), 0
    for seed in range(12):
        env.kinds = [None, ["failure"], ["failure", "redundant"]][seed % 3]
        env.reset(seed=seed)
        runs = 0
        while (sent := og.oracle_action(env)) != og.call("submit"):
            details = " ".join(entry["detail"] for entry in env.step(sent)[4]["noise"])
            runs += sent == action and "not run" not in details
            silences += "lost" in details or "no answer" in details
        assert runs == 1
    assert bool(silences) == is_checkable


def test_the_reference_goes_by_its_check(noisy, calc):
    env, verdicts = noisy("failure", taskset=calc), set()
    for seed in range(10):
        env.reset(seed=seed)
        write = og.oracle_action(env)
        has_run = "It ran" in env.step(write)[4]["noise"][0]["detail"]
        if (check := og.oracle_action(env)) != write:
            with og.fork(env) as branch:
                while og.oracle_action(branch) == check:
                    shown = branch.step(check)[0]["text"]
                assert (shown == "(no output)") == has_run
                assert og.oracle_action(branch) == (og.call("submit") if has_run else write)
            verdicts.add(has_run)
    assert verdicts == {True, False}


def test_a_lost_reply_does_not_tell_whether_a_write_ran(noisy, calc):
    env, ran = noisy("failure", taskset=calc, max_steps=None), {}
    env.reset(seed=0)
    for number in range(45):
        path = f"made{number}"
        action = (
            og.call("bash", command=f"touch {path}")
            if number % 3
            else og.call("write_file", path=path, content="")
        )
        info = env.step(action)[4]
        (message,), (entry,) = info["messages"], info["noise"]
        exists = bash(env.unwrapped, f"ls {path}") == f"{path}\n"
        assert exists == entry["detail"].startswith("It ran")
        if number % 3:
            assert not message["is_error"] and re.search(r"\n\[exit code \d+\]$", message["content"])
        else:
            assert message["is_error"] and message["content"].startswith(f"Error: {path}: ")
        ran.setdefault(message["content"].replace(path, ""), set()).add(exists)
    assert {True, False} in ran.values()
    assert all(seen == {False} for text, seen in ran.items() if re.search("fork|daemon|Stale", text))


@pytest.mark.parametrize("kind", ["failure", "incomplete", "misleading", "redundant"])
def test_an_agent_that_looks_again_sees_the_truth(noisy, kind):
    env = noisy(kind, max_steps=None)
    env.reset(seed=0)
    source = bash(env.unwrapped, "git ls-files '*.py' | grep -v -e test -e __ | head -1").strip()
    commands = [f"cat {source}", f"sed -n 1,60p {source}", "grep -rn 'def ' --include='*.py' .", "ls -la"]
    commands += ["git ls-files", TESTS, f"{TESTS} -v 2>&1 | tail -20"]
    for action in [og.call("view_file", path=source), *(og.call("bash", command=each) for each in commands)]:
        truth = without_times(env.unwrapped.step(action)[0]["text"])
        steps = [env.step(action) for _ in range(5)]
        looks = [without_times(obs["text"]) for obs, *_ in steps]
        assert looks[0] != truth, action
        assert [look != truth for look in looks] == [bool(step[4]["noise"]) for step in steps]
        assert next(look for look, step in zip(looks, steps, strict=True) if not step[4]["noise"]) == truth
        assert [truth, truth] in [looks[start : start + 2] for start in range(4)]
    assert og.finish(env)[4]["patch"] == ""


def test_a_writes_output_is_never_cut_or_falsified(noisy, calc):
    env = noisy(["incomplete", "misleading", "redundant"], taskset=calc)
    env.reset(seed=0)
    for number in range(12):
        shown = bash(env, f"seq 9 | tee f{number}; false")
        assert shown.endswith("\n1\n2\n3\n4\n5\n6\n7\n8\n9\n[exit code 1]")
    for bad in (og.call("bash"), og.call("bash", command=3), og.call("view_file", path=[])):
        assert env.step(bad)[4]["format_error"]


def test_a_stale_view_is_the_file_before_its_last_change(noisy, calc):
    env, view = noisy("misleading", taskset=calc), og.call("view_file", path=SOURCE)
    env.reset(seed=0)
    before = [env.step(view)[0]["text"] for _ in range(3)][-1]
    bash(env, FIX)
    stale, fresh = (env.step(view)[0]["text"] for _ in range(2))
    assert stale == before and "a - b" in stale and "a + b" in fresh


@pytest.mark.parametrize("runner", ["unittest", pytest.param("pytest", marks=pytest.mark.index)])
def test_tests_are_flaky_either_way(noisy, tmp_path, runner):
    row = calc_row(make_calc(tmp_path), runner)
    env = noisy("misleading", taskset=str(write_rows(tmp_path / "calc.jsonl", [row])))
    env.reset(seed=0)
    for flag in ("", "-q", "-v"):
        shown = bash(env, f"python -m {runner} {flag} tests/test_calc.py")
        assert shown.endswith("\n[exit code 1]") and "test_double" in shown
        assert re.search(r"FAILED \(errors=1\)|\b1 failed in", shown)
    bash(env.unwrapped, f"sed -i 's/2 \\* a/3 * a/' {SOURCE}")
    for flag in ("", "-q", "-v"):
        shown = bash(env, f"python -m {runner} {flag} ./tests/test_calc.py")
        assert re.search(r"\nOK\n$|\b1 passed in", shown)
        assert not re.search(r"FAIL|failed|Assert|exit code|\bF\b", shown), shown


def test_output_that_is_no_test_report_is_left_alone():
    for output in ("", "No module named pytest\n", "no tests ran in 0.01s\n", "1 error in 0.1s\n"):
        assert (
            flaky_tests.flip(output, lambda: [flaky_tests.Case("t.py", 1, "", "t")], random.Random(0)) is None
        )


def test_a_fork_meets_the_same_trouble(noisy, calc):
    env = noisy(taskset=calc)
    env.reset(seed=3)
    actions = [og.call("bash", command=f"cat {SOURCE}"), og.call("view_file", path=SOURCE)] * 6
    env.step(actions[0])
    with og.fork(env) as branch:
        ours, theirs = ([json.dumps(each.step(action)[4]) for action in actions] for each in (env, branch))
    assert ours == theirs and "misleading" in "".join(ours)
