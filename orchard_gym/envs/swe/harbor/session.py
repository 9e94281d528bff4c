"""An episode of a Harbor task: the agent's machine, and how it forks and is graded."""

import contextlib
import copy
import posixpath
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from orchard_gym.core.errors import ForkError
from orchard_gym.core.seam import Info
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.swe.harbor import attempts
from orchard_gym.envs.swe.harbor.folder import Folder
from orchard_gym.envs.swe.harbor.grading import Grader
from orchard_gym.envs.swe.harbor.machine import Machine
from orchard_gym.envs.swe.session import ChangeSpec
from orchard_gym.sandboxes.protocol import (
    DEFAULT_MAX_OUTPUT,
    DEFAULT_MAX_READ,
    DEFAULT_TIMEOUT,
    CommandResult,
    Sandbox,
    SandboxWrecked,
)

_SOLUTION_TIMEOUT = 3600.0  # where the task sets no limit

_SYSTEM_PROMPT = """\
You work in the shell of a Linux machine. Do the user's task there, then call `submit`.

- The shell keeps its directory and exported variables between calls. It has no input{network}, \
stops a command after {timeout:g} seconds, and cuts the middle of output over 16 kB. \
Run a longer job in the background.
- The file tools take a relative path from the directory that the shell starts in.
- Hidden tests check the state that you leave the machine in. Leave a server running if the task asks \
for one, and let all other work finish first.\
"""


def system_prompt(command_timeout: float, network: bool = True, seconds: float | None = None) -> str:
    prompt = _SYSTEM_PROMPT.format(timeout=command_timeout, network="" if network else " and no network")
    return prompt + (f"\n- After {seconds:g} seconds your work is checked as it stands." if seconds else "")


class HarborSession:
    """It is also the sandbox that the tools get, so that it can note what they do for a fork to do again."""

    is_graded_in_place: ClassVar[bool] = True

    def __init__(
        self, folder: Folder, runtime: str, limits: Mapping[Any, int], test_timeout: float | None
    ) -> None:
        from orchard_gym.envs.swe.harbor.images import prepare  # Docker's client is slow to import

        settings = folder.settings
        self.image = prepare(folder, runtime, limits)
        self.agent_timeout = settings.agent.timeout_sec
        self._machine: Machine | None = None
        self._raw_reward: float | None = None
        self._grader = Grader(
            self.image,
            test_timeout or settings.verifier.timeout_sec,
            settings.agent.timeout_sec or _SOLUTION_TIMEOUT,
        )
        self._reference = attempts.reference(self.image) if folder.has_solution else None
        self._history: list[Callable[[Sandbox], object]] = []

    @property
    def workdir(self) -> str:
        return self.image.facts.workdir

    @property
    def machine(self) -> Machine:
        assert self._machine is not None
        return self._machine

    @property
    def sandbox(self) -> Sandbox:
        return self

    def lend_sandbox(self) -> Sandbox:
        return self.machine.sandbox

    def fetch(self) -> None:
        self.image.start().close()

    def start(self, change: ChangeSpec) -> None:
        self._spec = change(self.image.runtime, self.image.spec)
        self._machine = self.image.start(self._spec)

    def system_prompt(self, command_timeout: float, seconds: float | None) -> str:
        return system_prompt(command_timeout, self.image.spec.network, seconds)

    def known_cheats(self) -> dict[str, list[Any]]:
        return attempts.known_cheats()

    def solution(self) -> list[dict[str, Any]] | None:
        return self._reference and attempts.as_calls(*self._reference)

    def time_for(self, command: str, usual: float) -> float:
        """`solve.sh` is all of the work in one command, so it has all of the time."""
        is_reference = self._reference and command == self._reference[1]
        return max(usual, self._grader.solution_timeout) if is_reference else usual

    def hand_in(self) -> Info:
        return {}

    def grade(self) -> Verdict:
        verdict, self._raw_reward = self._grader.grade(self.machine)
        return verdict

    def graded_info(self) -> Info:
        return {} if self._raw_reward is None else {"raw_reward": self._raw_reward}

    # As a sandbox.

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        self._history.append(lambda sandbox: sandbox.run(command, timeout=timeout))
        return self.machine.sandbox.run(command, timeout=timeout, max_output=max_output)

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        return self.machine.sandbox.read(posixpath.join(self.workdir, path), max_bytes=max_bytes)

    def write(self, path: str, data: bytes) -> None:
        path = posixpath.join(self.workdir, path)
        self.machine.sandbox.write(path, data)
        self._history.append(lambda sandbox: sandbox.write(path, data))

    def fork(self) -> "HarborSession":
        """A copy holds no process. So where processes matter, the branch does everything again instead."""
        branch, facts = copy.copy(self), self.image.facts
        branch._history = list(self._history)
        try:
            if not (
                facts.entrypoint
                or facts.has_volumes
                or (self.machine.has_processes() and self._grader.plan().is_live)
            ):
                branch._machine = self.image.copy(self.machine)
                return branch
            with contextlib.ExitStack() as stack:
                branch._machine = stack.enter_context(contextlib.closing(self.image.start(self._spec)))
                for again in self._history:
                    again(branch.machine.sandbox)
                stack.pop_all()
                return branch
        except (OSError, SandboxWrecked) as error:
            raise ForkError(f"The task's machine cannot be copied: {error}") from None

    def close(self) -> None:
        machine, self._machine = self._machine, None
        self._history = []
        if machine is not None:
            machine.close()

    def __deepcopy__(self, memo: object) -> "HarborSession":
        return copy.copy(self) if self._machine is None else self.fork()
