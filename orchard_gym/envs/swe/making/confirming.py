"""The real grader's word on an injected bug.

A row's command runs the files of its failing tests first, and with them the tests that trials leave out.
"""

import dataclasses
import time

from orchard_gym.core import storage
from orchard_gym.envs.swe.build import Build
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.injecting import Bug
from orchard_gym.envs.swe.making.journal import Journal
from orchard_gym.envs.swe.making.suite import graded_outcomes
from orchard_gym.envs.swe.problem import Source
from orchard_gym.envs.swe.report import BadReport


@dataclasses.dataclass(frozen=True)
class Confirmer:
    """`build` is of the unchanged repository, so that no bug needs a set-up of its own."""

    build: Build
    source: Source
    journal: Journal

    def objection(self, bug: Bug, pass_to_pass: list[str], breaking_patch: str) -> str | None:
        tests = [*bug.fail_to_pass, *pass_to_pass]

        def unchanged() -> dict[str, object]:
            began = time.monotonic()
            return self._grade(self.build, tests, []) | {"seconds": time.monotonic() - began}

        fixed = self.journal.once(f"order {storage.digest_of(trials.files_of(tests))}", unchanged)
        if not fixed["agrees"]:
            return "the tests depend on the order of their files"
        build = dataclasses.replace(self.build, fix_paths=tuple(edit.path for edit in bug.edits))
        patch, seconds = breaking_patch.encode(), 120 + 10 * fixed["seconds"]
        broken = self.journal.once(
            f"{bug.key} graded", lambda: self._grade(build, tests, bug.fail_to_pass, patch, seconds)
        )
        return None if broken["agrees"] else "other tests fail under the grader"

    def _grade(
        self, build: Build, tests: list[str], failing: list[str], patch: bytes = b"", seconds: float = 1800
    ) -> dict[str, object]:
        try:
            outcomes = graded_outcomes(build, self.source, tests, patch, seconds)
        except BadReport as error:
            return {"agrees": False, "details": [str(error)]}
        odd = [name for name in tests if (outcomes.get(name) == "passed") == (name in failing)]
        return {"agrees": not odd, "details": odd[:10]}
