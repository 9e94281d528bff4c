"""`Orchard/Claw-v0`."""

import logging
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pydantic

from orchard_gym.core import interrupting
from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Strike, Talk, Trouble
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.episode import Episode
from orchard_gym.core.errors import Fault, InputError, describe
from orchard_gym.core.loading import load_object
from orchard_gym.core.messages import MAX_TEXT, Message
from orchard_gym.core.parsing import Action
from orchard_gym.core.seam import Hooks, Info, Observation
from orchard_gym.core.task_files import check_source
from orchard_gym.core.tasks import ALL, Task, Taskset, Verdict
from orchard_gym.core.tools import BadCall, Tool, check_options
from orchard_gym.envs.claw import arrivals, attempts, tasksets
from orchard_gym.envs.claw.app import App, Level
from orchard_gym.envs.claw.clock import stamp, weekday
from orchard_gym.envs.claw.concerns import KINDS
from orchard_gym.envs.claw.mounts.app import ServerTool, holds_unknown
from orchard_gym.envs.claw.mounts.servers import Servers
from orchard_gym.envs.claw.mounts.settings import ServerSource, read_settings
from orchard_gym.envs.claw.oracle import CALL_SECONDS, most_calls
from orchard_gym.envs.claw.pace import pace_of
from orchard_gym.envs.claw.scenario import ANSWER, WAIT
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.claw.task import plan_of
from orchard_gym.envs.claw.tau2 import attempts as retail_attempts
from orchard_gym.envs.claw.tau2.case import Case
from orchard_gym.envs.claw.tau2.loading import load_retail, tasks_file
from orchard_gym.envs.claw.tau2.session import RetailSession
from orchard_gym.envs.claw.trouble import ClawTrouble
from orchard_gym.models.judge import TextJudge

_SYSTEM_PROMPT = """\
You are the user's assistant, and act for them through their apps.

- Do all that they ask, and change nothing else. Look facts up: names can be alike, and old messages \
outdated.
- A message to the user ends your turn, and so does a reply with no tool call. Send it when your work is \
done, including any waiting. To say something sooner, use report_progress. Replies from other people may \
come after your turn, and start a new one.
- Asked for a value, give that value and no other candidates.
- If part of a request is ambiguous or impossible, do the rest, do not guess, and ask the user about that \
part. Otherwise do not ask.
- Each call takes a second. Use wait_for_notification to let time pass. Act within 25 seconds of the time \
that something is due.\
"""

_log = logging.getLogger("orchard_gym")


class _Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True)

    notifications: Level
    hints: bool


