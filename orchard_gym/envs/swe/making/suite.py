"""The tests of an unchanged repository that a reward can rest on."""

import ast
import functools
import re
from collections.abc import Collection, Sequence

import pydantic

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.build import Build
from orchard_gym.envs.swe.edits import Edit, Tree
from orchard_gym.envs.swe.grading import Grader
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.source import Function, Source, parse
from orchard_gym.envs.swe.making.trials import PYTEST, Result, Trial
from orchard_gym.envs.swe.problem import Problem
from orchard_gym.envs.swe.problem import Source as Origin
from orchard_gym.envs.swe.report import BadReport
from orchard_gym.sandboxes.protocol import Limits, Sandbox

_BY_THE_CLOCK = re.compile(
    rb"\b(sleep|perf_counter|monotonic|process_time|timeit|time\.time|now|utcnow|today)\("
)


class Suite(pydantic.BaseModel):
    """Attributes:
    tests: Those that always pass, with the file and first line of each one's function.
    left_out: The others, with why.
    lines: What they run of each file.
    """

    tests: dict[str, tuple[str | None, int] | None]
    left_out: dict[str, str]
    lines: dict[str, list[int]]
    slowest: float
    seconds: float


class TestCode:
    """The functions that tests are written as."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._in_file = functools.cache(self._functions)

    def _functions(self, path: str) -> dict[int, tuple[Source, Function]]:
        if path not in self._tree or (module := parse(self._tree[path][0])) is None:
            return {}
        source = Source(path, self._tree[path][0], module)
        found = (node for node in ast.walk(module) if isinstance(node, Function))
        return {min(each.lineno for each in (node, *node.decorator_list)): (source, node) for node in found}

    def text(self, place: tuple[str | None, int] | None) -> bytes:
        if found := place and self._in_file(place[0] or "").get(place[1]):
            return found[0].content[slice(*found[0].lines([found[1]]))]
        return b""

    def removal(self, place: tuple[str | None, int] | None) -> Edit | None:
        """If the function is a test of its own, which nothing else calls."""
        if not (found := place and self._in_file(place[0] or "").get(place[1])):
            return None
        source, node = found
        if (
            not node.name.startswith("test")
            or len(re.findall(rb"\b%b\b" % node.name.encode(), source.content)) > 1
        ):
            return None
        start, end = source.lines([node])
        return source.replace((start, end + len(re.match(rb"(\r?\n)*", source.content[end:])[0])))  # type: ignore[index]


def survey(
    sandbox: Sandbox,
    build: Build,
    origin: Origin,
    code: TestCode,
    paths: Sequence[str],
    *,
    repeats: int,
    slow_seconds: float,
    unwanted: Collection[str] = (),
) -> Suite:
    runs = trials.run_or_fault(sandbox, [Trial(paths)] * repeats)
    names = list(dict.fromkeys(name for run in runs for name in run.tests))
    left_out = {name: why for name in names if (why := _unfit(name, runs, code, slow_seconds))}
    left_out |= {name: "not wanted" for name in names if name in unwanted}
    if not (kept := [name for name in names if name not in left_out]):
        raise InputError(f"None of the repository's tests passes under pytest. {why_none_pass(runs[0])}")
    # Each kind of run that they will be part of: by themselves, traced, and under the grader.
    alone, traced = trials.run_or_fault(
        sandbox, [Trial(trials.files_of(kept), only=kept, covers=c) for c in (False, True)]
    )
    try:
        graded = graded_outcomes(build, origin, kept)
    except BadReport as error:
        raise Fault(f"The repository's tests cannot be graded: {error}", code="verifier_failed") from None
    passed = set(alone.having("passed"))
    left_out |= {
        name: "depends on other tests" for name in kept if name not in passed or graded.get(name) != "passed"
    }
    tests = {name: runs[0].tests[name] for name in kept if name not in left_out}
    if not tests:
        raise InputError("The repository's tests pass only beside others that are flaky, failing or slow.")
    return Suite(
        tests={name: test.place for name, test in tests.items()},
        left_out=left_out,
        lines=traced.lines,
        slowest=max((test.seconds for test in tests.values()), default=0),
        seconds=sum(test.seconds for test in tests.values()),
    )


def graded_outcomes(
    build: Build, origin: Origin, test_ids: list[str], patch: bytes = b"", seconds: float = 1800
) -> dict[str, str]:
    """Raises `BadReport` if the run gives none."""
    command = runners.command_for("pytest", test_ids, command=PYTEST)
    problem = Problem(
        source=origin,
        runner="pytest",
        test_command=command,
        test_timeout=seconds,
        fail_to_pass=test_ids,
        pass_to_pass=[],
    )
    return Grader(problem, build, Limits(), seconds).report(patch).outcomes


def is_timed(code: TestCode, test: trials.Test) -> bool:
    """It may pass here every time, and fail on a busy machine."""
    return bool(_BY_THE_CLOCK.search(code.text(test.place)))


def why_none_pass(run: Result) -> str:
    errors = [*run.broken.values(), *(f"{t.error}: {t.message}" for t in run.tests.values() if t.error)]
    said = errors[0] if errors else run.output.strip().rpartition("\n")[2] or "No test was found."
    return f"{said.strip()[:300]}\nSay what to --install, or where the --tests are."


def _unfit(name: str, runs: list[Result], code: TestCode, slow_seconds: float) -> str | None:
    tests = [run.tests.get(name) for run in runs]
    outcomes = {test and test.outcome for test in tests}
    if len(outcomes) > 1:
        return "flaky"
    if outcomes != {"passed"}:
        return "skipped" if outcomes == {"skipped"} else "failing"
    if any(test and is_timed(code, test) for test in tests):
        return "timed"
    return "slow" if min(test.seconds for test in tests if test) > slow_seconds else None
