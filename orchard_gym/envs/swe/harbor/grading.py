"""Find the strictest way in which a task can be graded, and grade the agent's machine in that way."""

import contextlib
import socket
import time
from dataclasses import dataclass
from pathlib import Path

import pydantic

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.swe.harbor import attempts, files
from orchard_gym.envs.swe.harbor.files import Contents
from orchard_gym.envs.swe.harbor.machine import Image, Machine
from orchard_gym.envs.swe.harbor.settings import granted, resolved
from orchard_gym.envs.swe.harbor.taskset import warn_once
from orchard_gym.envs.swe.harbor.testing import (
    REWARD_FILES,
    Outcome,
    is_script,
    run_tests,
    with_added_tests,
    with_stand_ins,
    without_granted,
    writing_zero,
)
from orchard_gym.sandboxes.protocol import SandboxWrecked

_PLAN_VERSION = 2
_DAY, _A_WHILE = 86_400, 600


class Plan(pydantic.BaseModel, frozen=True):
    """How a task is graded. No agent has a say in it.

    Attributes:
        is_live: Whether the tests run beside the agent's processes, and not on a copy of its files.
        is_secret: Whether the reward is written to a folder of a secret name.
        sources: The reward files that count.
        pass_mark: The least reward that is a success.
        may_change: The tests' own files that a run may change.
        has_control: Whether a run with failing tests in place of the real ones is known to fail.
        added_tests: Those that are known to run when one is added to each test file.
        is_strict: Whether those are known to lose the reward if they fail.
    """

    is_live: bool
    is_secret: bool
    sources: tuple[str, ...] = REWARD_FILES
    pass_mark: float = 1
    may_change: frozenset[str] = frozenset()
    has_control: bool = False
    added_tests: frozenset[str] = frozenset()
    is_strict: bool = False

    def passes(self, outcome: Outcome) -> bool:
        return outcome.reward is not None and outcome.reward >= self.pass_mark


