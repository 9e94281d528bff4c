"""Any trace as conversations: one for an agent, one for each role of a team, or a harness's branches."""

import base64
import binascii
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.json_calls import decode_json
from orchard_gym.core.messages import Message
from orchard_gym.traces.branches import branches_of, prompt_token_ids
from orchard_gym.traces.chat import CallForm, chat_of, with_image
from orchard_gym.traces.format import ModelRequest, Trace

SeesImages = Callable[[Trace, str], bool]  # whether a team's role was shown them

_DATA_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,(.*)", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    """An assistant message that the agent wrote after exactly the messages before it.

    Attributes:
        order: Its place among the trace's steps, or among a harness's requests.
        model: What the server reported, as in a step.
    """

    order: int
    model: dict[str, Any]
    is_malformed: bool
    request: ModelRequest | None = None


@dataclass(frozen=True)
class Conversation:
    """Messages in OpenAI's form. A stored image's URL is its name in the trace.

    Attributes:
        replies: By their place in `messages`.
    """

    tools: list[dict[str, Any]]
    messages: list[Message]
    replies: dict[int, Reply]
    role: str | None = None


def own_roles(trace: Trace) -> list[str | None]:
    """The roles that the agent played."""
    return [role for role in trace.roles or [None] if role not in trace.agent.get("roles", ())]


def model_args_of(trace: Trace) -> dict[str, Any]:
    return trace.agent.get("model_args") or {}


def conversations_of(
    trace: Trace, sees_images: SeesImages, *, tool_calls: CallForm = "native", all_roles: bool = False
) -> list[Conversation]:
    if trace.requests:
        return _branches(trace)
    roles = list(trace.roles) if all_roles and trace.roles else own_roles(trace)
    return [_played(trace, role, sees_images, tool_calls) for role in roles]


def _branches(trace: Trace) -> list[Conversation]:
    order = {id(request): number for number, request in enumerate(trace.requests or ())}
    conversations = []
    for branch in branches_of(trace):
        replies = {}
        for place, request in branch.replies.items():
            is_malformed = any(arguments_of(call) is None for call in calls_of(branch.messages[place]))
            replies[place] = Reply(order[id(request)], request.model, is_malformed, request)
        conversations.append(Conversation(branch.tools, branch.messages, replies))
    return sorted(conversations, key=lambda each: min(reply.order for reply in each.replies.values()))


def _played(trace: Trace, role: str | None, sees_images: SeesImages, form: CallForm) -> Conversation:
    chat = chat_of(trace, role=role, tool_calls=form)
    models = [trace.steps[turn.step].model or {} for turn in chat.turns]
    is_pictured = (
        any(turn.image for turn in chat.turns)
        and not any("added_token_ids" in model for model in models)  # a local model reads only text
        and (role is None or sees_images(trace, role))
    )
    messages, replies = [chat.system], {}
    for turn, model in zip(chat.turns, models, strict=True):
        messages += _showing(turn.seen, turn.image if is_pictured else None)
        replies[len(messages)] = Reply(turn.step, model, turn.is_malformed)
        messages.append(turn.reply)
    messages += _showing(chat.ending, trace.steps[-1].image if is_pictured else None)
    return Conversation(chat.tools, messages, replies, role)


def _showing(seen: list[Message], image: str | None) -> list[Message]:
    if image is None:
        return seen
    seen = with_image(seen, None)
    seen[-1]["content"][-1] = {"type": "image_url", "image_url": {"url": image}}
    return seen


def prompts_of(trace: Trace, conversation: Conversation) -> Iterator[tuple[int, Reply, list[int] | None]]:
    """Each reply with its place, and with its prompt's token ids if the trace holds them."""
    context: list[int] = []
    for place, reply in conversation.replies.items():
        prompt = reply.model.get("prompt_token_ids")
        if reply.request:
            prompt = prompt_token_ids(trace, reply.request)
        elif "added_token_ids" in reply.model:
            prompt = context + reply.model["added_token_ids"]
            context = prompt + reply.model.get("token_ids", [])
        yield place, reply, prompt


def parts_of(message: Message) -> list[dict[str, Any]]:
    content = message.get("content") or []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": str(part)} for part in parts]


def text_in(part: dict[str, Any]) -> str | None:
    text = part.get("text", part.get("refusal"))
    return text if isinstance(text, str) else None


def url_in(part: dict[str, Any]) -> str | None:
    """An image part's."""
    image = part.get("image_url")
    url = image.get("url") if isinstance(image, dict) else image
    return url if isinstance(url, str) else None


def image_at(trace: Trace, url: str) -> tuple[str, bytes] | None:
    """The media type and the bytes. None for any other address, which no export may make its reader open."""
    if re.fullmatch(r"images/[0-9a-f]{64}\.png", url):
        return "image/png", trace.png(url)
    try:
        return (found[1], base64.b64decode(found[2])) if (found := _DATA_URL.fullmatch(url)) else None
    except (binascii.Error, ValueError):
        return None


def thinking_of(message: Message) -> str:
    thinking = message.get("reasoning_content") or message.get("reasoning")
    return thinking if isinstance(thinking, str) else ""


def calls_of(message: Message) -> list[dict[str, Any]]:
    """Each has `id`, `name` and `arguments`, the last as the model wrote them."""
    entries = message.get("tool_calls")
    calls = []
    for entry in entries if isinstance(entries, list) else ():
        entry = entry if isinstance(entry, dict) else {}
        function = entry.get("function") or entry.get("custom")
        function = function if isinstance(function, dict) else {}
        arguments = function.get("arguments", function.get("input"))
        calls.append(
            {"id": str(entry.get("id") or ""), "name": str(function.get("name")), "arguments": arguments}
        )
    return calls


def arguments_of(call: dict[str, Any]) -> dict[str, Any] | None:
    """None if they are no JSON object."""
    arguments = call["arguments"] or {}
    try:
        arguments = decode_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None
