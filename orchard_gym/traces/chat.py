"""A trace as the chat that its agent had, in OpenAI's form."""

import json
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Literal

from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.calls import Call, call
from orchard_gym.core.errors import InputError
from orchard_gym.core.json_calls import CALL_START, decode_json
from orchard_gym.core.messages import Message, image_part, to_text, well_formed
from orchard_gym.core.parsing import parse_action
from orchard_gym.traces.format import Seen, Trace

CallForm = Literal["native", "text"]

_CALL_OPENING = re.compile(rf"<tool_call>|`{{3,}}[ \t]*(?i:json)|{CALL_START}")
_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_THINKING_KEYS = ("reasoning_content", "reasoning")
_MOST_OPENINGS = 64  # each costs a pass over the action


@dataclass(frozen=True)
class Turn:
    """One action, with the observation that came before it.

    Attributes:
        step: Its place in `trace.steps`.
        image: The observation's, as the trace names it. `with_image` adds it to the messages.
        is_malformed: It could not be read, or has an unknown tool or a bad argument.
    """

    step: int
    seen: list[Message]
    image: str | None
    reply: Message
    is_malformed: bool


@dataclass(frozen=True)
class Chat:
    """It is made of messages and actions alone, so nothing in `info` that is for people is in it.

    Attributes:
        ending: What was shown after the last action.
    """

    system: Message
    tools: list[dict[str, Any]]
    turns: list[Turn]
    ending: list[Message]


def check_call_form(tool_calls: object) -> None:
    if tool_calls not in ("native", "text"):
        raise InputError(f"tool_calls must be native or text, not {tool_calls!r}.")


def chat_of(trace: Trace, *, role: str | None = None, tool_calls: CallForm = "native") -> Chat:
    """The episode as `react` would have sent it, with that value of its `tool_calls` argument.

    An action that is no call, such as a message to the user or a `bash` fence, stays as it was written.
    A team's trace has a chat for each role.
    """
    check_call_form(tool_calls)
    if role not in (trace.roles or [None]):
        known = f"Its roles: {', '.join(trace.roles)}." if trace.roles else "It is no team's."
        raise InputError(f"The trace of {trace.task_id} has no role {role!r}. {known}")
    about = trace.roles[role] if trace.roles and role else dict(trace)
    prompt, tools = about["system_prompt"] or "", about["tools"]
    names = {tool["function"]["name"] for tool in tools}
    if tool_calls == "text":
        listing = "\n".join(json.dumps(tool["function"]) for tool in tools)
        prompt, tools = f"{prompt}\n\nYour tools:\n{listing}\n\nCall one like this:\n{CALL_FORM}", []

    observations: list[Seen] = [trace.start, *trace.steps] if trace.start else []
    shown = [place for place, seen in enumerate(observations) if role in (None, seen.info.get("role"))]
    turns: list[Turn] = []
    pending: list[Message] = []
    waiting: list[tuple[str, str | None]] = []
    for place, later in zip(shown, [*shown[1:], None], strict=False):
        pending += _observation(observations[place].messages, waiting)
        waiting = []
        if place == len(trace.steps) or (step := trace.steps[place]).action is None:
            continue
        messages = [] if later is None else observations[later].messages
        results = [message for message in messages if message["role"] == "tool"]
        calls = _calls_in(step.action, results, names)
        reply = _reply(step.action, calls, names, tool_calls)
        for number, (entry, each) in enumerate(zip(reply.get("tool_calls", ()), calls, strict=False)):
            entry["id"] = well_formed(each.id or f"call_{place}_{number}")
            waiting.append((entry["id"], each.id or (results[number]["tool_call_id"] if results else None)))
        is_malformed = any(each.problem or each.name not in names for each in calls)
        is_malformed |= bool(step.info.get("format_error"))
        turns.append(Turn(place, pending, observations[place].image, reply, is_malformed))
        pending = []
    return Chat({"role": "system", "content": well_formed(prompt)}, tools, turns, pending)


