"""Tasks from commits that turn tests from failing to passing."""

import contextlib
import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.build import Build
from orchard_gym.envs.swe.grading import Grader
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.journal import in_order
from orchard_gym.envs.swe.making.maker import Maker, Row, has_installed_copy, is_the_repositorys
from orchard_gym.envs.swe.making.repository import diff
from orchard_gym.envs.swe.making.source import is_test_file, is_test_path
from orchard_gym.envs.swe.making.suite import TestCode, is_timed
from orchard_gym.envs.swe.problem import Problem
from orchard_gym.envs.swe.recipes import is_under
from orchard_gym.sandboxes.protocol import Limits, SandboxWrecked

_FEWEST_WORDS, _MOST_LINES, _TEST_SECONDS = 3, 500, 600
_NOT_SET_UP = "it cannot be set up or graded"
_TRAILER = re.compile(
    r"^([A-Za-z-]+-by|Change-Id|git-svn-id): .*\n?|^\(cherry picked from .*\n?", re.M | re.I
)
_DEFINED = re.compile(r"^\+\s*(?:(?:async )?def|class) (\w+)|^\+(\w+)\s*(?::[^=\n]+)?=", re.M)
_PARAMETERS = re.compile(r"^\+\s*(?:async )?def \w+\((.*)|^\+\s+(\w+\s*(?::[^=\n]+=|=)[^=\n]*),$", re.M)


class Commit(NamedTuple):
    id: str
    parent: str
    date: str
    message: str
    paths: list[str]


class Rejected(Exception):
    """Why, in words that many candidates share, and then any details."""


def outcomes(maker: Maker) -> Generator[Row | str, None, None]:
    """Newest first: each commit's row, or why it is none."""
    maker.install_at(maker.head)  # found out once, before the threads ask
    seen: set[object] = set()

    def judge(commit: Commit) -> Row | str:
        if why := _unfit(commit):
            return why
        outcome = maker.journal.get(commit.id)
        # pip says the same of an index that refuses as of a package that is gone, so this is never final.
        if not outcome or outcome.get("rejected") == _NOT_SET_UP:
            outcome = maker.journal.put(commit.id, _outcome(maker, commit))
        return outcome.get("row") or outcome["rejected"]  # type: ignore[no-any-return]

    with contextlib.closing(in_order(judge, _commits(maker), maker.concurrency)) as judged:  # type: ignore[type-var]
        for found in judged:
            marks = set() if isinstance(found, str) else {_fingerprint(found["patch"])}
            yield "a duplicate of a later commit" if marks & seen else found
            seen |= marks


def _commits(maker: Maker) -> Iterator[Commit]:
    listing = maker.repo.git("rev-list", "--no-merges", "--min-parents=1", "--parents", maker.head)
    for line in listing.decode().splitlines():
        own, parent = line.split()
        names = maker.repo.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", parent, own)
        about = maker.repo.git("rev-list", "-1", "--encoding=UTF-8", "--format=%cI%n%B", own)
        _, date, message = about.decode(errors="replace").split("\n", 2)
        message = _TRAILER.sub("", message.replace("\r\n", "\n")).strip()
        yield Commit(own, parent, date, message, names.decode(errors="replace").split("\0")[:-1])


def _unfit(commit: Commit) -> str | None:
    if not any(path.endswith(".py") and not is_test_path(path) for path in commit.paths):
        return "it changes no Python source"
    if not any(map(is_test_file, commit.paths)):
        return "it changes no test"
    return (
        "its message is too short"
        if len(re.findall(r"[^\W\d]{2,}", commit.message)) < _FEWEST_WORDS
        else None
    )


def _outcome(maker: Maker, commit: Commit) -> dict[str, object]:
    try:
        return {"row": _row(maker, commit)}
    except Rejected as why:
        return {"rejected": why.args[0], "details": why.args[1:]}
    except Fault as fault:
        if not is_the_repositorys(fault):
            raise
        return {"rejected": _NOT_SET_UP, "details": [str(fault)]}


