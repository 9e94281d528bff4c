"""`Orchard/SWE-v0`."""

import dataclasses
import functools
import os
import time
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import pydantic

from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.calls import Call
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.episode import Episode
from orchard_gym.core.errors import ToolError
from orchard_gym.core.interrupting import OutOfTime
from orchard_gym.core.messages import Message
from orchard_gym.core.parsing import Action
from orchard_gym.core.seam import Hooks, Info, Limit, Observation
from orchard_gym.core.task_files import check_source, load_taskset
from orchard_gym.core.tasks import Task, Taskset, Verdict
from orchard_gym.core.tools import BadCall, Tool, check_options, tool
from orchard_gym.envs.swe import commands, editor, pypi_bugs, pypi_fixes, starter
from orchard_gym.envs.swe.countdown import Countdown
from orchard_gym.envs.swe.harbor.session import HarborSession, system_prompt
from orchard_gym.envs.swe.harbor.taskset import HarborTasks, folder_of, is_harbor, load_beside_rows
from orchard_gym.envs.swe.repository import RepositorySession
from orchard_gym.envs.swe.session import ChangeSpec, Session
from orchard_gym.envs.swe.swebench import swebench_task
from orchard_gym.envs.swe.trouble import ShellTrouble, shell_text
from orchard_gym.sandboxes.protocol import DEFAULT_TIMEOUT, Limits, Sandbox
from orchard_gym.sandboxes.runtimes import check_runtime

_LOADERS = {"starter-v1": starter.load, "pypi-fixes-v1": pypi_fixes.load, "pypi-bugs-v1": pypi_bugs.load}
_VERSIONS = {name.removesuffix("-v1"): name for name in _LOADERS}  # fixed for Orchard/SWE-v0

Line = Annotated[int, pydantic.Field(ge=1)]


class _Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, allow_inf_nan=False, frozen=True)

    plain_text: Literal["error", "shell"]
    command_timeout: pydantic.PositiveFloat
    test_timeout: pydantic.PositiveFloat | None
    agent_timeout: pydantic.PositiveFloat | None
    limits: dict[Literal["memory_bytes", "disk_bytes", "processes"], pydantic.PositiveInt]


@functools.cache
def _built_in(name: str) -> Taskset:
    return _LOADERS[name]()


