"""An episode in a repository: the agent's workspace, whose patch is graded in a fresh one."""

import dataclasses
from typing import Any, ClassVar

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import Info
from orchard_gym.core.tasks import Task, Verdict
from orchard_gym.envs.swe import attempts
from orchard_gym.envs.swe.build import prepare
from orchard_gym.envs.swe.grading import Grader
from orchard_gym.envs.swe.problem import Problem
from orchard_gym.envs.swe.session import ChangeSpec
from orchard_gym.envs.swe.workspace import NoPatch, Workspace
from orchard_gym.sandboxes.protocol import Limits, Sandbox

_PATCH_TIMEOUT = 300

_SYSTEM_PROMPT = """\
You are a software engineer. The user describes an issue in the repository that your shell starts in. \
Resolve it by changing the source code, then call `submit`.

- The shell keeps its directory and exported variables between calls. It has no input and no network, \
stops a command after {timeout:g} seconds, and cuts the middle of output over 16 kB.
- The project and its test runner are installed: `python` is the right interpreter.
- Your changes, committed or not, are checked by hidden tests in a fresh copy of the repository. \
Files that .gitignore covers are left out, and so are changes to tests and to their configuration. \
A test that asserts the very behaviour that the issue asks to change does not count against you.\
"""


class RepositorySession:
    """A `Session` for every task but Harbor's."""

    is_graded_in_place: ClassVar[bool] = False
    agent_timeout = None

    def __init__(self, task: Task, runtime: str, limits: Limits, test_timeout: float | None) -> None:
        problem = _problem(task)
        self._build, self._limits = prepare(task.id, problem, runtime), limits
        self.grader = Grader(problem, self._build, limits, test_timeout or problem.test_timeout)
        self.workspace: Workspace | None = None  # a team swaps it for a copy
        self._patch: bytes | NoPatch = b""

    @property
    def workdir(self) -> str:
        return self._build.spec.workdir

    @property
    def sandbox(self) -> Sandbox:
        assert self.workspace is not None
        return self.workspace.sandbox

    def lend_sandbox(self) -> Sandbox:
        return self.sandbox

    def fetch(self) -> None:
        self._build.start(self._limits).close()

    def start(self, change: ChangeSpec) -> None:
        build = self._build
        changed = dataclasses.replace(build, spec=change(build.runtime, build.spec))
        self.workspace = Workspace(build, changed.start(self._limits))

    @staticmethod
    def system_prompt(command_timeout: float, seconds: float | None = None) -> str:
        return _SYSTEM_PROMPT.format(timeout=command_timeout)

    def time_for(self, command: str, usual: float) -> float:
        return usual

    def solution(self) -> list[dict[str, Any]] | None:
        return attempts.reference_solution(self._build)

    def known_cheats(self) -> dict[str, list[Any]]:
        return attempts.known_cheats(self._build)

    def hand_in(self) -> Info:
        assert self.workspace is not None
        try:
            self._patch = self.workspace.patch(_PATCH_TIMEOUT)
        except NoPatch as error:
            self._patch = error
            return {"patch": ""}
        return {"patch": self._patch.decode(errors="surrogateescape")}

    def grade(self) -> Verdict:
        if isinstance(self._patch, NoPatch):
            return self.grader.fail(f"No patch can be made from the workspace: {self._patch}")
        return self.grader.grade(self._patch)

    def graded_info(self) -> Info:
        return {}

    def close(self) -> None:
        workspace, self.workspace = self.workspace, None
        if workspace is not None:
            workspace.sandbox.close()


def _problem(task: Task) -> Problem:
    try:
        return Problem.model_validate(task.data)
    except pydantic.ValidationError:
        raise InputError(
            f"Task {task.id} is no SWE task. Take tasks from og.get_tasks, or load SWE-bench rows by path."
        ) from None
