"""`Orchard/SWE-Pair-v0`: a coder and a reviewer."""

import contextlib
import re
from collections.abc import Iterator
from copy import deepcopy

from orchard_gym.core.calls import Aside, Call, Result
from orchard_gym.core.errors import EpisodeFailed, ForkError, InputError, ToolError
from orchard_gym.core.messages import clip
from orchard_gym.core.seam import AnyEnv, Info, Observation, Proceed
from orchard_gym.core.tasks import Verdict
from orchard_gym.core.tools import Tool, tool, tools_of
from orchard_gym.envs.swe.env import Line, SWEEnv
from orchard_gym.envs.swe.harbor.taskset import HarborTasks
from orchard_gym.envs.swe.repository import RepositorySession
from orchard_gym.envs.swe.workspace import NoPatch, Workspace
from orchard_gym.multiagent.message_tools import message_tool
from orchard_gym.multiagent.partners import Partner, letters, results
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.table import Table

_NO_CHANGES = "(no changes)"
_NO_DIFF = "A reviewer needs a repository's diff, which a Harbor task does not have. Use roles of your own."
_DIFF_SECONDS = 300
_CODER = Role(
    "coder",
    prompt="Submitting hands your change to a reviewer, who approves it or sends it back with comments. Only "
    "an approved change is checked.",
)
_REVIEWER = Role(
    "reviewer",
    tools=[],
    sees_task=True,
    prompt="You review a coder's fix for the user's issue. Read the diff and run tests, then approve it or "
    "send it back. Approving ends the episode, and hidden tests check the change. Your shell is in a "
    "copy of the repository that is thrown away, so you cannot edit the fix.",
    about="To have your change reviewed, submit it instead.",
)
_SEND_BACK = message_tool(
    "send_back", "coder", "Return the change to the coder, saying what to mend or asking."
)


