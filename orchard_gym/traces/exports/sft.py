"""Chat-format rows for TRL's `SFTTrainer`.

TRL has no weight for a message. It trains every assistant message of `messages` or of `completion`,
and none of `prompt`. Its vision collator trains all of `completion`, takes images only in `prompt`,
and never sees `tools`.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from orchard_gym.core.messages import Message
from orchard_gym.traces.exports import sft_messages
from orchard_gym.traces.exports.conversations import (
    Conversation,
    Reply,
    SeesImages,
    conversations_of,
    model_args_of,
)
from orchard_gym.traces.exports.selection import LeftOut, Selection, origin_of
from orchard_gym.traces.format import Trace

Row = dict[str, Any]

_REACTS_IMAGES = 3


@dataclass(frozen=True, kw_only=True)
class Layout:
    row_per_reply: bool = False
    calls_as_text: bool = False
    max_images: int | None = None


def chat_rows(selection: Selection, sees_images: SeesImages, layout: Layout) -> Iterator[Row]:
    """A first pass finds the columns, since `datasets` wants the same in every row."""
    has_images, needs_prompt = False, layout.row_per_reply
    for row in selection.convert(_Builder(selection, sees_images, layout).rows):
        has_images |= bool(row["images"])
        needs_prompt |= any(message["role"] == "assistant" for message in row["prompt"])
    if has_images:
        layout = replace(layout, row_per_reply=True, calls_as_text=True)
    builder = _Builder(selection, sees_images, layout)
    rows = selection.convert(builder.rows)
    if has_images:
        # Likewise `datasets` takes a column's type from the first rows, and an empty list has none.
        place, first = next((place, row) for place, row in enumerate(rows) if row["images"])
        yield _marked(first)
        yield from (row for number, row in enumerate(selection.convert(builder.rows)) if number != place)
        return
    for number, row in enumerate(rows):
        del row["images"]
        for name in ("prompt", "completion"):
            row[name] = [message | {"content": sft_messages.joined(message)} for message in row[name]]
        if not needs_prompt:
            row["messages"] = row.pop("prompt") + row.pop("completion")
        if any(isinstance(each, float) and not (each * 2).is_integer() for each in _arguments_in(row)):
            selection.note(
                "`datasets` may change a fractional argument's last digits. --calls-as-text keeps them."
            )
        yield row if number else _marked(row)
    if not layout.row_per_reply:
        selection.note("Train with assistant_only_loss=True, or TRL trains on the tools' results too.")


def _marked(row: Row) -> Row:
    """`datasets` keeps messages as JSON only if the first that it reads differ in their keys.

    Otherwise it fixes a schema, which fills arguments with nulls, parses dates and refuses later rows.
    """
    columns = row.keys() & {"messages", "prompt", "completion"}
    return row | {name: [row[name][0] | {"is_first": True}, *row[name][1:]] for name in columns}


def _arguments_in(row: Row) -> Iterator[Any]:
    messages = [message for name in ("messages", "prompt", "completion") for message in row.get(name, ())]
    pending = [message.get("tool_calls") for message in messages]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            yield value


@dataclass(frozen=True)
class _Builder:
    selection: Selection
    sees_images: SeesImages
    layout: Layout

    def rows(self, trace: Trace) -> list[Row]:
        is_text = self.layout.calls_as_text or model_args_of(trace).get("tool_calls") == "text"
        sees_images = self.sees_images if self.layout.max_images != 0 else lambda trace, role: False
        rows, refused = [], Counter[str]()
        for conversation in conversations_of(trace, sees_images, tool_calls="text" if is_text else "native"):
            refused.update(filter(None, map(_flaw_of, conversation.replies.values())))
            rows += [self._row(trace, conversation, run) for run in self._runs(conversation)]
        numbers = (each for row in rows for each in _arguments_in(row) if isinstance(each, int))
        if any(not -(2**63) <= number < 2**64 for number in numbers):
            raise LeftOut("huge_number")
        self.selection.replies_left_out.update(refused)
        return rows

    def _runs(self, conversation: Conversation) -> list[list[int]]:
        """Replies share a row until an untrained message comes between them, or a turn is dropped."""
        runs: list[list[int]] = []
        open_after: int | None = None  # how many turns the last run had dropped, while it may go on
        for place, message in enumerate(conversation.messages):
            if message.get("role") != "assistant":
                continue
            if not place or (reply := conversation.replies.get(place)) is None or _flaw_of(reply):
                open_after = None
                continue
            dropped = reply.model.get("dropped_turns", 0)
            if self.layout.row_per_reply or dropped != open_after:
                runs.append([])
            runs[-1].append(place)
            open_after = dropped
        return runs

    def _row(self, trace: Trace, conversation: Conversation, run: list[int]) -> Row:
        messages, tools = conversation.messages[: run[-1] + 1], conversation.tools
        if dropped := conversation.replies[run[0]].model.get("dropped_turns"):
            # `react` keeps the task, and drops each early reply with what came of it.
            places = list(conversation.replies)
            messages = messages[: places[0]] + messages[places[min(dropped, places.index(run[0]))] :]
        messages = [sft_messages.plain(message) for message in messages]
        if self.layout.calls_as_text and trace.requests:
            messages, tools = sft_messages.with_calls_as_text(messages, tools), []
        messages, urls = sft_messages.with_latest_images(messages, self._most_images(trace))
        start = _replies_in(messages)[-len(run)]
        return origin_of(trace) | {
            "role": conversation.role or "",
            "prompt": messages[:start],
            "completion": messages[start:],
            "tools": json.dumps(tools),  # as text, which TRL decodes, so that `datasets` leaves it alone
            "images": [sft_messages.data_url(trace, url) for url in urls],
        }

    def _most_images(self, trace: Trace) -> int | None:
        """By default, those that the model saw. A harness's messages hold just those."""
        if self.layout.max_images is not None or trace.requests:
            return self.layout.max_images
        return int(model_args_of(trace).get("max_images", _REACTS_IMAGES))


def _replies_in(messages: list[Message]) -> list[int]:
    return [place for place, message in enumerate(messages) if message["role"] == "assistant"]


def _flaw_of(reply: Reply) -> str | None:
    if reply.is_malformed:
        return "malformed"
    # A template would end it with a token that the model never wrote.
    return "cut_short" if reply.model.get("finish_reason") == "length" else None