@dataclass(frozen=True)
class Grader:
    image: Image
    timeout: float
    solution_timeout: float

    def grade(self, machine: Machine) -> tuple[Verdict, float | None]:
        """The verdict, and the task's own reward if it wrote one that can be believed."""
        plan = self.plan()
        outcome = self._judge(machine, plan) if plan.is_live else self._judge_a_copy(machine, plan)
        if outcome.reward is None or (outcome.lacks_runner and not plan.passes(outcome)):
            self.plan(max_age=_A_WHILE)  # is it the network that has failed?
        if outcome.reward is None:
            return Verdict(False, reason=f"No reward: {outcome.account}.\n{outcome.output}".strip()), None
        success = plan.passes(outcome)
        reason = f"The tests gave {outcome.account}."
        if not success:
            reason += f" Success takes {plan.pass_mark:g}.\n{outcome.output}"
        share = min(max(outcome.reward / plan.pass_mark, 0), 1)
        return Verdict(success, progress=share, reason=reason.strip()), outcome.reward

    def _variables(self) -> dict[str, str]:
        return resolved(self.image.folder.settings.verifier.env, granted())

    def _test(self, machine: Machine, plan: Plan, tests: Contents) -> Outcome:
        return run_tests(
            machine,
            tests,
            variables=self._variables(),
            timeout=self.timeout,
            is_secret=plan.is_secret,
            sources=plan.sources,
        )

    def _judge(self, machine: Machine, plan: Plan) -> Outcome:
        tests = files.contents(self.image.folder.tests)
        outcome = self._test(machine, plan, tests)
        if outcome.is_forged or (not plan.is_secret and self._is_rewritten(machine, plan, outcome)):
            return Outcome(None, "something other than the tests wrote to reward files")
        if changed := outcome.changed - plan.may_change:
            return Outcome(None, f"/tests/{min(changed)} was changed while the tests ran")
        if plan.passes(outcome) and (flaw := self._flaw_of_runner(machine, plan, tests)):
            return Outcome(None, flaw)
        return outcome

    def _flaw_of_runner(self, machine: Machine, plan: Plan, tests: Contents) -> str | None:
        """The real tests come first, since the agent's code that they import can end a run with success."""
        if plan.added_tests:
            longer = self._test(machine, plan, with_added_tests(tests))
            if not plan.passes(longer):
                return None
            if plan.added_tests - longer.added_tests:
                return "the tests pass on this machine without all being run"
        # A task that is not strict may allow for some tests that fail, but not for all.
        if plan.is_strict or (plan.has_control and self._passes_stand_ins(machine, plan)):
            return "a test that must fail passes on this machine too"
        return None

    def _is_rewritten(self, machine: Machine, plan: Plan, outcome: Outcome) -> bool:
        """Whether a 0 in the place of this reward turns into more."""
        if (outcome.reward or 0) <= 0:
            return False
        return (self._test(machine, plan, writing_zero(outcome.source)).reward or 0) > 0

    def _passes_stand_ins(self, machine: Machine, plan: Plan) -> bool | None:
        tests = with_stand_ins(files.contents(self.image.folder.tests), passing=False)
        return None if tests is None else plan.passes(self._test(machine, plan, tests))

    def _judge_a_copy(self, machine: Machine, plan: Plan) -> Outcome:
        """The agent can leave files that no copy starts from, which must not turn its 0 into a fault."""
        for _ in range(2):
            try:
                with contextlib.closing(self.image.copy(machine)) as copy:
                    return self._judge(copy, plan)
            except (Fault, ForkError, SandboxWrecked) as error:
                problem = str(error)
            # Each of these raises a fault if the infrastructure is to blame.
            with contextlib.suppress(SandboxWrecked):
                machine.shell.run(":")
            with contextlib.closing(self.image.start()) as untouched:
                self.image.copy(untouched).close()
        return Outcome(None, "the machine cannot be copied as the agent left it", problem)

    # Making the plan.

    def plan(self, *, max_age: float = _DAY) -> Plan:
        """A fault, unless the task has been seen to work: within `max_age`, if it has a network."""
        image = self.image
        here = (socket.gethostname(), storage.is_offline(), max_age, time.time() // max_age)
        key = storage.digest_of(
            _PLAN_VERSION,
            image.folder.digest(),
            (image.runtime, image.identity, image.spec.limits, self.timeout),
            (image.spec.variables, self._variables()),
            image.spec.network and here,
        )

        def make(folder: Path) -> None:
            with progress.activity(f"Checking the tests of {image.folder.path.name}"):
                plan = self._from_reference() if image.folder.has_solution else self._from_nothing()
            (folder / "plan.json").write_text(plan.model_dump_json())

        return Plan.model_validate_json((storage.cached("harbor-plans", key, make) / "plan.json").read_text())

    def _from_reference(self) -> Plan:
        tests = files.contents(self.image.folder.tests)
        tried: list[tuple[Plan, Outcome]] = []
        with contextlib.ExitStack() as stack:
            machine, said = self._solved(stack)
            for is_live, is_secret in ((False, True), (False, False), (True, True), (True, False)):
                if not is_live and self.image.facts.has_volumes:  # a copy lacks what is in them
                    continue
                if is_live and not is_secret:  # the run before has used the machine up
                    machine.close()
                    machine, said = self._solved(stack)
                plan = Plan(is_live=is_live, is_secret=is_secret)
                with contextlib.suppress(ForkError), self._for_testing(machine, plan) as tested:
                    outcome = self._test(tested, plan, tests)
                    plan = self._fitted(plan, outcome)
                    if plan.passes(outcome):
                        # On a scale that goes past 1, a part may have been lost with the processes.
                        if is_live or plan.pass_mark == 1 or not machine.has_processes():
                            return self._with_controls(tested, plan, tests)
                        continue
                    tried.append((plan, outcome))
        plan, best = max(tried, key=lambda each: each[1].reward or 0)
        if (best.reward or 0) > 0:
            warn_once(f"The reference solution of {self.image.folder.path.name} earns only {best.account}.")
            return plan
        last = tried[-1][1]
        problem = last.account if last.reward is None else f"the tests gave {last.account}"
        raise Fault(
            f"The task's reference solution fails here too: {problem}.\n{last.output}\n{said}".strip(),
            code="verifier_failed",
        )

    def _with_controls(self, machine: Machine, plan: Plan, passing: Contents) -> Plan:
        """Learn what failing tests do to a run that is known to pass."""
        if self._passes_stand_ins(machine, plan) is not False:
            return plan
        longer = self._test(machine, plan, with_added_tests(passing))
        is_strict = bool(longer.added_tests) and not plan.passes(longer)
        return plan.model_copy(
            update={"has_control": True, "added_tests": longer.added_tests, "is_strict": is_strict}
        )

    def _solved(self, stack: contextlib.ExitStack) -> tuple[Machine, str]:
        machine = stack.enter_context(contextlib.closing(self.image.start()))
        try:
            result = attempts.solve(machine.sandbox, self.image, self.solution_timeout)
        except (OSError, SandboxWrecked) as error:
            raise Fault(
                f"The task's reference solution cannot run: {error}", code="verifier_failed"
            ) from None
        ending = "timed out" if result.timed_out else f"ended with exit code {result.exit_code}"
        return machine, f"solve.sh {ending}.\n{without_granted(result.output)[-1000:]}"

    def _for_testing(self, machine: Machine, plan: Plan) -> contextlib.AbstractContextManager[Machine]:
        return (
            contextlib.nullcontext(machine) if plan.is_live else contextlib.closing(self.image.copy(machine))
        )

    @staticmethod
    def _fitted(plan: Plan, reference: Outcome) -> Plan:
        pass_mark = max(reference.reward or 0, 1)
        return plan.model_copy(
            update={"sources": _sources(reference), "pass_mark": pass_mark, "may_change": reference.changed}
        )

    def _from_nothing(self) -> Plan:
        """With no reference to show that a task needs no server, the agent's processes are left running."""
        tests = files.contents(self.image.folder.tests)
        for is_secret in (True, False):
            plan = Plan(is_live=True, is_secret=is_secret)
            with contextlib.closing(self.image.start()) as machine:
                outcome = self._test(machine, plan, tests)
                if outcome.reward is not None and not outcome.strayed:
                    plan = plan if plan.passes(outcome) else self._tried_with_stand_ins(machine, plan, tests)
                    may_change = outcome.changed | {name for name in tests if not is_script(name)}
                    names_json = any(b"reward.json" in (data or b"") for data, _ in tests.values())
                    sources = REWARD_FILES if names_json else _sources(outcome)
                    return plan.model_copy(update={"may_change": may_change, "sources": sources})
        raise Fault(
            f"The task has no reference solution, and gives no reward when it is left untouched: "
            f"{outcome.account}.\n{outcome.output}".strip(),
            code="verifier_failed",
        )

    def _tried_with_stand_ins(self, untouched: Machine, plan: Plan, tests: Contents) -> Plan:
        """If tests that pass earn the reward, then it is the Python tests that decide."""
        if (stand_ins := with_stand_ins(tests, passing=True)) is None:
            return plan
        outcome = self._test(untouched, plan, stand_ins)
        if plan.passes(outcome):
            return self._with_controls(untouched, plan, stand_ins)
        if outcome.lacks_runner:
            raise Fault(
                f"The task's tests cannot get pytest here.\n{outcome.output}",
                code="verifier_failed",
            )
        return plan


def _sources(usual: Outcome) -> tuple[str, ...]:
    """Where the tests write only the text file, a JSON file that outranks it is someone else's."""
    return REWARD_FILES[1:] if usual.source == REWARD_FILES[1] else REWARD_FILES