class SWEEnv(ToolEnv):
    """Fix a repository in a sandbox, and be graded by hidden tests. See docs/swe.md.

    Args:
        runtime: `auto`, `local`, `docker`, `kubernetes`, a service's URL, or `module:Class` for your own.
        plain_text: What an action with no call is: a format `error`, or a `shell` command.
        command_timeout: Seconds that one `bash` call may take.
        test_timeout: Seconds that the hidden tests may take; by default the task says.
        agent_timeout: Seconds after which the work is graded as it stands; by default a Harbor task says.
        limits: Any of `memory_bytes`, `disk_bytes` and `processes`, for each sandbox.
        **options: As for `ToolEnv`.
    """

    forkable = True
    _text_repeats = False
    _change_spec: ChangeSpec | None = None
    # For `ApiDrift`, which leaves the rest of a result alone.
    _arguments_in_results: ClassVar = dict.fromkeys(("view_file", "edit_file"), (editor.GO_ON, "view_file"))

    def __init__(
        self,
        *,
        taskset: str | os.PathLike[str] | Taskset = "starter",
        runtime: str = "auto",
        plain_text: Literal["error", "shell"] = "error",
        command_timeout: float = DEFAULT_TIMEOUT,
        test_timeout: float | None = None,
        agent_timeout: float | None = None,
        limits: dict[Any, int] | None = None,
        **options: Any,
    ) -> None:
        self._options = check_options(
            _Options,
            plain_text=plain_text,
            command_timeout=command_timeout,
            test_timeout=test_timeout,
            agent_timeout=agent_timeout,
            limits=limits or {},
        )
        self._runtime = check_runtime(runtime)
        self._limits = dataclasses.replace(Limits(), **(limits or {}))
        self._countdown = Countdown(None)  # a fork copies it first, and so takes none of the agent's time
        self._session: Session | None = None  # the latest, which stays once it is closed
        self.system_prompt = RepositorySession.system_prompt(command_timeout)
        self._own_prompt = self.system_prompt
        super().__init__(taskset=taskset, **options)
        if isinstance(self._taskset, HarborTasks):
            self._use_prompt(system_prompt(command_timeout))

    def setup(self, task: Task) -> None:
        session = self._new_session(task)
        session.start(self._change_spec or (lambda runtime, spec: spec))
        self._session, seconds = session, self._options.agent_timeout or session.agent_timeout
        self._use_prompt(session.system_prompt(self._options.command_timeout, seconds))
        self._countdown = Countdown(seconds)

    def _new_session(self, task: Task) -> Session:
        options = self._options
        if is_harbor(task):
            return HarborSession(folder_of(task), self._runtime, options.limits, options.test_timeout)
        return RepositorySession(task, self._runtime, self._limits, options.test_timeout)

    def _use_prompt(self, prompt: str) -> None:
        if self.system_prompt == self._own_prompt:  # or else the user has set their own
            self.system_prompt = self._own_prompt = prompt

    def verify(self, task: Task) -> Verdict:
        return self._running.grade()

    def teardown(self) -> None:
        if self._session is not None:
            self._session.close()

    @tool
    def bash(self, command: str) -> str:
        """Run a shell command, and get its output and any non-zero exit code.

        Args:
            command: Runs with no input. Put `&` after a server to keep it running.
        """
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        timeout = self._running.time_for(command, self._options.command_timeout)
        left = self._call_deadline() - time.monotonic()
        result = self._sandbox.run(command, timeout=min(timeout, max(left, 0.001)))
        if result.timed_out and left < timeout:
            raise OutOfTime
        status = f"stopped after {timeout:g} seconds" if result.timed_out else f"exit code {result.exit_code}"
        return shell_text(result.output.replace("\0", "\ufffd"), f"[{status}]" if result.exit_code else "")

    @tool(read_only=True)
    def view_file(self, path: str, start_line: Line = 1, end_line: Line | None = None) -> str:
        """Show a text file with line numbers.

        Args:
            path: Absolute, or relative to the repository's root.
            start_line: The first line to show.
            end_line: The last line to show.
        """
        return editor.view(self._sandbox, path, start_line, end_line)

    @tool
    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace one piece of text in a file.

        Args:
            path: Absolute, or relative to the repository's root.
            old: The exact text to replace. It must occur once.
            new: The text to put in its place.
        """
        return editor.edit(self._sandbox, path, old, new)

    @tool
    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of one.

        Args:
            path: Absolute, or relative to the repository's root.
            content: The file's whole text.
        """
        return editor.write(self._sandbox, path, content)

    @property
    def _running(self) -> Session:
        assert self._session is not None
        return self._session

    @property
    def _sandbox(self) -> Sandbox:
        return self._running.sandbox

    def _furnish(self, change: ChangeSpec | None) -> None:
        self._change_spec = change

    def _lend_sandbox(self) -> Sandbox:
        return self._running.lend_sandbox()

    def _load_taskset(self, source: str) -> Taskset:
        if (name := _VERSIONS.get(source, source)) in _LOADERS:
            return _built_in(name)
        check_source(source, _VERSIONS)
        return load_beside_rows(source, lambda: load_taskset(source, swebench_task))

    def _invoke(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        """`bash` keeps the deadline itself, and so leaves the sandbox fit for grading."""
        if self._countdown.is_up():
            raise OutOfTime
        if hasattr(SWEEnv, tool.name):
            return getattr(self, tool.name)(**arguments)
        return super()._invoke(tool, arguments)

    def _task_deadline(self) -> float:
        return self._countdown.deadline()

    def _call_deadline(self) -> float:
        return min(super()._call_deadline(), self._task_deadline())

    def _act(self, episode: Episode, hooks: Hooks, action: str, messages: list[Message]) -> None:
        episode.deadline = self._call_deadline()
        super()._act(episode, hooks, action, messages)

    def _limit_reached(self, episode: Episode, hooks: Hooks) -> Limit | None:
        if self._countdown.is_up():
            reason = f"The limit of {self._countdown.seconds:g} seconds was reached."
            episode.reach(Limit("wall_clock", reason, score=True))
        return super()._limit_reached(episode, hooks)

    def _calls_for_text(self, action: Action) -> list[Call]:
        blocks = action.shell_blocks
        if len(blocks) == 1 and blocks[0] is not None:
            return [Call("bash", {"command": blocks[0]})]
        if not blocks and self._options.plain_text == "shell" and action.text:
            return [Call("bash", {"command": action.text})]
        problem = (
            "Nothing was run: write exactly one bash fence, and close it."
            if blocks
            else "No tool call found."
        )
        raise BadCall(
            f"{problem} Write a call like this:\n{CALL_FORM}\nor a command like this:\n```bash\nls\n```"
        )

    def _only_reads(self, call: Call) -> bool:
        if call.name != "bash":
            return super()._only_reads(call)
        return isinstance(command := call.arguments.get("command"), str) and commands.only_reads(command)

    def _trouble(self) -> ShellTrouble:
        return ShellTrouble(self)

    def _final_info(self) -> Info:
        info = self._running.hand_in()
        if not self._running.is_graded_in_place:
            self.teardown()  # nothing that the agent started may run beside the tests
        return info

    def _observe(self, obs: Observation, info: Info) -> None:
        if self._episode and self._episode.over and self._running.is_graded_in_place:
            info |= self._running.graded_info()
            self.teardown()

    def _solution(self, task: Task) -> Sequence[Any] | None:
        return task.solution or (self._session.solution() if self._session else None)

    def _known_cheats(self, task: Task) -> dict[str, list[Any]]:
        return self._running.known_cheats()

    def _fetch(self, task: Task) -> None:
        self._new_session(task).fetch()