class ClawEnv(ToolEnv):
    """Act for a user through their apps, in a world where time passes. See docs/claw.md.

    Args:
        notifications: How much of what the world does the agent is told: `low`, `medium` or `high`.
        hints: Whether the scenario's hints are added to the prompt.
        judge: `model`, `base_url` and `api_key_env` of a model that compares free text in ARE's scenarios,
            and reads τ²-bench's assertions.
        apps: Your own `App` classes, or their `module:Class` names, for scenario files to name.
        mcp_servers: Real MCP servers to mount as apps, by name, or the path of an `mcpServers` file.
        **options: As for `ToolEnv`.
    """

    forkable = True
    system_prompt = _SYSTEM_PROMPT
    _max_result = MAX_TEXT  # some of Gaia2's tools have no paging
    _stops_at_timers = True
    _running: Session  # `_session`, once there is one
    _talk = Talk(
        closing_tools={ANSWER: "content"},
        quoting_tools=[
            f"AgentUserInterface__get_{what}"
            for what in ("last_message_from_user", "last_unread_messages", "all_messages")
        ],
        not_spoken=["\n\nHints:"],
        real_questions="in the message that ends your turn",
    )

    def __init__(
        self,
        *,
        taskset: str | os.PathLike[str] | Taskset = "mobile",
        max_steps: int | None = 150,
        notifications: Level = "medium",
        hints: bool = False,
        judge: Mapping[str, str] | None = None,
        apps: Sequence[str | type[App]] = (),
        mcp_servers: ServerSource | None = None,
        **options: Any,
    ) -> None:
        check_options(_Options, notifications=notifications, hints=hints)
        self._level, self._hints = notifications, hints
        self._judge = None if judge is None else TextJudge(judge)
        self._own_apps = tuple(
            map(_app_class, [apps] if isinstance(apps, str) or not isinstance(apps, Iterable) else apps)
        )
        settings = {} if mcp_servers is None else read_settings(mcp_servers)
        self._servers = Servers(settings) if settings else None
        self._session: Session | None = None
        super().__init__(taskset=taskset, max_steps=max_steps, **options)

    def setup(self, task: Task) -> None:
        plan = self._servers.start(plan_of(task)) if self._servers else plan_of(task)
        if isinstance(plan, Case):
            self._session = self._running = RetailSession(plan, self._judge)
            self.system_prompt = plan.system_prompt
            return
        self._session = self._running = Session(plan, self._level, self._judge)
        now = self._session.world.now
        self.system_prompt = (
            f"{_SYSTEM_PROMPT}\n\nIt is {weekday(now)}, {stamp(now)}, when the user first writes."
        )

    def verify(self, task: Task) -> Verdict:
        return self._running.finish()

    def teardown(self) -> None:
        if self._servers:
            self._servers.end()

    def elapsed_time(self) -> float:
        """Simulated seconds since the user first wrote."""
        world = self._running.world
        return world.now - world.began

    def advance_time(self, seconds: float) -> None:
        """Let the world go on without the agent. The next step tells it what happened."""
        self._play(self._running.pass_time, seconds)

    def _never_waits(self) -> bool:
        return type(self) is ClawEnv and not (self._judge or self._own_apps or self._servers)

    def _is_live(self, task: Task) -> bool:
        return self._servers is not None

    def _load_taskset(self, source: str) -> Taskset:
        if (taskset := tasksets.built_in(source)) is not None:
            return taskset
        check_source(source, tasksets.VERSIONS)
        if file := tasks_file(source):
            taskset = load_retail(file, Path(source).expanduser().resolve().name)
            self.system_prompt = cast(Case, plan_of(taskset[0])).system_prompt
            return taskset
        return tasksets.from_files(source, self._own_apps, self._servers.names if self._servers else ())

    def _tools(self) -> Mapping[str, Tool]:
        """A scenario chooses its apps, so before the first reset these are the first task's."""
        if self._session:
            return self._session.world.scenario.agent_tools
        tools = plan_of(self._tasks()[0]).scenario.agent_tools
        return {name: tool for name, tool in tools.items() if not isinstance(tool, ServerTool)}

    def _invoke(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        session: Any = self._running
        if self._servers and isinstance(tool, ServerTool):
            return self._servers.call(session, tool, arguments, self._call_deadline())
        if not self._own_apps or (deadline := self._call_deadline()) == math.inf:  # ours never take long
            return session.call(tool, arguments)
        with interrupting.until(deadline):
            return session.call(tool, arguments)

    def _act(self, episode: Episode, hooks: Hooks, action: str, messages: list[Message]) -> None:
        world = self._running.world
        world.timers = hooks.timers
        try:
            super()._act(episode, hooks, action, messages)
        finally:
            world.timers = ()

    def _only_reads(self, call: Call) -> bool:
        tool = self._running.world.scenario.agent_tools.get(call.name)
        return tool is not None and not tool.writes and call.name != WAIT

    def _trouble(self) -> Trouble:
        return ClawTrouble(self)

    def _take_delay(self, calls: int) -> bool:
        world, seconds = self._running.world, calls * CALL_SECONDS
        if world.held_up + seconds > pace_of(self._running.referee.plan).allowance:
            return False
        world.held_up += seconds
        return True

    def _has_inbox(self) -> bool:
        taskset = self._taskset
        return taskset.name in tasksets.VERSIONS.values() or any(
            app.kind in KINDS
            for task_id in taskset.ids(ALL)
            for app in plan_of(taskset.get(task_id)).scenario.apps.values()
        )

    def _arrival_kinds(self) -> Collection[str]:
        return arrivals.kinds_for(self._running.referee.plan)

    def _arrive(self, strike: Strike) -> Call | None:
        return arrivals.arrive(self._running.world, strike, looks=1 + self._running.looks_twice)

    def _after_call(self) -> None:
        self._play(self._running.after_call)

    def _play(self, part: Callable[..., None], *arguments: float) -> None:
        try:
            part(*arguments)
        except Fault:
            raise
        except Exception as error:
            _log.exception("Scenario %s broke", self._running.world.scenario.id)
            raise Fault(
                f"The scenario or its verifier failed: {describe(error)}", code="verifier_failed"
            ) from error

    def _world_has_ended(self) -> bool:
        return self._running.verdict is not None

    def _calls_for_text(self, action: Action) -> list[Call]:
        if not action.text:
            raise BadCall(f"The action is empty. Write to the user, or call a tool like this:\n{CALL_FORM}")
        return [Call(ANSWER, {"content": action.text})]

    def _opening(self, task: Task) -> list[Message]:
        messages = self._news()
        if self._hints and (hints := self._running.world.scenario.hints):
            request = next(message for message in messages if message["role"] == "user")
            request["content"] += "\n\nHints:" + "".join(f"\n- {hint}" for hint in hints)
        return messages

    def _news(self) -> list[Message]:
        world = self._running.world
        news, world.news = world.news, []
        return news

    def _observe(self, obs: Observation, info: Info) -> None:
        info["time"] = self._running.world.now
        if self._servers and self._episode and self._episode.over:
            self._servers.end()

    def _oracle_action(self) -> Call:
        self._running_episode()
        return self._running.oracle.next_call()

    def _solution_length(self, task: Task) -> int | None:
        return most_calls(plan_of(task))

    def _near_misses(self, task: Task) -> Mapping[str, Sequence[Any]]:
        plan = self._running.referee.plan if self._servers else plan_of(task)
        return _playable((retail_attempts if isinstance(plan, Case) else attempts).near_misses(plan))

    def _known_cheats(self, task: Task) -> dict[str, list[Any]]:
        plan = self._running.referee.plan if self._servers else plan_of(task)
        return _playable((retail_attempts if isinstance(plan, Case) else attempts).known_cheats(plan))


def _playable(found: Mapping[str, Any]) -> dict[str, list[Any]]:
    """They come from dry runs, which cannot know what an MCP server would answer."""
    return {name: calls for name, calls in found.items() if not holds_unknown(calls)}


def _app_class(app: object) -> type[App]:
    kind = load_object(app) if isinstance(app, str) and ":" in app else app
    if not isinstance(kind, type) or not issubclass(kind, App):
        raise InputError(f"apps must hold subclasses of App, or their module:Class names, not {app!r}.")
    return kind
