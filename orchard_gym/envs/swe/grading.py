"""Apply a patch in a fresh sandbox, run the hidden tests, and give the verdict."""

import codecs
import contextlib
import json
import re
import secrets
import shlex
from dataclasses import dataclass
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, first_few
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.swe.build import BASE_GIT, PROBE_FOLDER, Build, check
from orchard_gym.envs.swe.problem import Bugged, Problem, Release
from orchard_gym.envs.swe.protection import Protection, runner_settings
from orchard_gym.envs.swe.recipes import to_tar
from orchard_gym.envs.swe.report import BadReport, Report, read_report
from orchard_gym.envs.swe.runners import unittest_module
from orchard_gym.envs.swe.untouched import Untouched, cannot_start
from orchard_gym.envs.swe.workspace import MAX_PATCH, base_git_variables
from orchard_gym.sandboxes.protocol import Limits, Sandbox, SandboxWrecked

_SCRATCH = "/tmp/grading"
_FILE, _LINK, _SUBMODULE = "100", "120000", "160000"
_DOCTEST = re.compile(r"[^:]+\.py::\w+(\.\w+)+")
_ASSIGNMENTS = re.compile(r"""(\w+=("[^"]*"|'[^']*'|[^\s"';])*\s+)*""")
_KILL_STATUSES = (128 + 9, 128 + 15)  # SIGKILL and SIGTERM

_Outcomes = dict[str, dict[str, str]]  # by test id, then by test


class _Killed(BadReport):
    """A signal ended a command, and it may have come from outside."""


