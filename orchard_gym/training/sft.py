"""Orchard's credit-assignment SFT: traces as chats, with a loss mask."""

import contextlib
import copy
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from orchard_gym.core.errors import InputError
from orchard_gym.multiagent.table import table_of
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.traces.chat import CallForm, Chat, Turn, chat_of, check_call_form, with_image
from orchard_gym.traces.format import Trace
from orchard_gym.training.credit import check_threshold, check_trace, image_count_of, rise_segments
from orchard_gym.training.outcomes import count_of, listed

Row = dict[str, Any]

_CHARACTERS_PER_TOKEN = 3  # JSON and code take more tokens than prose
_TOKENS_PER_IMAGE = 1300


class _Skip(Exception):
    """The trace, or one role's part in it, gives no row. The message is the cause."""


class _UnknownTeam(Exception):
    """The trace's env cannot be made again. The message says why."""


def sft_rows(
    traces: Iterable[Trace],
    *,
    values: Callable[[Trace], Sequence[float] | None] | None = None,
    threshold: float = 0.05,
    tool_calls: CallForm = "native",
    malformed: Literal["drop", "mask"] = "drop",
    max_tokens: int | None = 65_536,
    count_tokens: Callable[[Row], int] | None = None,
    max_images: int | None = None,
    roles: Sequence[str] | None = None,
    on_skip: Callable[[Trace, str], object] | None = None,
) -> Iterator[Row]:
    """Rows of `{"messages", "tools"}` in OpenAI's form, with a `weight` of 0 or 1 on each assistant message.

    A success trains every action, a failure only its rise segments, and a fault none. A row ends with
    its last trained action.

    Args:
        values: Gives a failure's values: one before each step, and one after the last. Without it, or
            where it gives `None`, a failure is left out.
        threshold: As for `rise_segments`.
        tool_calls: Write calls as the API's `tool_calls`, or as text with the tools in the system prompt.
        malformed: Drop a row with an unreadable action, an unknown tool or a bad argument, or give that
            action a weight of 0.
        max_tokens: Longer rows are dropped.
        count_tokens: A row's length. By default it is estimated from its characters and images.
        max_images: Train each action with only this many of the latest screenshots, which takes a row for
            each action past that many. By default all are kept; 0 keeps none.
        roles: Of a team, each of which gets its own rows. By default, those that the agent played.
        on_skip: Called with the trace and the cause, for what is left out: `fault`, `no_values`,
            `no_credit`, `no_actions`, `malformed` or `too_long`.
    """
    check_threshold(threshold)
    check_call_form(tool_calls)
    if isinstance(traces, Trace | str) or not isinstance(traces, Iterable):
        raise InputError("traces must be a list of og.Trace. Read a run's with og.read_traces(path).")
    for name, function in {"values": values, "count_tokens": count_tokens, "on_skip": on_skip}.items():
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function, not {type(function).__name__}.")
    if malformed not in ("drop", "mask"):
        raise InputError(f"malformed must be drop or mask, not {malformed!r}.")
    builder = _Builder(
        values=values,
        threshold=threshold,
        tool_calls=tool_calls,
        drops_malformed=malformed == "drop",
        max_tokens=None if max_tokens is None else count_of(max_tokens, "max_tokens"),
        count_tokens=count_tokens or _estimate_tokens,
        max_images=None if max_images is None else image_count_of(max_images),
        roles=None if roles is None else listed(roles, "roles"),
        on_skip=on_skip or (lambda trace, cause: None),
    )
    return (row for trace in traces for row in builder.rows(trace))


