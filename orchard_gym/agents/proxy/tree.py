"""An episode's messages, each stored once under the message before it."""

import base64
import hashlib
import json
from array import array
from typing import Any

from orchard_gym.agents.proxy.apis.base import Json
from orchard_gym.core.png import SIGNATURE, URL_START
from orchard_gym.traces.folder import image_name
from orchard_gym.traces.format import Node

# Hints for the server's cache, and what client libraries add to a reply. No model sees them.
_NOISE = {"cache_control", "parsed", "parsed_arguments", "parsed_output", "provider_specific_fields"}
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_sorted_json = json.JSONEncoder(sort_keys=True).encode


class Tree:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.images: dict[str, bytes] = {}
        self._image_names: dict[str, str] = {}  # by URL, since each request repeats the earlier images
        self._children: dict[int | str, list[int]] = {}  # by parent, or for roots by the tools as JSON
        # Likewise: the latest child as it was sent. Most of a request repeats the one before.
        self._last_given: dict[int | str, tuple[Json, int]] = {}

    def add(self, tools: list[Json], messages: list[Json]) -> list[int]:
        """The conversation's nodes. Those that the tree lacks are added."""
        tools = [{name: value for name, value in tool.items() if name not in _NOISE} for tool in tools]
        above: int | str = json.dumps(tools)
        path: list[int] = []
        for given in messages:
            last = self._last_given.get(above)
            if last is None or (last[0] is not given and last[0] != given):
                last = self._last_given[above] = given, self._child(above, self._tidy(given), tools)
            path.append(above := last[1])
        return path

    def _child(self, above: int | str, message: Json, tools: list[Json]) -> int:
        siblings = self._children.setdefault(above, [])
        for node in reversed(siblings):
            if _is_same(self.nodes[node].message, message):
                return node
        place: Json = {"parent": above} if isinstance(above, int) else {"tools": tools or None}
        self.nodes.append(Node(message=message, **place))
        siblings.append(len(self.nodes) - 1)
        return siblings[-1]

    def _tidy(self, given: Json) -> Json:
        """One spelling for all that the model sees alike, so that an echoed reply finds its node."""
        message = _without_noise(given)
        thought = message.get("reasoning")  # the name that vLLM and OpenRouter use
        if isinstance(thought, str) and message.setdefault("reasoning_content", thought) == thought:
            del message["reasoning"]
        if isinstance(message.get("tool_calls"), list):
            message["tool_calls"] = [_tidy_call(call) for call in message["tool_calls"]]
        if isinstance(message.get("content"), list):
            message["content"] = self._tidy_parts(message["content"])
        if not message.get("content"):
            message.pop("content", None)
            if "tool_calls" not in message:
                message["content"] = ""
        return message

    def _tidy_parts(self, given: list[Any]) -> list[Any] | str:
        parts = [self._tidy_part(part) if isinstance(part, dict) else part for part in given]
        parts = [part for part in parts if part != {"type": "text"}]
        match parts:
            case [{"type": "text", "text": str(text), **others}] if not others:
                return text
        return parts

    def _tidy_part(self, given: Json) -> Json:
        if given.get("type") not in ("text", "image_url"):
            return {name: value for name, value in given.items() if value is not None and name not in _NOISE}
        part = _without_noise(given)
        image = (
            {"url": part["image_url"]} if isinstance(part.get("image_url"), str) else part.get("image_url")
        )
        if isinstance(image, dict) and isinstance(url := image.get("url"), str):
            part["image_url"] = _without_noise(image) | {"url": self._store(url)}
        return part

    def _store(self, url: str) -> str:
        if not url.startswith(URL_START):
            return url
        if url not in self._image_names:
            try:
                png = base64.b64decode(url.removeprefix(URL_START))
            except ValueError:
                return url
            if not png.startswith(SIGNATURE):
                return url
            self._image_names[url] = name = image_name(png)
            self.images[name] = png
        return self._image_names[url]


def _without_noise(fields: Json) -> Json:
    return {
        name: value for name, value in fields.items() if (value or value not in _EMPTY) and name not in _NOISE
    }


def _tidy_call(given: Json) -> Json:
    call = _without_noise(given)
    call.pop("index", None)
    if isinstance(function := call.get("function"), dict):
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        call |= {"type": "function", "function": _without_noise(function) | {"arguments": arguments}}
    return call


def _is_same(stored: Json, message: Json) -> bool:
    if stored == message:
        return True
    return "tool_calls" in stored and "tool_calls" in message and _respelled(stored) == _respelled(message)


def _respelled(message: Json) -> Json:
    """Harnesses parse a call's arguments, and write them again in their own way."""
    try:
        calls = [
            call | {"function": call["function"] | {"arguments": _respell(call["function"]["arguments"])}}
            for call in message["tool_calls"]
        ]
    except (LookupError, TypeError):  # not a function's call
        return message
    return message | {"tool_calls": calls}


def _respell(arguments: str) -> str:
    try:
        return _sorted_json(json.loads(arguments))
    except (ValueError, RecursionError):
        return arguments


class Prefixes:
    """Finds the earlier request whose tokens a prompt continues, so that a trace holds them once."""

    def __init__(self) -> None:
        self._requests: dict[int, dict[bytes, int]] = {}  # by the tokens' number, then by their digest

    def shorten(self, number: int, details: Json) -> int | None:
        """Puts `added_token_ids` in the place of `prompt_token_ids`, and gives the request they follow."""
        try:
            prompt, sampled = (
                array("q", details["prompt_token_ids"]),
                array("q", details.get("token_ids", ())),
            )
        except (LookupError, TypeError, OverflowError):
            return None
        digest, done, extends, shared = hashlib.sha256(), 0, None, 0
        for length in sorted(length for length in self._requests if length <= len(prompt)):
            digest.update(prompt[done:length])
            done = length
            if (earlier := self._requests[length].get(digest.digest())) is not None:
                extends, shared = earlier, length
        if sampled:
            digest.update(prompt[done:] + sampled)
            self._requests.setdefault(len(prompt) + len(sampled), {})[digest.digest()] = number
        if extends is not None:
            details["added_token_ids"] = details.pop("prompt_token_ids")[shared:]
        return extends
