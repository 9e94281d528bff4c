"""The part of a step that turns an action into calls, and runs them."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from orchard_gym.core import interrupting, seam
from orchard_gym.core import messages as texts
from orchard_gym.core.background import resolve
from orchard_gym.core.calls import Aside, Call, Result
from orchard_gym.core.episode import Episode
from orchard_gym.core.errors import FROM_USERS_CODE, EpisodeFailed, Fault, ToolError, unwrapped
from orchard_gym.core.messages import Message
from orchard_gym.core.parsing import Action, parse_action
from orchard_gym.core.seam import Hooks, Proceed
from orchard_gym.core.tasks import Verdict
from orchard_gym.core.tools import BadCall, Tool, to_text

MAX_ACTION = 16_777_216
MAX_CALLS = 128  # in one step; more would be a way around `max_steps`
CALL_FORM = '<tool_call>{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}</tool_call>'

_log = logging.getLogger("orchard_gym")


@dataclass(slots=True)
class _KnownNames:
    """The tools' names as the agent knows them, worked out only if the parser asks."""

    env: "Acting"

    def __contains__(self, name: object) -> bool:
        return name in self.env._tools() or name in self.env._known_names()


class Acting:
    """A base of `ToolEnv`. The built-in domains override the first six methods."""

    _max_result: ClassVar[int] = 32_768
    _call_form = CALL_FORM  # what a broken call is shown
    _stops_at_error = False  # whether a step's later calls count on the earlier ones
    _calls_are_implied = False  # whether the running step's call was read from plain text
    _episode: Episode | None

    def _tools(self) -> Mapping[str, Tool]:
        raise NotImplementedError

    def _invoke(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        if (deadline := self._call_deadline()) == math.inf:
            return getattr(self, tool.name)(**arguments)
        with interrupting.until(deadline):
            return getattr(self, tool.name)(**arguments)

    def _parse(self, action: str) -> list[Call]:
        parsed = parse_action(action, _KnownNames(self))
        self._calls_are_implied = not parsed.calls
        return parsed.calls or self._calls_for_text(parsed)

    def _calls_for_text(self, action: Action) -> list[Call]:
        """What an action with no call in it means."""
        raise BadCall(f"No tool call found. Write one like this:\n{CALL_FORM}")

    def _after_call(self) -> None:
        """Runs after each call, also one that failed or that a wrapper answered."""

    def _world_has_ended(self) -> bool:
        """Whether the world has ended the episode by itself."""
        return False

    def _call_deadline(self) -> float:
        """When the running call is to raise `OutOfTime`, by `time.monotonic`."""
        return self._episode.deadline if self._episode else math.inf

    def _task_deadline(self) -> float:
        """When the task's own time is up, after which the work is graded as it stands."""
        return math.inf

    def _known_names(self) -> list[str]:
        return seam.active_hooks(self).tool_names(self._tools())  # type: ignore[arg-type]

    def _act(self, episode: Episode, hooks: Hooks, action: str, messages: list[Message]) -> None:
        if hooks.before_action:
            self._between_calls(episode, hooks, hooks.before_action, action)
        self._run_calls(episode, hooks, action, messages)
        if hooks.after_action and not (episode.submitted or episode.wrecked):
            self._between_calls(episode, hooks, hooks.after_action)

    def _between_calls(self, episode: Episode, hooks: Hooks, due: list[Any], *arguments: str) -> None:
        """These hooks may let time pass, and so end the episode."""
        try:
            for hook in due:
                hook(*arguments)
        except interrupting.OutOfTime:
            _wait_out(episode.deadline)
        except EpisodeFailed as error:
            episode.wrecked = Verdict(False, reason=str(error))
        if self._world_has_ended():  # which must be no way past a limit
            episode.submitted = not (episode.limit or any(hook() for hook in hooks.limits))

    def _run_calls(self, episode: Episode, hooks: Hooks, action: str, messages: list[Message]) -> None:
        """Run the action's calls in order, and add exactly one message for each."""
        try:
            calls = self._calls_in(action)
        except BadCall as error:
            episode.format_error = True
            messages.append({"role": "notification", "content": f"Error: {error}"})
            return
        run, episode.calls = hooks.chain(self._run_call) if hooks.wrappers else self._run_call, len(calls)
        fault, is_stopped = None, False
        for index, call in enumerate(calls):
            for hook in hooks.limits:
                if limit := hook():
                    episode.reach(limit)
            if fault or episode.submitted or episode.wrecked or episode.limit:
                result = Result.error("Skipped: the episode had ended.")
            elif is_stopped:
                result = Result.error("Skipped: an earlier call failed.")
            elif index >= MAX_CALLS:
                result = Result.error(f"Skipped: a step runs at most {MAX_CALLS} calls.")
            else:
                try:
                    result = self._answer(episode, call, run)
                    is_stopped = self._stops_at_error and result.is_error
                    if type(result) is not Aside:
                        self._after_call()
                    episode.submitted |= self._world_has_ended()
                except Fault as error:
                    fault, result = error, Result.error("The environment broke down.")
            messages.append(texts.tool_message(call, result, step=episode.steps, index=index))
        if fault:
            raise fault

    def _answer(self, episode: Episode, call: Call, run: Proceed) -> Result:
        try:
            if call.problem:
                raise BadCall(f"{call.problem} Write a call like this:\n{self._call_form}")
            return run(call)
        except ToolError as error:  # that one, or a wrapper's
            return self._refuse(episode, error)
        except interrupting.OutOfTime:
            _wait_out(episode.deadline)
            return Result.error("Interrupted: the time ran out.")

    def _calls_in(self, action: str) -> list[Call]:
        if len(action) > MAX_ACTION:
            raise BadCall(f"The action is longer than {MAX_ACTION} characters.")
        calls = self._parse(action)
        if len(calls) > 4 * MAX_CALLS:  # too many even to answer one by one
            raise BadCall(f"Nothing was run: a step runs at most {MAX_CALLS} calls.")
        return calls

    def _no_such_tool(self, name: str) -> BadCall:
        return BadCall(f"There is no tool {name[:100]!r}. The tools are: {', '.join(self._known_names())}.")

    def _run_call(self, call: Call) -> Result:
        tools, episode = self._tools(), self._episode
        assert episode is not None
        try:
            if call.name not in tools:
                raise self._no_such_tool(call.name)
            episode.advance_solution(call)
            tool = tools[call.name]
            content = to_text(resolve(self._invoke(tool, tool.check(call.arguments)), episode.deadline))
        except FROM_USERS_CODE as raised:
            if isinstance(error := unwrapped(raised), Fault):
                raise error from error.__cause__
            if isinstance(error, ToolError):
                return self._refuse(episode, error)
            # Arguments can provoke this, so as a fault it would be a way out of a lost episode.
            # The message may hold hidden data, so only the log gets it.
            _log.exception("Tool %s raised on task %s", call.name, episode.task.id)
            return Result.error(f"{call.name} failed with {type(error).__name__}.")
        episode.submitted |= tool.ends_episode
        return Result(texts.clip(content, self._max_result))

    def _refuse(self, episode: Episode, error: ToolError) -> Result:
        episode.format_error |= isinstance(error, BadCall)
        if isinstance(error, EpisodeFailed):
            episode.wrecked = Verdict(False, reason=str(error))
        return Result.error(texts.clip(str(error), self._max_result))


def _wait_out(deadline: float) -> None:
    """A timer may fire a moment early, and the limit must then find its time up."""
    time.sleep(min(max(deadline - time.monotonic(), 0), 1))
