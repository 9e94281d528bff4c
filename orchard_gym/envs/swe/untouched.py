"""What a test run on the untouched repository proves about a task that has no reference solution.

Before the fix, tests may hang, crash, fail to import, or lack the cases that the fixed code gives them.
None of that shows that a task is broken.
"""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from orchard_gym.envs.swe.build import check
from orchard_gym.envs.swe.problem import Problem
from orchard_gym.envs.swe.protection import Protection
from orchard_gym.envs.swe.report import Report
from orchard_gym.envs.swe.runners import unittest_module
from orchard_gym.sandboxes.protocol import Sandbox

_NO_START = re.compile(
    r"\A.* exit code 12[67]\.|^\S*python[\d.]*: (No module named|can't open file)|: error: unrecognized arg",
    re.MULTILINE,
)
_NO_FILE = re.compile(r"^ERROR: file (?:or directory )?not found: (.+)", re.MULTILINE)
# Signs of tests whose names the file does not spell out.
_MAKES_TESTS = re.compile(
    r"\b(setattr|globals|locals|vars|exec|type|scenarios)\(|load_tests|parameterized|import \*"
    r"|^\s*class \w+\((?!((unittest\.)?TestCase|object)?\))|^@(?!pytest\.|unittest\.)",
    re.MULTILINE,
)


def cannot_start(error: str, protection: Protection) -> bool:
    """Whether a run broke off for want of its runner, or of a file that no patch may add."""
    if missing := _NO_FILE.search(error):
        return protection.covers(missing[1], is_new=True, is_link=False)
    return bool(_NO_START.search(error))


@dataclass(frozen=True)
class Untouched:
    """The run's report, and a sandbox that holds the hidden tests, whose files are `hidden`."""

    problem: Problem
    report: Report
    sandbox: Sandbox
    hidden: Collection[str]

    def flaw(self, test_id: str) -> str | None:
        """Why the task is wrong to list this id, which did not pass, if that is sure."""
        must_pass = test_id not in self.problem.fail_to_pass
        if outcomes := self.report.outcomes_for(test_id):
            return "failed" if must_pass and "failed" in outcomes.values() else None
        path, names = self._place(test_id)
        if not path.endswith(".py") or not re.fullmatch(r"test\w*", names[-1]):
            return None
        ran = [name for name in self.report.outcomes if self._place(name)[0] == path]
        if not ran:
            if not self._exists(path):
                return "its file does not exist"
            # A hidden file may import what the fix adds, and so stop itself or the tests that it supports.
            own = {self._place(other)[0] for other in self.problem.fail_to_pass}
            return "did not run" if must_pass and path not in own and set(self.hidden) <= own else None
        if any(self._place(name)[1] == names for name in ran):
            return None if "[" in test_id else "it has parameters, which the id lacks"
        text = self._shell(f"cat {shlex.quote(path)} 2>/dev/null || :")
        may_appear = not text or _MAKES_TESTS.search(text) or set(names) <= set(re.findall(r"\w+", text))
        return None if may_appear else "its file has no such test"

    def _place(self, test_id: str) -> tuple[str, list[str]]:
        """The test's file, and the names of its class and itself, as far as the id gives them."""
        if self.problem.runner == "pytest":
            path, _, rest = test_id.partition("::")
            return path, rest.partition("[")[0].replace("::()", "").split("::")
        if self.problem.runner == "sympy" or not (module := unittest_module(test_id)):
            return "", []
        method, _, owner = test_id.removesuffix(")").rpartition(" (")
        names = owner.removeprefix(f"{module}.").split(".")
        return module.replace(".", "/") + ".py", [names[0], method or names[-1]]

    def _exists(self, path: str) -> bool:
        """Under any folder, and also as a package, since the command chooses where ids start."""
        stem = shlex.quote("*/" + path.rpartition("../")[2].removesuffix(".py"))
        return bool(self._shell(f"find -L . -path {stem} -o -path {stem}.py 2>/dev/null || :"))

    def _shell(self, script: str) -> str:
        return check(self.sandbox, script, "Reading the tests", code="verifier_failed")
