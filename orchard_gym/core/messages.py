"""What the agent is told: `info["messages"]`, the text made from them, and their chat form."""

import hashlib
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from orchard_gym.core import png
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.notices import cut_notice

Message = dict[str, Any]

MAX_TEXT = 131_072
_OWN_ID = "og_"  # marks the id of a call that was written as text and so came without one
_last_image = threading.local()


def tool_message(call: Call, result: Result, *, step: int, index: int) -> Message:
    return {
        "role": "tool",
        "content": result.content,
        "name": well_formed(call.name[:100]),
        "tool_call_id": call.id or f"{_OWN_ID}{step}_{index}",
        "is_error": result.is_error,
    }


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the head, the tail and a notice of what was cut."""
    if len(text) <= limit:
        return text
    kept = max(limit - len(cut_notice(len(text))), 0)
    head = kept - kept // 2
    return text[:head] + cut_notice(len(text) - kept) + text[len(text) - kept // 2 :]


def well_formed(text: str) -> str:
    """The text without lone surrogates, which no API client can send."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def fit(messages: list[Message]) -> list[Message]:
    """Shorten the longest messages until the text fits the observation space."""
    room = MAX_TEXT - 128 * len(messages)  # labels and blank lines
    if len(messages) == 1 and len(text := messages[0]["content"]) <= room:
        return [{**messages[0], "content": well_formed(text)}]
    lengths = sorted(len(message["content"]) for message in messages)
    limit = room
    for done, length in enumerate(lengths):
        limit = room // (len(lengths) - done)
        if length > limit:
            break
        room -= length
    return [{**message, "content": clip(well_formed(message["content"]), limit)} for message in messages]


def to_text(messages: list[Message]) -> str:
    """Messages as one text. Labels appear only where there are several to tell apart."""
    if len(messages) == 1:
        return str(messages[0]["content"])
    return "\n\n".join(
        f"[{well_formed(message.get('name') or message['role'])}]\n{message['content']}"
        for message in messages
    )


def encode_png(image: Any) -> bytes:
    """The thread's last is kept: a trace and a model's request hold the same, and screens often stay."""
    key = image.shape, image.dtype, hashlib.sha256(np.ascontiguousarray(image).data).digest()
    if getattr(_last_image, "key", None) != key:
        _last_image.key, _last_image.png = key, png.encode(image)
    encoded: bytes = _last_image.png
    return encoded


def image_part(encoded: bytes) -> Message:
    return {"type": "image_url", "image_url": {"url": png.to_url(encoded)}}


def to_messages(obs: Mapping[str, Any], info: Mapping[str, Any]) -> list[Any]:
    """An observation as chat messages, ready to append to an OpenAI-format conversation.

    Native tool calls are answered by `tool` messages. Everything else, including the results of
    calls that were written as text, is one `user` message, since APIs refuse a `tool` message that
    answers no `tool_calls` entry.
    """
    if info.get("idle"):  # a role of a team that waits, perhaps for a call's answer
        return []
    chat: list[Message] = []
    rest: list[Message] = []
    for message in info["messages"]:
        if message["role"] == "tool" and not message["tool_call_id"].startswith(_OWN_ID):
            chat.append({key: message[key] for key in ("role", "tool_call_id", "content")})
        else:
            rest.append(message)
    if "image" in obs:
        parts: list[Message] = [{"type": "text", "text": to_text(rest)}] if rest else []
        chat.append({"role": "user", "content": [*parts, image_part(encode_png(obs["image"]))]})
    elif rest:
        chat.append({"role": "user", "content": to_text(rest)})
    return chat