class Pair(Table):
    team_name = "Orchard/SWE-Pair-v0"
    _base: SWEEnv

    def __init__(self, env: AnyEnv, *, max_messages: int | None = None) -> None:
        self._submitted: Workspace | None = None  # the files alone, so no process can change them later
        self._copy: Workspace | None = None  # the reviewer's
        self._is_approved = False
        super().__init__(env, roles=[_CODER, _REVIEWER], max_messages=max_messages)
        if isinstance(self._base._taskset, HarborTasks):
            raise InputError(_NO_DIFF)

    def _on_reset(self) -> None:
        if not isinstance(self._base._session, RepositorySession):  # from a taskset of the user's own making
            raise InputError(_NO_DIFF)
        super()._on_reset()

    @property
    def _repository(self) -> RepositorySession:
        session = self._base._session
        assert isinstance(session, RepositorySession)
        return session

    # The reviewer's tools.

    @tool
    def view_diff(self) -> str:
        """Show the coder's change."""
        fresh = self._new_copy()  # making a patch leaves files behind
        try:
            return fresh.patch(_DIFF_SECONDS).decode(errors="replace") or _NO_CHANGES
        except NoPatch as error:
            raise ToolError(f"No diff can be made: {error}") from None
        finally:
            fresh.sandbox.close()

    @tool
    def bash(self, command: str) -> str:
        """Run a shell command in your copy of the repository, which has the coder's change."""
        with self._in_copy():
            return self._base.bash(command)

    @tool
    def view_file(self, path: str, start_line: Line = 1, end_line: Line | None = None) -> str:
        """Show a text file of your copy, with line numbers."""
        with self._in_copy():
            return self._base.view_file(path, start_line, end_line)

    @tool
    def approve(self) -> None:
        """Accept the submitted change. This ends the episode."""
        if self._submitted is None:
            raise ToolError("The coder has not submitted the work as it now stands.")

    def _new_copy(self) -> Workspace:
        workspace = self._submitted or self._repository.workspace
        assert workspace is not None
        try:
            return deepcopy(workspace)
        except ForkError as error:
            raise ToolError(f"The repository cannot be copied: {error}") from None

    @contextlib.contextmanager
    def _in_copy(self) -> Iterator[None]:
        session, shared = self._repository, self._repository.workspace
        session.workspace = self._copy = self._copy or self._new_copy()
        try:
            yield
        except EpisodeFailed as error:
            self._drop_copy()
            raise ToolError(f"{error} Your next call gets a fresh copy.") from None
        finally:
            session.workspace = shared

    def _drop_copy(self) -> None:
        copy, self._copy = self._copy, None
        if copy:
            copy.sandbox.close()

    def _withdraw(self) -> None:
        self._drop_copy()
        submitted, self._submitted = self._submitted, None
        if submitted:
            submitted.sandbox.close()

    # The team.

    def _own_tools(self, role: Role) -> list[Tool]:
        return super()._own_tools(role) if role.name == self.lead else [*tools_of(Pair).values(), _SEND_BACK]

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        return [of_env if role.name == self.lead else "", role.prompt]

    def start(self, seed: int | None, options: Info | None) -> None:
        self._withdraw()
        self._is_approved = False
        super().start(seed, options)

    def send(self, recipient: str, text: str, *, wakes: bool = True) -> None:
        if recipient == self.lead:
            self._withdraw()
        super().send(recipient, text, wakes=wakes)

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if self._actor == self.lead and self._access.may_call(self.lead, call.name):
            self._withdraw()
            if self._access.true(call.name) == "submit" and not call.arguments:
                self._submitted, self._has_talked = self._new_copy(), True
                self.send(_REVIEWER.name, "The change is ready for review.")
                return Aside("Sent for review.")
        result = super()._on_call(call, proceed)
        return self._accept(proceed) if self._actor != self.lead and call.name == "approve" else result

    def _accept(self, proceed: Proceed) -> Result:
        session = self._repository
        session.workspace, self._submitted = self._submitted, session.workspace
        self._withdraw()
        self._base._calls_are_implied = False
        result = proceed(Call(self._access.shown("submit")))
        self._is_approved = not result.is_error
        return Result("Approved.") if self._is_approved else result

    def _on_verdict(self, verdict: Verdict) -> Verdict:
        if verdict.success and not self._is_approved:
            return Verdict(False, progress=0.99, reason="The reviewer had not approved the change.")
        return verdict

    def _route(self, obs: Observation, info: Info, *, is_start: bool) -> None:
        if self.is_over:
            self._withdraw()
        super()._route(obs, info, is_start=is_start)

    def close(self) -> None:
        self._withdraw()
        super().close()

    def rule_based(self, role: str) -> Partner | None:
        return None if role == _CODER.name else Reviewer()

    def _reference(self, role: str, planned: Call) -> Call | None:
        return planned if role == self.lead else self._rules_say(role, Reviewer())


class Reviewer(Partner):
    """Sends back an empty change, and one that fails the repository's tests, but only once.

    A test may assert the very behaviour that the issue asks to change, so the coder has the last word.
    """

    _TESTS = (
        "if python -c 'import pytest' 2>/dev/null; then python -m pytest -q -x; "
        "else python -m unittest discover -f "
        "$([ -d tests ] && [ ! -f tests/__init__.py ] && echo -s tests); fi"
    )

    def __init__(self) -> None:
        super().__init__()
        self._diff = ""
        self._returned: list[str] = []

    def decide(self, info: Info) -> Call | None:
        if asked := letters(info):
            if any(message["content"].endswith("ready for review.") for message in asked):
                return Call("view_diff")
            return _send_back("Submit the change when it is ready, and I will review it.")
        if not (done := results(info)):
            return None
        name, text = done[-1]["name"], done[-1]["content"]
        if done[-1]["is_error"]:
            return _send_back(f"I could not review it. {text}")
        if name == "view_diff":
            self._diff = text
            if text == _NO_CHANGES:
                return _send_back("The diff is empty.")
            return Call("approve") if text in self._returned else Call("bash", {"command": self._TESTS})
        if name == "bash" and re.search(r"\[exit code [12]\]\Z", text):
            self._returned.append(self._diff)
            return _send_back(
                f"Tests fail. Mend that, or submit it again if they are wrong.\n\n{clip(text, 4000)}"
            )
        return Call("approve") if name == "bash" else None


def _send_back(comment: str) -> Call:
    return Call(_SEND_BACK.name, {"content": comment})
