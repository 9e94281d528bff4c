"""OpenAI's Chat Completions."""

from typing import Any

from orchard_gym.agents.proxy.apis.base import (
    Api,
    Json,
    Reply,
    Stream,
    token_details,
    usage_details,
    without_nulls,
)
from orchard_gym.models.causes import message_of

_STREAMED = "chat.completion.chunk"
_SENT_WHOLE = {"role", "id", "type", "format"}  # some servers repeat these in every chunk


class Chat(Api):
    name = "chat"
    path = "/chat/completions"

    def prompt(self, request: Json) -> tuple[list[Json], list[Json]]:
        older = [{"type": "function", "function": function} for function in request.get("functions") or ()]
        return [*(request.get("tools") or ()), *older], request["messages"]

    def reply(self, body: Json) -> Reply:
        choice, usage = body["choices"][0], body.get("usage") or {}
        given = {
            "finish_reason": choice.get("finish_reason"),
            "prompt_token_ids": body.get("prompt_token_ids") or choice.get("prompt_token_ids") or None,
            "token_ids": choice.get("token_ids") or choice.get("response_token_ids") or None,
        }
        details = usage_details(usage, usage.get("prompt_tokens"), usage.get("completion_tokens"))
        details |= token_details((choice.get("logprobs") or {}).get("content") or []) | without_nulls(given)
        if _lacks_tokens(body, details, are_llamas=not given["token_ids"]):
            details = without_nulls(details | {"token_ids": None, "logprobs": None})
        return Reply(message_of(choice) | {"role": "assistant"}, details)

    def stream(self) -> Stream:
        return _ChatStream()

    def ask_for_usage(self, request: Json) -> bool:
        options = request.get("stream_options") or {}
        if not request.get("stream") or not isinstance(options, dict) or options.get("include_usage"):
            return False
        request["stream_options"] = options | {"include_usage": True}
        return True


class _ChatStream(Stream):
    def __init__(self) -> None:
        self._body: Json = {}
        self._choice: Json = {}
        self._calls: dict[Any, Json] = {}
        self._has_others = False  # more choices than the first, which is the one recorded

    def add(self, event: Json) -> None:
        self._body |= {
            name: event[name] for name in ("model", "usage", "prompt_token_ids") if event.get(name)
        }
        for choice in event.get("choices") or ():
            if choice.get("index"):
                self._has_others = True
                continue
            delta = dict(choice.get("delta") or {})
            for call in delta.pop("tool_calls", None) or ():
                self._add_call(call)
            growing = {name: choice.get(name) for name in ("logprobs", "token_ids")}
            _extend(self._choice, {"message": delta, **growing})
            self._choice |= {
                name: choice[name] for name in ("finish_reason", "prompt_token_ids") if choice.get(name)
            }
            self.is_whole = "finish_reason" in self._choice

    def _add_call(self, piece: Json) -> None:
        place = piece.get("index")
        if place is None:  # Gemini tells calls apart by id alone
            place = piece.get("id") or next(reversed(self._calls), 0)
        call = self._calls.setdefault(place, {"function": {"arguments": ""}})
        function = dict(piece.get("function") or {})
        if function.get("name") == call["function"].get("name"):
            function.pop("name", None)
        _extend(call, piece | {"function": function})

    def body(self) -> Json:
        message = self._choice["message"] | {"tool_calls": list(self._calls.values())}
        choices = [self._choice | {"message": message}, *([{}] if self._has_others else [])]
        return self._body | {"object": _STREAMED, "choices": choices}


def _lacks_tokens(body: Json, details: Json, *, are_llamas: bool) -> bool:
    """Ids with a gap would train the wrong thing.

    llama.cpp leaves out a token that ends inside a character, and any stream may leave out one that adds no
    text. The stop token is let pass, since llama.cpp's streams never hold it.
    """
    is_streamed = body.get("object") == _STREAMED
    if "token_ids" not in details or len(body["choices"]) > 1 or not (is_streamed or are_llamas):
        return False
    stop_token = is_streamed and details.get("finish_reason") != "length"
    return bool(len(details["token_ids"]) + stop_token < details.get("completion_tokens", 0))


def _extend(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if value is None:
            continue
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            whole.setdefault(name, []).extend(value)
        elif name in _SENT_WHOLE:
            whole[name] = whole.get(name) or value
        else:
            whole[name] = whole.get(name, "") + value if isinstance(value, str) else value
