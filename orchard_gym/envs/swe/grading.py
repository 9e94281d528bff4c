"""Apply a patch in a fresh sandbox, run the hidden tests, and give the verdict."""

import codecs
import contextlib
import json
import secrets
import shlex
from dataclasses import dataclass

from orchard_gym.core.errors import Fault
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.swe.build import BASE_GIT, PROBE_FOLDER, Build, check
from orchard_gym.envs.swe.problem import Problem, Release
from orchard_gym.envs.swe.protection import Protection
from orchard_gym.envs.swe.recipes import to_tar
from orchard_gym.envs.swe.report import BadReport, Report, read_report
from orchard_gym.envs.swe.runners import unittest_module
from orchard_gym.envs.swe.workspace import MAX_PATCH, base_git_variables
from orchard_gym.sandboxes.protocol import Limits, Sandbox, SandboxWrecked

_SCRATCH = "/tmp/grading"
_LINK, _SUBMODULE = "120000", "160000"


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
            return Verdict(False, reason=str(error))
        fail_to_pass, pass_to_pass = self.problem.fail_to_pass, self.problem.pass_to_pass
        unmet = {
            test_id: outcomes
            for test_id in (*fail_to_pass, *pass_to_pass)
            if set(outcomes := _outcomes(report, test_id)) != {"passed"}
        }
        if unmet and all(self._may_be_normal(*entry) for entry in unmet.items()):
            unmet = self._worse_than_reference(report, unmet)

        fixed = sum(test_id not in unmet for test_id in fail_to_pass)
        kept = sum(test_id not in unmet for test_id in pass_to_pass)
        reason = f"Fixed {fixed} of {len(fail_to_pass)} tests and kept {kept} of {len(pass_to_pass)} passing."
        if unmet:
            worst = [
                f"{test_id} ({min(set(o) - {'passed'}, default='did not run')})"
                for test_id, o in unmet.items()
            ]
            reason += f" Not passed: {_some(worst)}."
        if left_out:
            reason += f" Left out of the patch: {_some(left_out)}."
        progress = fixed / len(fail_to_pass) * (kept / len(pass_to_pass) if pass_to_pass else 1)
        return Verdict(not unmet, progress=progress, reason=reason)

    def _may_be_normal(self, test_id: str, outcomes: list[str]) -> bool:
        """Published rows list tests that are skipped or expected to fail, and ids that tests share."""
        allowed = {"xfailed"} if test_id in self.problem.fail_to_pass else {"xfailed", "skipped"}
        return bool(self.build.fix and outcomes) and ("passed" in outcomes or set(outcomes) <= allowed)

    def _worse_than_reference(self, report: Report, unmet: dict[str, list[str]]) -> dict[str, list[str]]:
        try:
            reference, _ = self._run(self.build.fix)
        except BadReport:
            return unmet
        return {
            test_id: outcomes
            for test_id, outcomes in unmet.items()
            if any(
                report.outcomes.get(name) not in ("passed", reference.outcomes.get(name))
                for name in {*report.tests_for(test_id), *reference.tests_for(test_id)}
            )
        }

    def _run(self, patch: bytes) -> tuple[Report, list[str]]:
        key, canary = secrets.token_hex(16), f"test_{secrets.token_hex(6)}"
        with contextlib.closing(self.build.start(self.limits)) as sandbox:
            self._deliver(sandbox, patch, key, canary)
            try:
                left_out = self._apply(sandbox, patch) if patch else []
                return read_report(self._test(sandbox), key=key, canary=canary), left_out
            except SandboxWrecked:
                raise BadReport("The patched code wrecked the sandbox that the tests ran in.") from None

    def _git(self, script: str) -> str:
        return f"(export {base_git_variables(self.build, _SCRATCH)}; {script})"

    def _deliver(self, sandbox: Sandbox, patch: bytes, key: str, canary: str) -> None:
        """Copy in the probe and the patch, and put the hidden tests in place."""
        runner = self.problem.runner
        first_file = self.problem.fail_to_pass[0].partition("::")[0]
        settings = {"runner": runner, "key": key, "canary": canary, "first_file": first_file}
        probe = "orchard_probe.py" if runner == "pytest" else "sitecustomize.py"
        files = {
            f"probe/{probe}": (PROBE_FOLDER / "orchard_probe.py").read_bytes(),
            "probe/settings.json": json.dumps(settings).encode(),
            "agent.patch": patch,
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

        def git(script: str) -> str:
            result = sandbox.run(self._git(script), timeout=self.timeout, max_output=4 * MAX_PATCH)
            if result.exit_code:
                raise BadReport(f"The patch does not apply: {result.output[-500:].strip()}")
            return result.output

        apply = "git apply --whitespace=nowarn"
        listing = git(
            f"cp {BASE_GIT}/index {_SCRATCH} && {apply} --cached {_SCRATCH}/agent.patch && "
            "git diff-index --cached --no-renames HEAD"
        )
        protection = self._protection()
        left_out, undo = [], []
        changes = [line for line in listing.split("\n") if line.startswith(":")]
        for change in changes:
            fields, _, quoted = change[1:].partition("\t")
            old_mode, new_mode, old_object, _, status = fields.split()
            path = _unquote(quoted)
            is_link = new_mode == _LINK
            if new_mode == _SUBMODULE or protection.covers(path, is_new=status == "A", is_link=is_link):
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
        paths = {*build.test_paths, *(problem.source.tests if isinstance(problem.source, Release) else ())}
        for test_id in (*problem.fail_to_pass, *problem.pass_to_pass):
            if problem.runner == "pytest":
                paths.add(test_id.partition("::")[0])
            elif problem.runner == "unittest" and (module := unittest_module(test_id)):
                paths.add(module.replace(".", "/") + ".py")
        return Protection(problem.runner, paths, build.fix_paths, build.modules)

    def _test(self, sandbox: Sandbox) -> bytes:
        variables = (
            'ORCHARD_PYTHONPATH="$PYTHONPATH" ORCHARD_PYTEST_ADDOPTS="$PYTEST_ADDOPTS" '
            f'PYTHONPATH="{_SCRATCH}/probe${{PYTHONPATH:+:$PYTHONPATH}}" '
            'PYTEST_ADDOPTS="-p orchard_probe $PYTEST_ADDOPTS"'
        )
        result = sandbox.run(f"export {variables}\n{self.problem.test_command}", timeout=self.timeout)
        if result.timed_out:
            raise BadReport(f"The tests did not finish within {self.timeout:g} s.")
        # The canary makes a sound run exit with 1; a wrapper script may turn that into 0, or `make` into 2.
        if result.exit_code <= 2:
            with contextlib.suppress(OSError):
                return sandbox.read(f"{_SCRATCH}/probe/report")
        said = result.output[-1500:].strip()
        raise BadReport(f"The test run broke off with exit code {result.exit_code}.\n{said}".strip())


def _outcomes(report: Report, test_id: str) -> list[str]:
    return [report.outcomes[name] for name in report.tests_for(test_id)]


def _unquote(path: str) -> str:
    """Undo the C-style quotes that git puts around unusual paths."""
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1], "unicode_escape").encode("latin-1").decode(errors="replace")


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
