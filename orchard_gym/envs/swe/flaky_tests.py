"""Turn a test run's output into that of a run which went the other way."""

import random
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_UNITTEST_END = re.compile(
    r"(?P<ran>^(?:-{70}\n)?Ran (?P<count>[1-9]\d*) tests? in \S+\n\n)"
    r"(?P<word>OK|FAILED)(?: \((?P<counts>.*)\))?$",
    re.MULTILINE,
)
_UNITTEST_MARKS = re.compile(r"\A[.FEsxu]+$", re.MULTILINE)
_PYTEST_END = re.compile(
    r"^(?P<rule>=+ )?(?P<counts>\d+ \w+(?:, \d+ \w+)*)(?P<time> in \d[^=\n]*?)(?: =+)?$", re.MULTILINE
)
_PYTEST_MARKS = re.compile(r"^(?P<file>\S+\.py |)(?P<marks>[.FEsxX]+)(?= +\[ *\d+%\]$)", re.MULTILINE)
_PYTEST_DETAILS = re.compile(r"^=+ (?:FAILURES|ERRORS|short test summary info) =+$", re.MULTILINE)
_CAUSES = (
    "OSError: [Errno 24] Too many open files",
    "OSError: [Errno 116] Stale file handle",
    "OSError: [Errno 12] Cannot allocate memory",
    "BlockingIOError: [Errno 11] Resource temporarily unavailable",
    "TimeoutError: timed out",
)


class Case(NamedTuple):
    """A test that is in the repository. `owner` is its class, if any."""

    path: str
    line: int
    owner: str
    name: str


class Flipped(NamedTuple):
    output: str
    passes: bool


def cases_in(listing: str) -> list[Case]:
    """From `grep -n`'s lines for classes and test functions."""
    cases, owners = [], {}
    for path, line, indent, kind, name in re.findall(
        r"^(\S+):(\d+):( *)(class|def) (\w+)", listing, re.MULTILINE
    ):
        if kind == "class":
            owners[path] = name
        else:
            cases.append(Case(path, int(line), owners.get(path, "") if indent else "", name))
    return cases


def flip(output: str, cases: Callable[[], Sequence[Case]], rng: random.Random) -> Flipped | None:
    if end := _last(_UNITTEST_END, output):
        if end["word"] == "FAILED":
            return _unittest_passes(output, end)
        if found := cases():
            return Flipped(_unittest_fails(output, end, rng.choice(found), rng.choice(_CAUSES)), False)
    elif end := _last(_PYTEST_END, output):
        counts = {word: int(count) for count, word in map(str.split, end["counts"].split(", "))}
        if "failed" in counts:
            return Flipped(_pytest_passes(output, end, counts), True)
        if "passed" in counts and not {"error", "errors"} & set(counts) and (found := cases()):
            return Flipped(_pytest_fails(output, end, counts, rng.choice(found), rng.choice(_CAUSES)), False)
    return None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(reversed(list(pattern.finditer(text))), None)


def _all_passed(marks: re.Match[str]) -> str:
    head, space, tail = marks[0].rpartition(" ")
    return head + space + re.sub("[FE]", ".", tail)


def _unittest_passes(output: str, end: re.Match[str]) -> Flipped | None:
    if "unittest.loader._FailedTest" in output:  # the tests of a module that did not load are not counted
        return None
    head, rule, _ = output[: end.start()].partition(f"{'=' * 70}\n")
    # Where the top was cut off, what is left before the first rule is part of a traceback.
    head = head if rule and "Traceback" not in head and "\n  File " not in head else ""
    head = re.sub(r"(?m) \.\.\. (FAIL|ERROR)$", " ... ok", _UNITTEST_MARKS.sub(_all_passed, head))
    skipped = re.search(r"skipped=\d+", end["counts"] or "")
    return Flipped(f"{head}{end['ran']}OK{f' ({skipped[0]})' if skipped else ''}{output[end.end() :]}", True)


def _unittest_fails(output: str, end: re.Match[str], case: Case, cause: str) -> str:
    head = _UNITTEST_MARKS.sub(lambda marks: marks[0].replace(".", "E", 1), output[: end.start()])
    head = re.sub(rf"(?m)^({case.name} \(.*\) \.\.\. )ok$", r"\1ERROR", head, count=1)
    module = case.path.removesuffix(".py").replace("/", ".")
    details = (
        f"{'=' * 70}\nERROR: {case.name} ({module}.{case.owner}.{case.name})\n{'-' * 70}\n"
        f'Traceback (most recent call last):\n  File "{case.path}", line {case.line + 1}, in {case.name}\n'
        f"{cause}\n\n"
    )
    counts = ", ".join(filter(None, ["errors=1", end["counts"]]))
    return f"{head}{details * end['ran'].startswith('-')}{end['ran']}FAILED ({counts}){output[end.end() :]}"


def _summary(end: re.Match[str], counts: dict[str, int]) -> str:
    line = ", ".join(f"{count} {word}" for word, count in counts.items() if count) + end["time"]
    return f" {line} ".center(80, "=") if end["rule"] else line


def _pytest_passes(output: str, end: re.Match[str], counts: dict[str, int]) -> str:
    details = _PYTEST_DETAILS.search(output)
    head = output[: details.start()] if details else ""
    head = head if re.search(r"\[ *\d+%\]", head) else ""  # or it is the end of a failure's details
    head = re.sub(r"(?<= )(FAILED|ERROR )(?= +\[)", "PASSED", _PYTEST_MARKS.sub(_all_passed, head))
    passed = sum(counts.pop(word, 0) for word in ("failed", "passed", "error", "errors"))
    return head + _summary(end, {"passed": passed, **counts}) + output[end.end() :]


def _pytest_fails(output: str, end: re.Match[str], counts: dict[str, int], case: Case, cause: str) -> str:
    head, test_id = output[: end.start()], "::".join(filter(None, [case.path, case.owner, case.name]))
    rows = [row for row in _PYTEST_MARKS.finditer(head) if "." in row["marks"]]
    if row := next((row for row in rows if row["file"] in ("", f"{case.path} ")), None):
        head = head[: row.start("marks")] + row["marks"].replace(".", "F", 1) + head[row.end() :]
    head = head.replace(f"{test_id} PASSED", f"{test_id} FAILED")
    lines = [
        " FAILURES ".center(80, "="),
        f" {'.'.join(filter(None, [case.owner, case.name]))} ".center(80, "_"),
        f"E   {cause}\n\n{case.path}:{case.line + 1}: {cause.partition(':')[0]}",
        " short test summary info ".center(80, "="),
        f"FAILED {test_id} - {cause}",
        _summary(end, {"failed": 1, **counts, "passed": counts["passed"] - 1}),
    ]
    return head + "\n".join(lines) + output[end.end() :]
