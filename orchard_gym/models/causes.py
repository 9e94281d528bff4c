"""Why a model's server gave no reply. Servers share no codes for this, so their wordings decide."""

import enum
import json
import re
from typing import Any


class Cause(enum.Enum):
    UNREADABLE_CALL = enum.auto()
    FILTERED = enum.auto()
    CONTEXT_FULL = enum.auto()
    SERVER = enum.auto()  # whatever the status says
    KEY = enum.auto()


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


# In this order, since the first two may quote what the agent wrote.
_WORDINGS = {
    Cause.UNREADABLE_CALL: _any_of(
        r"failed to parse (tool call|input)|does not match the expected \S+ format",  # llama.cpp
        "error parsing tool call",  # Ollama
        "tool_use_failed|output_parse_failed",  # Groq
        "tokens remaining in message header|while expecting start token|channel marker present",  # gpt-oss
        "the model produced invalid content",  # OpenAI
        "malformed_function_call",  # Gemini through OpenRouter
    ),
    Cause.FILTERED: _any_of(
        "input was flagged|flagged_input",  # OpenRouter, as a 403
        "prompt was flagged|content_policy_violation",  # OpenAI
        "content management policy|ResponsibleAIPolicyViolation",  # Azure
        "blocked by content filtering policy",  # Anthropic
    ),
    Cause.SERVER: _any_of(
        "context size has been exceeded",  # llama.cpp's cache, which all requests under way share
        r'"message": ?"(your credit balance is too low|you have reached your specified'
        r"|this organization has been disabled)",  # Anthropic, as a 400
    ),
    Cause.KEY: _any_of(r'"message": ?"(API key (not valid|expired)|please pass a valid API key)'),  # Gemini
    Cause.CONTEXT_FULL: _any_of(
        "context[ _](length|size|window|limit)|maximum (context|model|prompt|input) length",
        "(prompt|input) is too long|`inputs` tokens|too many input tokens|exceeded model token limit",
        "exceeds the (maximum (number of tokens|allowed length)|KV memory budget)",
        "reduce the length of the messages|request entity too large",
    ),
}
# vLLM and SGLang abort what is under way when their weights are replaced. The rest are gateways' words.
_BROKEN_OFF = ("abort", "server_interrupted", "error", "network_error", "insufficient_system_resource")


def cause_of(status: int, error: str) -> Cause | None:
    """None where only the status can tell."""
    if status == 429:  # a rate limit may speak of tokens and windows too
        return None
    if status == 401:
        return Cause.KEY
    worded = next((cause for cause, wording in _WORDINGS.items() if wording.search(error)), None)
    return worded or (Cause.CONTEXT_FULL if status == 413 else None)


def status_in(error: Any) -> int:
    """The status that an error inside a 200 stands for."""
    if not isinstance(error, dict):
        return 500
    if isinstance(error.get("code"), int) and 400 <= error["code"] < 600:
        return int(error["code"])
    is_the_requests = error.get("type") == "invalid_request_error" or error.get("code") == "invalid_prompt"
    return 400 if is_the_requests else 500


def broken_off(reply: Any) -> str | None:
    """What the server says of a chat completion, or a chunk of one, that it did not let the model finish."""
    choices = reply.get("choices") if isinstance(reply, dict) else None
    for choice in choices if isinstance(choices, list) else ():
        if isinstance(choice, dict) and (choice.get("error") or choice.get("finish_reason") in _BROKEN_OFF):
            names = ("finish_reason", "native_finish_reason", "error")
            return json.dumps({name: choice[name] for name in names if choice.get(name)})
    return None


def is_cut_short(finish_reason: object) -> bool:
    """By a limit or a filter, which the model ran into. Gemini adds a detail after a colon."""
    kind = str(finish_reason).partition(":")[0]
    return kind in ("length", "model_length", "repetition", "content_filter", "function_call_filter")


def message_of(choice: dict[str, Any]) -> Any:
    """Gemini leaves the message out where its filter or the token limit has left nothing of it."""
    return (choice.get("message") or {}) if is_cut_short(choice.get("finish_reason")) else choice["message"]