@dataclass(frozen=True)
class Grader:
    problem: Problem
    build: Build
    limits: Limits
    timeout: float

    def grade(self, patch: bytes) -> Verdict:
        try:
            report, left_out = self._run(patch)
        except BadReport as error:
            return self.fail(str(error))
        unmet = self._unmet(report, {})
        if unmet:
            unmet = self._unmet(report, self._excused())
        fail_to_pass, pass_to_pass = self.problem.fail_to_pass, self.problem.pass_to_pass
        fixed = sum(test_id not in unmet for test_id in fail_to_pass)
        kept = sum(test_id not in unmet for test_id in pass_to_pass)
        reason = f"Fixed {fixed} of {len(fail_to_pass)} tests and kept {kept} of {len(pass_to_pass)} passing."
        reason += _not_passed(unmet)
        if left_out:
            reason += f" Left out of the patch: {first_few(left_out)}."
        progress = fixed / len(fail_to_pass) * (kept / len(pass_to_pass) if pass_to_pass else 1)
        return Verdict(not unmet, progress=progress, reason=reason)

    def report(self, patch: bytes) -> Report:
        """Every test's outcome, with no verdict."""
        return self._run(patch)[0]

    def fail(self, reason: str) -> Verdict:
        self._excused()
        return Verdict(False, reason=reason)

    def _excused(self) -> _Outcomes:
        """The outcomes that count though they are no plain pass.

        No agent gets 0 before the task has been checked here once. A task that nobody can pass is a fault.
        """

        def run(folder: Path) -> None:
            unusual = self._try_reference() if self.build.fix else self._try_untouched()
            (folder / "unusual.json").write_text(json.dumps(unusual))

        key = storage.digest_of(self.build.key, self.problem.model_dump_json(), self.limits, self.timeout)
        unusual: _Outcomes = json.loads((storage.cached("references", key, run) / "unusual.json").read_text())
        return unusual

    def _try_reference(self) -> _Outcomes:
        try:
            report, left_out = self._run(self.build.fix)
            unusual = {test_id: report.outcomes_for(test_id) for test_id in self._unmet(report, {})}
            problem = _not_passed(self._unmet(report, unusual))
            problem += f" Left out: {first_few(left_out)}." if problem and left_out else ""
        except BadReport as error:
            problem = f" {error}"
        if problem:
            raise Fault(f"The task's reference solution fails here too.{problem}", code="verifier_failed")
        return unusual

    def _try_untouched(self) -> _Outcomes:
        broken = "The task has no reference solution, and its tests are broken before any change."
        try:
            report = self.report(b"")
        except BadReport as error:
            if cannot_start(str(error), self._protection()):
                raise Fault(f"{broken} {error}", code="verifier_failed") from None
            return {}
        kept = set(self.problem.pass_to_pass) - set(self.problem.fail_to_pass)
        unusual = {test_id: report.outcomes_for(test_id) for test_id in kept & self._unmet(report, {}).keys()}
        with contextlib.closing(self.build.start(self.limits)) as sandbox:
            self._deliver(sandbox, key="", canary="")
            untouched = Untouched(self.problem, report, sandbox, self.build.test_paths)
            flaws = {
                test_id: flaw for test_id in self._unmet(report, unusual) if (flaw := untouched.flaw(test_id))
            }
        if flaws:
            raise Fault(broken + _not_passed(flaws), code="verifier_failed")
        return unusual

    def _unmet(self, report: Report, reference: _Outcomes) -> dict[str, str]:
        """The ids that did not pass, with their outcome.

        Published rows list tests that are skipped or expected to fail, and ids that several tests share.
        Such an outcome is excused if `reference` has the same.
        """
        unmet = {}
        for test_id in (*self.problem.fail_to_pass, *self.problem.pass_to_pass):
            outcomes = report.outcomes_for(test_id)
            if (kinds := set(outcomes.values())) == {"passed"}:
                continue
            allowed = {"xfailed"} if test_id in self.problem.fail_to_pass else {"xfailed", "skipped"}
            usual = reference.get(test_id, {})
            is_no_worse = all(
                outcomes.get(name) in ("passed", usual.get(name, "passed")) for name in outcomes | usual
            )
            if not (kinds and ("passed" in kinds or kinds <= allowed) and is_no_worse):
                unmet[test_id] = min(kinds - {"passed"}, default="did not run")
        return unmet

    def _run(self, patch: bytes) -> tuple[Report, list[str]]:
        """A machine short of memory kills the tests first. A kill that the patch causes comes again."""
        try:
            return self._run_once(patch)
        except _Killed:
            return self._run_once(patch)

    def _run_once(self, patch: bytes) -> tuple[Report, list[str]]:
        key, canary = secrets.token_hex(16), f"test_{secrets.token_hex(6)}"
        with contextlib.closing(self.build.start(self.limits)) as sandbox:
            self._deliver(sandbox, key, canary)
            try:
                left_out = self._apply(sandbox, patch) if patch else []
                return read_report(self._test(sandbox), key=key, canary=canary), left_out
            except SandboxWrecked:
                raise BadReport("The patched code wrecked the sandbox that the tests ran in.") from None

    def _git(self, script: str) -> str:
        return f"(export {base_git_variables(self.build, _SCRATCH)}; {script})"

    def _deliver(self, sandbox: Sandbox, key: str, canary: str) -> None:
        """Copy in the probe, and put the hidden tests in place."""
        runner = self.problem.runner
        first_file = self.problem.fail_to_pass[0].partition("::")[0]
        settings = {"runner": runner, "key": key, "canary": canary, "first_file": first_file}
        probe = "orchard_probe.py" if runner == "pytest" else "sitecustomize.py"
        files = {
            f"probe/{probe}": (PROBE_FOLDER / "orchard_probe.py").read_bytes(),
            "probe/settings.json": json.dumps(settings).encode(),
            "tests.patch": self.build.tests,
        }
        try:
            sandbox.write(
                "/tmp/grading.tar", to_tar({f"grading/{name}": (data, 0o644) for name, data in files.items()})
            )
        except (OSError, SandboxWrecked) as error:
            raise Fault(f"Copying in the hidden tests failed: {error}", code="verifier_failed") from error
        # The archive holds the key, so it is emptied before any patched code runs.
        script = "tar -xmof /tmp/grading.tar -C /tmp && : >/tmp/grading.tar"
        if self.build.tests:
            script += " && " + self._git(f"git apply --whitespace=nowarn {_SCRATCH}/tests.patch")
        check(sandbox, script, "Adding the hidden tests", code="verifier_failed")

    def _apply(self, sandbox: Sandbox, patch: bytes) -> list[str]:
        """Apply the patch less what is protected. git says what it touches, since headers can lie."""

        def git(script: str) -> None:
            result = sandbox.run(f"{self._git(script)} >{_SCRATCH}/git.out", timeout=self.timeout)
            if result.timed_out:
                raise BadReport(f"Applying the patch did not finish within {self.timeout:g} s.")
            if result.exit_code:
                said = result.output[-500:].strip()
                raise _error_for(result.exit_code)(f"The patch does not apply: {said}")

        def ask_git(script: str) -> str:
            # Through a file, since a backend may cut long output, and a path could hide in the cut.
            git(script)
            try:
                return sandbox.read(f"{_SCRATCH}/git.out", max_bytes=4 * MAX_PATCH).decode(errors="replace")
            except OSError as error:
                raise BadReport(f"The patch cannot be examined: {error.strerror}.") from None

        def keeps_the_runners_settings(path: str, *objects: str) -> bool:
            texts = [ask_git(f"git cat-file blob {name}") if name.strip("0") else "" for name in objects]
            return runner_settings(path, texts[0]) == runner_settings(path, texts[1])

        try:
            sandbox.write(f"{_SCRATCH}/agent.patch", patch)
        except OSError as error:
            raise BadReport(f"The patch does not fit in the sandbox: {error.strerror}.") from None
        apply = "git apply --whitespace=nowarn"
        listing = ask_git(
            f"cp {BASE_GIT}/index {_SCRATCH} && {apply} --cached {_SCRATCH}/agent.patch && "
            "git diff-index --cached --no-renames HEAD"
        )
        protection = self._protection()
        left_out, undo = [], []
        changes = [line for line in listing.split("\n") if line.startswith(":")]
        for change in changes:
            fields, _, quoted = change[1:].partition("\t")
            old_mode, new_mode, old_object, new_object, status = fields.split()
            path = _unquote(quoted)
            is_link = new_mode == _LINK
            is_covered = new_mode == _SUBMODULE or protection.covers(
                path, is_new=status == "A", is_link=is_link
            )
            if is_covered and new_mode.startswith(_FILE) and protection.shares_configuration(path):
                is_covered = not keeps_the_runners_settings(path, old_object, new_object)
            if is_covered:
                left_out.append(path)
                undo.append(f"{old_mode} {old_object}\t{quoted}")
        if not undo:
            git(f"{apply} {_SCRATCH}/agent.patch")
        elif len(undo) < len(changes):
            restore = f"printf '%s\\n' {shlex.join(undo)} | git update-index --index-info"
            git(f"{restore} && git diff-index --cached --no-renames --binary HEAD | {apply}")
        return left_out

    def _protection(self) -> Protection:
        problem, build = self.problem, self.build
        source = problem.source.release if isinstance(problem.source, Bugged) else problem.source
        paths = {*build.test_paths, *(source.tests if isinstance(source, Release) else ())}
        for test_id in (*problem.fail_to_pass, *problem.pass_to_pass):
            if problem.runner == "pytest":
                path = test_id.partition("::")[0]
                # A doctest lies in the source itself.
                paths |= set() if _DOCTEST.fullmatch(test_id) or path in build.fix_paths else {path}
            elif problem.runner == "unittest" and (module := unittest_module(test_id)):
                paths.add(module.replace(".", "/") + ".py")
        return Protection(problem.runner, paths, build.fix_paths, build.modules)

    def _test(self, sandbox: Sandbox) -> bytes:
        variables = (
            'ORCHARD_PYTHONPATH="$PYTHONPATH" ORCHARD_PYTEST_ADDOPTS="$PYTEST_ADDOPTS" '
            f'PYTHONPATH="{_SCRATCH}/probe${{PYTHONPATH:+:$PYTHONPATH}}" '
            'PYTEST_ADDOPTS="-p orchard_probe $PYTEST_ADDOPTS"'
        )
        # The command's own variables are set first, or a PYTHONPATH among them would hide the probe.
        command = self.problem.test_command
        own = match[0] if (match := _ASSIGNMENTS.match(command)) else ""
        script = f"export {own or 'PATH'}; export {variables}\n{command.removeprefix(own)}"
        result = sandbox.run(script, timeout=self.timeout)
        if result.timed_out:
            raise BadReport(f"The tests did not finish within {self.timeout:g} s.")
        # The canary makes a sound run exit with 1; a wrapper script may turn that into 0, or `make` into 2.
        if result.exit_code <= 2:
            with contextlib.suppress(OSError):
                return sandbox.read(f"{_SCRATCH}/probe/report")
        said = result.output[-1500:].strip()
        message = f"The test run broke off with exit code {result.exit_code}.\n{said}"
        raise _error_for(result.exit_code)(message.strip())


def _error_for(exit_code: int) -> type[BadReport]:
    return _Killed if exit_code in _KILL_STATUSES else BadReport


def _not_passed(unmet: dict[str, str]) -> str:
    return (
        f" Not passed: {first_few([f'{name} ({outcome})' for name, outcome in unmet.items()])}."
        if unmet
        else ""
    )


def _unquote(path: str) -> str:
    """Undo the C-style quotes that git puts around unusual paths."""
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1], "unicode_escape").encode("latin-1").decode(errors="replace")
