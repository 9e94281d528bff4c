"""The one mechanism behind every team: a wrapper through which roles take turns at a shared env."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import gymnasium as gym
import pydantic

from orchard_gym.core import messages as texts
from orchard_gym.core import seam
from orchard_gym.core.calls import Aside, Call, Result, call
from orchard_gym.core.episode import fault_info
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.messages import Message
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.seam import AnyEnv, Info, Limit, Observation, Proceed, StepResult, ToolWrapper
from orchard_gym.core.tools import Tool, to_text
from orchard_gym.multiagent.access import refuse_unknown_tools
from orchard_gym.multiagent.message_tools import MessageTool
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.roster import Roster
from orchard_gym.wrappers.base import Options

_FOR_ALL = ("task_id", "messages", "role", "is_success", "progress", "reason", "fault", "limit")
_MAX_MESSAGE = 100_000
_MESSAGES_PER_STEP = 3
_MESSAGES_IN_A_ROW = 300  # where there is no other limit
_PASS = "-"  # the call that a pass is stepped as


class _Options(Options):
    max_messages: Annotated[int, pydantic.Field(ge=1)] | None


class Table(Roster):
    """As a Gymnasium env, each step is the action of the role in `info["role"]`. Teams are traced so.

    Attributes:
        insisted: A role that takes part in every episode.
    """

    team_name: ClassVar[str] = "Team"
    arguments: ClassVar[tuple[str, ...]] = ("max_messages",)  # of a built-in team; the rest are its env's
    learner: ClassVar[str | None] = None  # the single agent's role by default, if not the lead

    insisted: str | None = None

    def __init__(
        self, env: AnyEnv, *, roles: Sequence[Role | Mapping[str, Any]], max_messages: int | None = None
    ) -> None:
        super().__init__(env, roles)
        if table_of(env):
            raise InputError("The env already has a team.")
        self._checked(_Options, max_messages=max_messages)
        if type(self) is Table:
            refuse_unknown_tools(self._base, self.roles.values())
            self._saved_kwargs["roles"] = [dataclasses.asdict(role) for role in self.roles.values()]
        steps = self._base._max_steps
        self._is_unlimited = not (max_messages or steps)
        self._max_messages = max_messages or _MESSAGES_PER_STEP * (steps or 0) or _MESSAGES_IN_A_ROW
        self._begin(self.roles, seam.hooks_of(env).wrappers)

    def _begin(self, cast: dict[str, Role], inner: Iterable[ToolWrapper]) -> None:
        super()._begin(cast, inner)
        self._reward, self._ending = 0.0, (False, False)
        self._seen: tuple[Observation, Info] = {}, {}
        self._noise: list[dict[str, str]] = []
        self._misread: set[str] = set()
        self._told_of_misreading: str | None = None
        self._notices: list[Message] = []  # of limits, from the last step
        self._messages = 0
        # Of the running step:
        self._is_passing = self._has_acted = self._has_talked = False
        self._own_from: int | None = None  # where the notices of limits begin

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        self.start(seed, options)
        return self._whole_view()

    def step(self, action: str) -> StepResult:
        self.play([(self.turn, action)])
        obs, info = self._whole_view()
        return obs, *self.take_outcome(), info

    def start(self, seed: int | None, options: Info | None) -> None:
        self._route(*super().reset(seed=seed, options=options), is_start=True)

    def _act(self, role: str, action: str) -> None:
        """One role's action is one step of the env. A blank one passes."""
        self._actor, self._written, self._own_from = role, action, None
        self._is_passing = self._has_acted = self._has_talked = False
        is_plain = False
        if isinstance(action, str) and seam.finishing.get() is not self._base:
            if (text := self._plain_text(role, action)) is None:
                self.post.begin(role)
            elif text and (tool := self._reply_tool(role)):
                self.post.begin(role)
                action, is_plain = call(tool.name, **{tool.argument_names[0]: text}), True
            else:
                self.post.rest(role)
                action, is_plain, self._is_passing = call(_PASS), True, True
        obs, reward, terminated, truncated, info = super().step(action)
        self._reward, self._ending = self._reward + float(reward), (bool(terminated), bool(truncated))
        self._misread.update([role] if info.get("format_error") else ())
        if is_plain and self._has_talked:  # it made no call, so it is told of none
            info["messages"] = info["messages"][1:]
            self._own_from = self._own_from and self._own_from - 1
        self._route(obs, info, is_start=False)

    def play(self, moves: Iterable[tuple[str, str]]) -> None:
        """A round of actions, by role."""
        self._base._running_episode()
        if self.is_over:  # by a wrapper that the env itself knows nothing of
            raise gym.error.ResetNeeded("There is no running episode. Call reset().")
        for role, action in moves:
            self._act(role, action)
            if self.is_over:
                return
        self.post.settle()
        self.turn = self.post.next_after(self._actor)

    def take_outcome(self) -> tuple[float, bool, bool]:
        """The reward since it was last asked, `terminated` and `truncated`."""
        reward, self._reward = self._reward, 0.0
        return reward, *self._ending

    def break_off(self, fault: Fault) -> None:
        self._base._running_episode().over = True
        self._reward, self._ending = 0.0, (False, True)
        self._seen = self._seen[0], self._seen[1] | fault_info(fault)

    def may_finish(self, role: str) -> bool:
        """Whether its giving up has the work scored. Another role's is a pass."""
        return role == (self.learner or self.lead)

    @property
    def is_over(self) -> bool:
        return any(self._ending)

    def observe(self, role: str) -> tuple[Observation, Info]:
        """What is new to a role. While it is idle that is nothing, and its messages are kept."""
        is_idle = self.post.is_idle(role) and not self.is_over
        messages = [] if is_idle else [*self.post.take(role), *self._notices]
        # An API wants a call's answer before anything else.
        messages = texts.fit(sorted(messages, key=lambda message: message["role"] != "tool"))
        self._told_of_misreading = role if role in self._misread and not is_idle else None
        self._misread.discard(self._told_of_misreading or "")
        obs, info = self._seen
        obs, info = self.narrowed(
            role, obs | {"text": texts.to_text(messages)}, info | {"messages": messages}
        )
        info["idle"] = is_idle
        if not is_idle:
            self._unread[role].append({key: info[key] for key in ("messages", "elements") if key in info})
        return obs, info

    def narrowed(self, role: str, obs: Observation, info: Info) -> tuple[Observation, Info]:
        """Without what the role may not see."""
        own = {"format_error": True} if role == self._told_of_misreading else {}
        if self.cast[role].sees_world:
            return obs, {
                key: each for key, each in info.items() if key not in ("noise", "format_error")
            } | own
        return {"text": obs["text"]}, {key: info[key] for key in _FOR_ALL if key in info} | own

    def take_noise(self) -> Info:
        """What was injected since it was last asked, as a part of an info."""
        noise, self._noise = self._noise, []
        return {"noise": noise} if "noise" in self._seen[1] else {}

    def send(self, recipient: str, text: str, *, wakes: bool = True) -> None:
        """From the role that is acting."""
        senders = sum(recipient in (role.talks_to or ()) for role in self.cast.values())
        label = f"From {self._actor}: " if senders > 1 or self.cast[recipient].sees_task else ""
        message = {"role": "user", "name": self._actor, "content": label + texts.clip(text, _MAX_MESSAGE)}
        if wakes:
            self.post.send(self._actor, recipient, message)
        else:
            self.post.deliver(recipient, message)

    def _whole_view(self) -> tuple[Observation, Info]:
        obs, info = self.observe(self.turn)
        self._noise = []
        return self._seen[0] | obs, self._seen[1] | {"messages": info["messages"], "role": self.turn}

    def _plain_text(self, role: str, action: str) -> str | None:
        """None where the action is the env's to read."""
        if not action.strip():
            return ""
        if not self._chats(self.cast[role]):
            return None
        parsed = parse_action(action, self._names_for(role))
        is_command = parsed.shell_blocks and "bash" in self._names_for(role)
        return None if parsed.calls or is_command else parsed.text

    def _reply_tool(self, role: str) -> Tool | None:
        tools = [tool for tool in self._own[role].values() if isinstance(tool, MessageTool)]
        last = self.post.last_sender.get(role)
        return next((tool for tool in tools if tool.recipient == last), tools[0] if tools else None)

    def _route(self, obs: Observation, info: Info, *, is_start: bool) -> None:
        self._seen = obs, info
        self._noise += info.get("noise", ())
        end = len(info["messages"]) if self._own_from is None else self._own_from
        self._notices = info["messages"][end:]
        for place, message in enumerate(info["messages"][:end]):
            if message["role"] == "user":
                self._route_users(message, is_start=is_start)
            elif message["role"] == "tool" or (not place and "format_error" in info):
                self.post.deliver(self._actor, message)
            else:
                for name, role in self.cast.items():
                    if role.sees_world:
                        self.post.deliver(name, message)

    def _route_users(self, message: Message, *, is_start: bool) -> None:
        for name, role in self.cast.items():
            if role.sees_task:
                self._hear_user(name, message)
        if not is_start and not self.cast[self._actor].sees_task and self.cast[self._actor].sees_world:
            self.post.rest(self._actor, awaiting=self.lead)  # its work may no longer be what is wanted

    def _hear_user(self, role: str, message: Message) -> None:
        self.post.deliver(role, message, wakes=role == self.lead)

    # Hooks.

    def _before_action(self, action: str) -> None:
        if self._base.render_mode:
            shown = "(passes)" if self._is_passing else self._written
            self._base._running_episode().transcript[-1] = "agent", f"{self._actor}: {shown}"

    def _on_opening(self, messages: list[Message]) -> None:
        stack = seam.active_hooks(self._base).wrappers
        self._begin(self._draw_cast(), stack[: stack.index(self)])

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if self._is_passing:
            self._has_talked = True
            return Aside("")
        if tool := self._own[self._actor].get(call.name):
            content = to_text(tool.function(self, **tool.check(call.arguments)))
            self._has_talked = True
            return Aside(texts.clip(content, self._base._max_result))
        if not self._access.may_call(self._actor, call.name):
            raise self._base._no_such_tool(call.name)
        self._has_acted = True
        return proceed(call)

    def _after_action(self) -> None:
        if self._has_talked and not self._has_acted:  # so `max_steps` means what it does for one agent
            self._base._running_episode().steps -= 1
            self._messages += 1
        elif self._has_acted and self._is_unlimited:
            self._messages = 0

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        self._own_from = len(messages)
        return messages

    def _limit_reached(self) -> Limit | None:
        if self._messages >= self._max_messages:
            reason = f"The limit of {self._max_messages} messages was reached."
            return Limit("messages", reason, self._base._score_at_limit)
        return None


def table_of(env: AnyEnv) -> Table | None:
    return next((wrapper for wrapper in seam.wrappers_of(env) if isinstance(wrapper, Table)), None)
