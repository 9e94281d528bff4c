"""Anthropic's Messages."""

import itertools
import json
from typing import Any

from orchard_gym.agents.proxy.apis.base import (
    Api,
    Json,
    Repeats,
    Reply,
    Stream,
    function_call,
    function_tool,
    usage_details,
    without_nulls,
)

_as_json = json.JSONEncoder(ensure_ascii=False).encode
_PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


class Messages(Api):
    name = "messages"
    path = "/messages"

    def __init__(self) -> None:
        self._repeats = Repeats(_in_chat_form)

    def prompt(self, request: Json) -> tuple[list[Json], list[Json]]:
        system = request.get("system")
        messages = [{"role": "system", "content": system}] if system else []
        messages += self._repeats.messages(request["messages"])
        return [_tool(tool) for tool in request.get("tools") or ()], messages

    def reply(self, body: Json) -> Reply:
        usage, reason = body.get("usage") or {}, body.get("stop_reason")
        counts = [usage[name] for name in _PROMPT_TOKENS if isinstance(usage.get(name), int)]
        details = usage_details(usage, sum(counts) if counts else None, usage.get("output_tokens"))
        if reason:
            details["finish_reason"] = _FINISH_REASONS.get(reason, reason)
        return Reply(_assistant(body["content"]), details)

    def stream(self) -> Stream:
        return _MessagesStream()


def _in_chat_form(message: Json) -> list[Json]:
    if isinstance(message["content"], str):
        return [message]
    if message["role"] == "assistant":
        return [_assistant(message["content"])]
    return _results_and_text(message["role"], message["content"])


def _tool(tool: Json) -> Json:
    if "input_schema" not in tool:  # one of the server's own
        return tool
    return function_tool(tool["name"], tool.get("description"), tool["input_schema"], tool.get("strict"))


def _assistant(blocks: list[Json]) -> Json:
    parts, thoughts, calls = [], [], []
    for block in blocks:
        if block.get("type") == "thinking":
            thoughts.append(block["thinking"])
        elif block.get("type") == "tool_use":
            arguments = block.get("input", {})
            text = arguments if isinstance(arguments, str) else _as_json(arguments)
            calls.append(function_call(block.get("id"), block["name"], text))
        else:
            parts.append(_part(block))
    thought = "\n\n".join(filter(None, thoughts))
    return {"role": "assistant", "content": parts, "reasoning_content": thought, "tool_calls": calls}


def _results_and_text(role: str, blocks: list[Json]) -> list[Json]:
    messages: list[Json] = []
    for are_results, group in itertools.groupby(blocks, lambda block: block.get("type") == "tool_result"):
        if are_results:
            messages += map(_result, group)
        else:
            messages.append({"role": role, "content": [_part(block) for block in group]})
    return messages


def _result(block: Json) -> Json:
    content = block.get("content")
    return {
        "role": "tool",
        "tool_call_id": block.get("tool_use_id"),
        "content": [_part(part) for part in content] if isinstance(content, list) else content,
        "is_error": block.get("is_error") or None,
    }


def _part(block: Json) -> Json:
    source = block["source"] if block.get("type") == "image" else {}
    if source.get("type") == "base64":
        url = f"data:{source['media_type']};base64,{source['data']}"
    elif source.get("type") == "url":
        url = source["url"]
    else:
        return block
    return {"type": "image_url", "image_url": {"url": url}}


class _MessagesStream(Stream):
    def __init__(self) -> None:
        self._body: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._body |= event["message"]
                self._usage |= event["message"].get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "message_delta":
                self._body |= without_nulls(event["delta"])
                self._usage |= without_nulls(event.get("usage") or {})
                self.is_whole = bool(self._body.get("stop_reason"))
            case "message_stop":
                self.is_whole = self.is_over = True

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        if "partial_json" in delta:
            self._inputs[index] = self._inputs.get(index, "") + delta["partial_json"]
        elif "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            for name, text in delta.items():
                if name != "type" and isinstance(text, str):
                    block[name] = (block.get(name) or "") + text

    def body(self) -> Json:
        for index, text in self._inputs.items():
            if text:
                self._blocks[index]["input"] = _parsed(text)
        blocks = [self._blocks[index] for index in sorted(self._blocks)]
        return self._body | {"content": [*(self._body.get("content") or ()), *blocks], "usage": self._usage}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:  # cut short by `max_tokens`
        return text