def _row(maker: Maker, commit: Commit) -> Row:
    tests = [path for path in commit.paths if is_test_path(path)]
    try:
        patch, test_patch = (
            diff(maker.repo.folder, commit.parent, commit.id, paths)
            for paths in ([path for path in commit.paths if path not in tests], tests)
        )
    except ValueError:
        raise Rejected("its changes are not UTF-8") from None
    if len(re.findall(r"^[+-]", patch, re.M)) > _MOST_LINES:
        raise Rejected(f"it changes more than {_MOST_LINES} lines")
    before, after = maker.repo.tree(commit.parent), maker.repo.tree(commit.id)
    known = b"\n".join(content for content, _ in before.values()).decode(errors="replace") + commit.message
    if unsaid := _unsaid_names(patch, test_patch, known):
        raise Rejected("its tests use new names that its message does not give", *unsaid)
    files = [
        p for p in tests if is_test_file(p) and p in after and (not maker.tests or is_under(p, maker.tests))
    ]
    if not files:
        raise Rejected("it changes no test")
    source = maker.source(commit.parent, maker.install_at(commit.parent), patch, test_patch)
    build = maker.build(source)
    if copied := [path for path in build.fix_paths if has_installed_copy(build, path)]:
        raise Rejected("the sandbox has another copy of its source", *copied)
    fail_to_pass, pass_to_pass = _compare(maker, build, files, TestCode(after))
    problem = Problem(
        source=source,
        runner="pytest",
        test_command=runners.command_for("pytest", [*fail_to_pass, *pass_to_pass], command=trials.PYTEST),
        test_timeout=_TEST_SECONDS,
        fail_to_pass=fail_to_pass,
        pass_to_pass=pass_to_pass,
    )
    grader = Grader(problem, build, Limits(), _TEST_SECONDS)
    if not (verdict := grader.grade(build.fix)).success or grader.grade(b"").success:
        raise Rejected("the grader does not tell the fix from no change", verdict.reason)
    row = maker.row(source, f"{maker.repo.name}-{commit.id[:10]}", commit.message, ["history"])
    return row | {"created_at": commit.date, "FAIL_TO_PASS": fail_to_pass, "PASS_TO_PASS": pass_to_pass}


def _unsaid_names(patch: str, test_patch: str, known: str) -> list[str]:
    """No agent could guess what a new function, class, constant or keyword is called."""
    tested = "\n".join(re.findall(r"^\+.*", test_patch, re.M))
    names = {name for match in _DEFINED.findall(patch) for name in match if re.search(rf"\b{name}\b", tested)}
    keywords = {
        name
        for match in _PARAMETERS.findall(patch)
        for name in re.findall(r"(?:^|[,(])\s*(\w+)", "".join(match))
    }
    names |= {name for name in keywords if re.search(rf"\b{name}=", tested)}
    words = set(re.findall(r"\w+", known))
    return sorted(name for name in names - words if name and not name.startswith("__"))


def _compare(maker: Maker, build: Build, files: list[str], code: TestCode) -> tuple[list[str], list[str]]:
    """The tests that the fix repairs every time, and those that pass every time."""

    def runs(count: int, *patches: bytes) -> list[trials.Result]:
        with contextlib.closing(trials.start(build, *patches)) as sandbox:
            try:
                return trials.run(sandbox, [trials.Trial(files, wall_seconds=_TEST_SECONDS)] * count)
            except SandboxWrecked as error:
                raise Rejected("its tests cannot be run", str(error)) from None

    # One run of each first, which is enough to reject most.
    after = runs(1, build.fix, build.tests)
    if not after[0].having("passed"):
        raise Rejected("no test passes after it", *after[0].broken.values(), after[0].output)
    before = runs(1, build.tests)
    if before[0].hung or not (before[0].tests or before[0].broken):
        raise Rejected("its tests hang or crash before it")
    if not (
        repaired := set(after[0].having("passed"))
        - set(before[0].having("passed") + before[0].having("skipped"))
    ):
        raise Rejected("no test fails before it and passes after")
    after += runs(maker.repeats - 1, build.fix, build.tests)
    before += runs(maker.repeats - 1, build.tests)
    always, ever = (
        join(*(set(run.having("passed")) for run in before)) for join in (set.intersection, set.union)
    )
    steady = set.intersection(*(set(run.having("passed")) for run in after))
    names = [name for name, test in after[0].tests.items() if name in steady and not is_timed(code, test)]
    if not (fail_to_pass := [name for name in names if name in repaired and name not in ever]):
        raise Rejected("the tests that it repairs are flaky or timed")
    return fail_to_pass, [name for name in names if name in always]


def _fingerprint(patch: str) -> str:
    """Of the changed lines alone, so that a commit that was picked or redone is the same."""
    return storage.digest_of(["".join(line.split()) for line in re.findall(r"^[+-].*", patch, re.M)])
