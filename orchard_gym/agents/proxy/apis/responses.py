"""OpenAI's Responses."""

import itertools
from collections.abc import Iterable
from typing import Any

from orchard_gym.agents.proxy.apis.base import (
    Api,
    Json,
    Repeats,
    Reply,
    Stream,
    function_call,
    function_tool,
    token_details,
    usage_details,
    without_nulls,
)

_TEXTS = ("input_text", "output_text", "text")
_NOT_THE_MODELS = ("_output", "_response", "compaction")  # by the end of an item's type


class Responses(Api):
    name = "responses"
    path = "/responses"

    def __init__(self) -> None:
        self._conversations: dict[str, list[Json]] = {}  # by response id
        self._items: dict[str, Json] = {}  # the model's, by id
        self._repeats = Repeats(_in_chat_form)

    def refusal(self, request: Json) -> str | None:
        for name in ("conversation", "prompt", "background"):
            if request.get(name):
                return f"`{name}` keeps messages on the server, where they cannot be recorded."
        earlier = request.get("previous_response_id")
        if earlier and str(earlier) not in self._conversations:
            return "`previous_response_id` names no response of this episode."
        items = request["input"] if isinstance(request.get("input"), list) else []
        if any(_is_reference(item) and str(item.get("id")) not in self._items for item in items):
            return "An `item_reference` names no item that the model wrote in this episode."
        return None

    def prompt(self, request: Json) -> tuple[list[Json], list[Json]]:
        instructions, earlier = request.get("instructions"), request.get("previous_response_id")
        messages = [{"role": "system", "content": instructions}] if instructions else []
        messages += self._conversations[earlier] if earlier else ()
        given = request.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = [self._items[item["id"]] if _is_reference(item) else item for item in items]
        messages += self._repeats.messages(
            [list(turn) for _, turn in itertools.groupby(items, _is_the_models)]
        )
        return [_tool(tool) for tool in request.get("tools") or ()], messages

    def reply(self, body: Json) -> Reply:
        if body.get("error") or body.get("status") in ("failed", "cancelled"):
            raise ValueError("the response failed")
        message, usage = _assistant(body["output"]), body.get("usage") or {}
        details = usage_details(usage, usage.get("input_tokens"), usage.get("output_tokens"))
        if body.get("status") == "incomplete":
            reason = (body.get("incomplete_details") or {}).get("reason")
            details["finish_reason"] = "length" if reason in (None, "max_output_tokens") else reason
        else:
            details["finish_reason"] = "tool_calls" if message["tool_calls"] else "stop"
        parts = [part for item in body["output"] if "role" in item for part in _listed(item["content"])]
        tokens = [token for part in parts for token in part.get("logprobs") or ()]
        return Reply(message, details | token_details(tokens))

    def stream(self) -> Stream:
        return _ResponsesStream()

    def remember(self, request: Json, body: Json, conversation: list[Json]) -> None:
        # Instructions do not carry over to the next response.
        self._conversations[str(body.get("id"))] = conversation[1 if request.get("instructions") else 0 :]
        self._items |= {item["id"]: item for item in body["output"] if item.get("id")}


def _is_reference(item: Any) -> bool:
    return isinstance(item, dict) and (
        item.get("type") == "item_reference" or (len(item) == 1 and "id" in item)
    )


def _is_the_models(item: Json) -> bool:
    return item["role"] == "assistant" if "role" in item else not item["type"].endswith(_NOT_THE_MODELS)


def _in_chat_form(turn: list[Json]) -> list[Json]:
    return [_assistant(turn)] if _is_the_models(turn[0]) else [_other(item) for item in turn]


def _tool(tool: Json) -> Json:
    if tool.get("type") != "function" or "name" not in tool:
        return tool
    return function_tool(tool["name"], tool.get("description"), tool.get("parameters"), tool.get("strict"))


def _assistant(items: Iterable[Json]) -> Json:
    parts, thoughts, calls = list[Json](), list[str](), list[Json]()
    for item in items:
        if "role" in item:
            parts += _parts(item["content"])
        elif item["type"] == "reasoning":
            thoughts += [part["text"] for part in _listed(item.get("content") or item.get("summary"))]
        elif item["type"] == "function_call":
            calls.append(function_call(item.get("call_id"), item["name"], item.get("arguments")))
        elif item["type"] == "custom_tool_call":
            custom = {"name": item["name"], "input": item.get("input")}
            calls.append({"id": item.get("call_id"), "type": "custom", "custom": custom})
        else:
            parts.append(item)
    thought = "\n\n".join(filter(None, thoughts))
    return {"role": "assistant", "content": parts, "reasoning_content": thought, "tool_calls": calls}


def _other(item: Json) -> Json:
    if "role" in item:
        return {"role": item["role"], "content": _parts(item["content"]) if "content" in item else [item]}
    if item["type"] in ("function_call_output", "custom_tool_call_output"):
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": _parts(item.get("output"))}
    return {"role": "user", "content": [item]}


def _listed(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _parts(content: Any) -> list[Json]:
    return [_part(part) for part in _listed(content)]


def _part(part: Json) -> Json:
    if part.get("type") in _TEXTS:
        return {"type": "text", "text": part["text"]}
    if part.get("type") == "input_image" and part.get("image_url"):
        image = without_nulls({"url": part["image_url"], "detail": part.get("detail")})
        return {"type": "image_url", "image_url": image}
    return part


class _ResponsesStream(Stream):
    def __init__(self) -> None:
        self._body: Json = {}
        self._items: list[Json] = []

    def add(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete"):
            self._body = event["response"]
            self.is_whole = self.is_over = True

    def body(self) -> Json:
        if not self.is_over:
            raise ValueError("the response was not completed")
        # Some servers do not repeat the items at the end.
        return self._body | {"output": self._body.get("output") or self._items}
