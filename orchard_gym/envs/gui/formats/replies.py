"""Take the calls and the text out of what a model's API returned."""

import dataclasses
import re
from collections.abc import Container
from typing import Any

from orchard_gym.core import json_calls
from orchard_gym.core.calls import Call
from orchard_gym.core.json_calls import UNREADABLE
from orchard_gym.core.parsing import parse_action, whole_json

COMPUTER_CALL = "computer_call"
ENV_TOOLS = frozenset(
    {"click", "hover", "drag", "write", "press_keys", "select_option", "scroll", "wait", "done"}
    | {"goto_url", "go_back", "go_forward", "new_tab", "switch_tab", "close_tab"}
    | {"type_text", "hold_keys", "cursor_position", "screenshot"}
    | {"mouse_click", "mouse_drag", "mouse_button", "mouse_wheel"}
)

_TEXT_BLOCKS = ("text", "output_text", "refusal")
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")
_CALL_BLOCKS = ("tool_use", "function_call", COMPUTER_CALL)
_BLOCKS = (*_TEXT_BLOCKS, *_THINKING_BLOCKS, *_CALL_BLOCKS, "message")
_FINISHED = (None, "end_turn", "stop_sequence", "refusal", "stop", "completed")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "incomplete")
# JSON with one of these is a piece of an API's traffic, and never a model's answer to the task.
_API_KEYS = {"type", "object", "error", "output", "content", "choices", "action", "actions", "input"}
_JSON_FENCE = re.compile(r"```(?:json)?[ \t]*+\n(.*)```", re.DOTALL)
_LIKE_JSON = re.compile(r"""(?:\[\s*+)?\{\s*+["']""")
_LIKE_REPR = re.compile(r"\[?[A-Z]\w*+(?:\[\w++\])?\(\w++=")


@dataclasses.dataclass(slots=True)
class Reply:
    """One turn of a model.

    Attributes:
        calls: As the model wrote them, with the API's ids.
        unfinished: Why `text` is not a final answer, if it is not.
        is_plain: Whether the env's own parser finds the same calls.
        added_tools: Those that wrappers offer, which a model may write as it does the format's own.
    """

    calls: list[Call] = dataclasses.field(default_factory=list)
    text: str = ""
    unfinished: str | None = None
    is_plain: bool = False
    added_tools: Container[str] = ()


def open_reply(action: str) -> Reply:
    """Unwrap a response, a message, a list of blocks or one block. Anything else is the model's text."""
    value = whole_json(action)
    entries = json_calls.as_list(value)
    if not any(map(_is_wrapped, entries)):
        calls = json_calls.calls_in(value, ENV_TOOLS, native=True)
        return Reply(calls, action, is_plain=True)
    reply = Reply()
    for entry in entries:
        _add(reply, entry)
    return reply


def read_text(reply: Reply, tool: str | None) -> list[Call]:
    """The calls written in a reply's text, which is left without its thinking.

    Args:
        tool: The tool meant by arguments that stand alone.
    """
    parsed = parse_action(reply.text, ENV_TOOLS)
    reply.text = text = parsed.text
    if parsed.calls:
        # An API refuses an answer to an id that it did not give.
        return [dataclasses.replace(call, id=None) for call in parsed.calls]
    if fenced := _JSON_FENCE.fullmatch(text):
        text = fenced[1].strip()
    value = whole_json(text)
    entries = [entry for entry in json_calls.as_list(value) if isinstance(entry, dict)]
    if tool and any(entry.keys() & {"action", "actions", "type"} for entry in entries):
        return [
            Call(tool, entry) if isinstance(entry, dict) else json_calls.to_call(entry)
            for entry in json_calls.as_list(value)
        ]
    if any(entry.keys() & _API_KEYS for entry in entries):
        reply.unfinished = "The JSON holds no action."
    elif (value is None and _LIKE_JSON.match(text)) or _LIKE_REPR.match(text):
        reply.unfinished = "The action is not valid JSON."
    return []


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and (
        value.get("type") in _BLOCKS
        or value.get("role") in ("assistant", "user", "system", "tool")
        or "tool_calls" in value
        or isinstance(value.get("choices", value.get("output")), list)
        or isinstance(value.get("message"), dict)
    )


def _add(reply: Reply, value: Any) -> None:
    """Add a Chat Completions response or choice, a Responses API response, or one of its items."""
    if isinstance(value, dict) and isinstance(choices := value.get("choices"), list):
        value = choices[0] if choices else None
    if not isinstance(value, dict):
        _add_item(reply, value)
    elif isinstance(value.get("message"), dict):
        _add_item(reply, value["message"])
        _note_stop(reply, value.get("finish_reason"))
    elif isinstance(value.get("output"), list):
        for item in value["output"]:
            _add_item(reply, item)
        _note_stop(reply, value.get("status"))
    else:
        _add_item(reply, value)


def _add_item(reply: Reply, item: Any) -> None:
    if isinstance(item, dict) and (item.get("type") == "message" or item.keys() & {"role", "tool_calls"}):
        _add_message(reply, item)
    else:
        _add_block(reply, item)


def _add_message(reply: Reply, message: dict[str, Any]) -> None:
    if message.get("role", "assistant") != "assistant":
        problem = "An action is the assistant's last turn alone, and this holds another role's message."
        reply.calls.append(Call(UNREADABLE, problem=problem))
        return
    if listed := message.get("tool_calls") or message.get("function_call"):
        reply.calls += json_calls.calls_in({"tool_calls": listed}, (), native=True)
        return
    if message.get("phase") == "commentary":
        return
    content, stop = message.get("content") or message.get("refusal") or [], message.get("stop_reason")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else json_calls.as_list(content)
    reply.text += "\n" if reply.text else ""
    for block in blocks:
        # The last block of a reply that ran out of tokens looks whole, but may lack part of its input.
        _add_block(reply, block, is_cut=stop in _CUT_OFF and block is blocks[-1])
    _note_stop(reply, stop or message.get("status"))


def _add_block(reply: Reply, block: Any, *, is_cut: bool = False) -> None:
    kind = block.get("type") if isinstance(block, dict) else None
    if kind in _TEXT_BLOCKS:
        text = block.get("text", block.get("refusal"))
        reply.text += text if isinstance(text, str) else ""
    elif kind in (None, "function"):
        reply.calls.append(json_calls.to_call(block, native=True))
    elif kind in _CALL_BLOCKS or "call_id" in block:  # thinking and the API's own tools need no answer
        call_id = block.get("call_id") or block.get("id")
        call = _call_of(block)
        if is_cut or block.get("status") in _CUT_OFF:
            call = Call(call.name, problem="The call was cut off before its end.")
        reply.calls.append(dataclasses.replace(call, id=call_id if isinstance(call_id, str) else None))


def _call_of(block: dict[str, Any]) -> Call:
    kind = block["type"]
    if kind == COMPUTER_CALL:
        return Call(COMPUTER_CALL, {"actions": block.get("actions") or block.get("action")})
    if kind not in _CALL_BLOCKS:
        return Call(UNREADABLE, problem=f"Items of type {str(kind)[:100]!r} cannot be run here.")
    arguments = block.get("input" if kind == "tool_use" else "arguments")
    call = json_calls.to_call({"name": block.get("name"), "arguments": arguments})
    if isinstance(toolset := block.get("toolset_name"), str) and toolset and not call.problem:
        return Call(toolset, {**call.arguments, "action": call.name})
    return call


def _note_stop(reply: Reply, reason: Any) -> None:
    if reason not in _FINISHED:
        reply.unfinished = f"The reply stopped with {str(reason)[:100]!r} and holds no action."
