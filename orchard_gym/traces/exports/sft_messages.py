"""Messages as Hugging Face chat templates read them."""

import base64
import json
from typing import Any

from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.messages import Message
from orchard_gym.traces.chat import with_image
from orchard_gym.traces.exports.conversations import (
    arguments_of,
    calls_of,
    image_at,
    parts_of,
    text_in,
    thinking_of,
    url_in,
)
from orchard_gym.traces.exports.selection import LeftOut
from orchard_gym.traces.format import Trace

_ROLES = {"developer": "system", "function": "tool"}
_OLD_IMAGE = with_image([], None)[0]["content"][0]


def plain(message: Message) -> Message:
    """With only the keys that templates know, its content as parts, and its arguments as objects."""
    role = str(message.get("role"))
    result: Message = {"role": _ROLES.get(role, role), "content": [_part(each) for each in parts_of(message)]}
    if thinking := thinking_of(message):
        result["reasoning_content"] = thinking
    if role == "tool":
        result["tool_call_id"] = str(message.get("tool_call_id"))
    calls = calls_of(message)
    if any(arguments_of(call) is None for call in calls):  # no template would take these as calls
        result["content"] += [_tag(call["name"], call["arguments"]) for call in calls]
    elif calls:
        result["tool_calls"] = [
            {"id": call["id"], "type": "function"}
            | {"function": {"name": call["name"], "arguments": arguments_of(call)}}
            for call in calls
        ]
    return result


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if (text := text_in(part)) is not None:
        return _text(text)
    if (url := url_in(part)) is None:
        raise LeftOut("unsupported_content")
    return {"type": "image", "url": url}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _tag(name: str, arguments: Any) -> dict[str, Any]:
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return _text(f"<tool_call>{call}</tool_call>")


def with_calls_as_text(messages: list[Message], tools: list[dict[str, Any]]) -> list[Message]:
    """A harness's messages in the form that `react` has with `tool_calls=text`."""
    result: list[Message] = []
    if tools:
        listing = "\n".join(json.dumps(tool.get("function", tool)) for tool in tools)
        own = joined(messages[0]) + "\n\n" if messages[0]["role"] == "system" else ""
        text = f"{own}Your tools:\n{listing}\n\nCall one like this:\n{CALL_FORM}"
        result, messages = [{"role": "system", "content": [_text(text)]}], messages[bool(own) :]
    for message in messages:
        tags = [_tag(**call["function"]) for call in message.get("tool_calls", ())]
        role, content = message["role"].replace("tool", "user"), message["content"] + tags
        if (
            role == "user" and result and result[-1]["role"] == "user"
        ):  # many templates want turns to alternate
            result[-1]["content"] += content
        else:
            kept = {key: value for key, value in message.items() if not key.startswith("tool_call")}
            result.append(kept | {"role": role, "content": content})
    return result


def joined(message: Message) -> str:
    return "\n".join(part["text"] for part in message["content"] if part.get("text"))


def with_latest_images(messages: list[Message], most: int | None) -> tuple[list[Message], list[str]]:
    """The messages with a placeholder for each of the latest images, and those images' URLs."""
    urls = [part["url"] for message in messages for part in message["content"] if "url" in part]
    old = 0 if most is None else max(len(urls) - most, 0)
    stand_ins = iter([_OLD_IMAGE if most else None] * old + [{"type": "image"}] * (len(urls) - old))
    result = []
    for message in messages:
        parts = [next(stand_ins) if "url" in part else part for part in message["content"]]
        if (kept := [part for part in parts if part]) or not parts or message["role"] != "user":
            result.append(message | {"content": kept})
    return result, urls[old:]


def data_url(trace: Trace, url: str) -> str:
    if not (image := image_at(trace, url)):
        raise LeftOut("unsupported_content")
    return f"data:{image[0]};base64,{base64.b64encode(image[1]).decode()}"