@dataclass(frozen=True, kw_only=True)
class _Builder:
    values: Callable[[Trace], Sequence[float] | None] | None
    threshold: float
    tool_calls: CallForm
    drops_malformed: bool
    max_tokens: int | None
    count_tokens: Callable[[Row], int]
    max_images: int | None
    roles: list[str] | None
    on_skip: Callable[[Trace, str], object]

    def rows(self, trace: Trace) -> Iterator[Row]:
        check_trace(trace)
        with self._noting_skips(trace):
            if trace.fault:
                raise _Skip("fault")
            chats = {
                role: chat_of(trace, role=role, tool_calls=self.tool_calls) for role in self._roles(trace)
            }
            if not any(chat.turns for chat in chats.values()):
                raise _Skip("no_actions")
            credited = self._credited(trace)
            for role, chat in chats.items():
                with self._noting_skips(trace):
                    yield from self._chat_rows(trace, role, chat, credited) if chat.turns else ()

    @contextlib.contextmanager
    def _noting_skips(self, trace: Trace) -> Iterator[None]:
        try:
            yield
        except _Skip as skip:
            self.on_skip(trace, str(skip))

    def _roles(self, trace: Trace) -> Sequence[str | None]:
        if not trace.roles:
            return [None]
        if self.roles is None:
            return [role for role in trace.roles if role not in trace.agent.get("roles", ())]
        # A team's cast differs between episodes, so only the team knows a wrong name from an absent role.
        if absent := [role for role in self.roles if role not in trace.roles]:
            with contextlib.suppress(_UnknownTeam):
                team = _sight_by_role(json.dumps(trace.env))
                if wrong := [role for role in absent if role not in team]:
                    raise InputError(f"The team has no role {wrong[0]!r}. Its roles: {', '.join(team)}.")
        return [role for role in trace.roles if role in self.roles]

    def _credited(self, trace: Trace) -> set[int]:
        if trace.is_success:
            return set(range(len(trace.steps)))
        if self.values is None or (given := self.values(trace)) is None:
            raise _Skip("no_values")
        values = listed(given, "What `values` returns")
        if len(values) != len(trace.steps) + 1:
            raise InputError(
                f"The trace of {trace.task_id} has {len(trace.steps)} steps, so it needs "
                f"{len(trace.steps) + 1} values, the last for its end. There are {len(values)}."
            )
        return {step for segment in rise_segments(values, self.threshold) for step in range(*segment)}

    def _chat_rows(self, trace: Trace, role: str | None, chat: Chat, credited: set[int]) -> Iterator[Row]:
        turns = list(chat.turns)
        while turns and turns[-1].step not in credited:
            turns.pop()
        if self.drops_malformed and any(turn.is_malformed for turn in turns):
            raise _Skip("malformed")
        if not (trained := [turn.step for turn in turns if turn.step in credited and not turn.is_malformed]):
            raise _Skip("no_credit")
        pictured = [turn.step for turn in turns if turn.image]
        if self.max_images == 0 or (pictured and role and not _sees_world(trace, role)):
            pictured = []
        # Actions share a row for as long as no screenshot has to go.
        steps_by_first_image: dict[int, list[int]] = {}
        for step in trained:
            count = sum(each <= step for each in pictured)
            steps_by_first_image.setdefault(max(count - (self.max_images or count), 0), []).append(step)
        for first, steps in steps_by_first_image.items():
            messages = [chat.system]
            for turn in (turn for turn in turns if turn.step <= steps[-1]):
                messages += _seen(trace, turn, pictured, first)
                messages.append(turn.reply | {"weight": int(turn.step in steps)})
            row = copy.deepcopy({"messages": messages, "tools": chat.tools})
            if self.max_tokens is not None and self.count_tokens(row) > self.max_tokens:
                raise _Skip("too_long")
            yield row


def _seen(trace: Trace, turn: Turn, pictured: list[int], first_kept: int) -> list[dict[str, Any]]:
    if turn.image is None or turn.step not in pictured:
        return turn.seen
    return with_image(turn.seen, trace.png(turn.image) if turn.step in pictured[first_kept:] else None)


def _sees_world(trace: Trace, role: str) -> bool:
    """A team's trace holds the shared env's images, and only the team knows who was shown them."""
    try:
        return _sight_by_role(json.dumps(trace.env)).get(role, False)
    except _UnknownTeam as error:
        raise InputError(f"Whether {role} saw the images is not known. {error} Pass max_images=0.") from None


@functools.lru_cache(maxsize=64)
def _sight_by_role(env: str) -> dict[str, bool]:
    try:
        made = EnvRecipe.from_json(json.loads(env)).make()
    except InputError as error:
        raise _UnknownTeam(error) from None
    with contextlib.closing(made):
        table = table_of(made)
        return {name: bool(role.sees_world) for name, role in table.roles.items()} if table else {}


def _estimate_tokens(row: Row) -> int:
    characters, images = len(json.dumps(row["tools"])), 0
    for message in row["messages"]:
        content = message["content"]
        parts = content if isinstance(content, list) else [{"text": content}]
        images += sum("image_url" in part for part in parts)
        characters += sum(len(part.get("text", "").encode()) for part in parts)
        characters += len(json.dumps(message | {"content": ""}))
    return characters // _CHARACTERS_PER_TOKEN + images * _TOKENS_PER_IMAGE