def with_image(seen: list[Message], png: bytes | None) -> list[Message]:
    """An observation with its image, or with the words that `react` puts in place of an old one."""
    part = image_part(png) if png else {"type": "text", "text": "[An earlier screenshot is left out.]"}
    if not seen or seen[-1]["role"] != "user":
        return [*seen, {"role": "user", "content": [part]}]
    return [*seen[:-1], {"role": "user", "content": [{"type": "text", "text": seen[-1]["content"]}, part]}]


def assistant_message(action: str) -> Message | None:
    """The API's message that an action is, if it is one."""
    try:
        value = decode_json(action) if action.lstrip().startswith("{") else None
    except ValueError:
        return None
    if not isinstance(value, dict) or not (value.get("role") == "assistant" or "tool_calls" in value):
        return None
    parts = content if isinstance(content := value.get("content"), list) else []
    # Another API's message has its calls among the parts.
    return value if all(isinstance(part, dict) and "text" in part for part in parts) else None


def _observation(messages: list[Message], waiting: list[tuple[str, str | None]]) -> list[Message]:
    """APIs want an answer to each native call, and refuse one to anything else.

    `waiting` holds each call's id in the chat, and the id that its result has in the trace.
    """
    chat, rest = [], list(messages)
    for id, stored_id in waiting:
        result = next((each for each in rest if stored_id and each.get("tool_call_id") == stored_id), None)
        if result:
            rest.remove(result)
        chat.append(
            {"role": "tool", "tool_call_id": id, "content": result["content"] if result else "Not run."}
        )
    return chat + ([{"role": "user", "content": to_text(rest)}] if rest else [])


def _calls_in(action: str, results: list[Message], names: Container[str]) -> list[Call]:
    """None where the env has its own way to read actions, and its results cannot be matched to them."""
    calls = parse_action(action, names).calls
    is_as_run = [each["name"] for each in results] == [well_formed(each.name[:100]) for each in calls]
    return calls if is_as_run or not results or all(each.id for each in calls) else []


def _reply(action: str, calls: list[Call], names: Container[str], form: CallForm) -> Message:
    """The assistant's message. Its calls have no ids yet."""
    native = assistant_message(action) or {}
    text = _text_in(native.get("content")) if native else action
    reply: Message = {"role": "assistant", "content": well_formed(text)}
    reply |= {key: well_formed(native[key]) for key in _THINKING_KEYS if isinstance(native.get(key), str)}
    is_listed = bool(native.get("tool_calls"))
    if not calls or any(each.problem or not _FUNCTION_NAME.fullmatch(each.name) for each in calls):
        # No server or chat template would take these as calls.
        return reply | {"content": _lines(text, json.dumps(native["tool_calls"]) if is_listed else "")}
    prose = text if is_listed else _prose_in(text, calls, names)
    if prose is None or (form == "text" and not is_listed and _is_tagged(text)):
        return reply
    if form == "text":
        tags = (f"<tool_call>{call(each.name, **each.arguments)}</tool_call>" for each in calls)
        return reply | {"content": _lines(prose, *tags)}
    functions = [
        {"name": each.name, "arguments": well_formed(json.dumps(each.arguments, ensure_ascii=False))}
        for each in calls
    ]
    entries = [{"id": "", "type": "function", "function": function} for function in functions]
    return reply | {"content": well_formed(prose), "tool_calls": entries}


def _is_tagged(text: str) -> bool:
    return "<tool_call>" in text and not text.lstrip().startswith(("{", "["))


def _text_in(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text_in(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _lines(*texts: str) -> str:
    return well_formed("\n".join(text for text in texts if text))


def _prose_in(text: str, calls: list[Call], names: Container[str]) -> str | None:
    """The thinking and the words around the calls; none if they cannot be told apart.

    The parser decides, since thinking and arguments may both hold what looks like a call.
    """
    prose = None
    for opening, _ in zip(_CALL_OPENING.finditer(text), range(_MOST_OPENINGS), strict=False):
        before, rest = text[: opening.start()], text[opening.start() :]
        if not parse_action(before, names).calls and (parsed := parse_action(rest, names)).calls == calls:
            after = parsed.text.rpartition("```")[2] if rest.startswith("`") else parsed.text
            prose = _lines(before.strip(), after.strip())
    return prose
