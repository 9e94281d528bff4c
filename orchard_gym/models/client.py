"""Chat completions from any OpenAI-compatible endpoint, with failures sorted by cause."""

import functools
import os
import re
import time
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.errors import Fault, InputError

# OpenAI, vLLM, SGLang, llama.cpp, TGI, Anthropic and Gemini each word this their own way.
_CONTEXT_FULL = re.compile(
    r"context[ _](length|size|window)|maximum (context|model) length|prompt is too long|input is too long"
    r"|`inputs` tokens|exceeds the maximum (number of tokens|allowed length)|request entity too large",
    re.IGNORECASE,
)
# llama.cpp, Ollama and Groq answer with an error where the model wrote a call that they cannot parse.
_UNREADABLE_CALL = re.compile(
    r"failed to parse (tool call|input)|does not match the expected \S+ format|error parsing tool call"
    r"|tool_use_failed",
    re.IGNORECASE,
)


class ContextFull(Exception):
    """The conversation is longer than the model can read."""


class UnreadableCall(Exception):
    """The model wrote a call that its server could not parse."""


@dataclass(frozen=True)
class Completion:
    """An assistant message, and what the server reported about it: tokens, cost, ids and logprobs."""

    message: dict[str, Any]
    details: dict[str, Any]


class ModelClient:
    """Safe to share between threads.

    Args:
        api_key_env: The variable that holds the key. A server that needs none may leave it unset.
        retries: Further tries, with backoff, after a rate limit, a server error or a dropped connection.
        request: More fields for every request, such as `temperature` or `logprobs`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None,
        api_key_env: str,
        retries: int,
        timeout: float,
        request: dict[str, Any],
    ) -> None:
        import openai

        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise InputError("The base URL must start with http:// or https://.")
        self._made_with: dict[str, Any] = {
            "base_url": base_url,
            "api_key_env": api_key_env,
            "retries": retries,
            "timeout": timeout,
            "request": request,
        }
        self._key = os.environ.get(api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):  # the HTTP library's error would quote it
            raise InputError(f"{api_key_env} holds characters that no key has.")
        if not self._key and not base_url:
            raise InputError(f"Set {api_key_env}, or give the base URL of a server that needs no key.")
        self._model = model
        self._retries = retries
        self._request = request
        try:
            self._client = openai.OpenAI(
                base_url=base_url, api_key=self._key or "none", max_retries=retries, timeout=timeout
            )
        except Exception as error:  # the type depends on the SDK's HTTP library
            raise InputError(f"The base URL or the proxy cannot be used: {error}") from None

    def __deepcopy__(self, memo: object) -> "ModelClient":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the key, which another process reads from its own variables."""
        return functools.partial(ModelClient, **self._made_with), (self._model,)

    def complete(self, messages: list[Any], tools: list[Any]) -> Completion:
        # The SDK retries on status codes. Some gateways answer 200 with an error or with nothing.
        for attempt in range(self._retries + 1):
            time.sleep(min(0.25 * (2**attempt - 1), 8))
            response = self._post(messages, tools)
            try:
                return _completion(response.json())
            except (ValueError, LookupError, TypeError, AttributeError):
                self._raise_if_the_models_doing(response)
        raise Fault(f"The model's reply is no chat completion. {self._quote(response)}", code="model_failed")

    def _post(self, messages: list[Any], tools: list[Any]) -> Any:
        import openai

        body = {**self._request, "tools": tools} if tools else self._request
        try:
            create = self._client.chat.completions.with_raw_response.create
            return create(model=self._model, messages=messages, extra_body=body).http_response
        except openai.APIStatusError as error:
            self._raise_if_the_models_doing(error.response)
            said = self._quote(error.response)
            if error.status_code in (401, 403, 404):
                raise InputError(f"The server refuses the key, the model or the URL. {said}") from None
            raise Fault(f"The model failed. {said}", code="model_failed") from None
        except openai.APIError as error:
            cause = self._hide_key(str(error.__cause__ or error))
            raise Fault(f"The model's server cannot be reached: {cause}", code="model_failed") from None

    def _raise_if_the_models_doing(self, response: Any) -> None:
        if response.status_code == 429:
            return
        if _UNREADABLE_CALL.search(response.text):
            raise UnreadableCall(self._quote(response)) from None
        if response.status_code == 413 or _CONTEXT_FULL.search(response.text):
            raise ContextFull(self._quote(response)) from None

    def _quote(self, response: Any) -> str:
        return f"HTTP {response.status_code}: {self._hide_key(response.text)}"

    def _hide_key(self, text: str) -> str:
        if key := re.escape(self._key):
            # A short placeholder, such as "x", also occurs inside words.
            text = re.sub(key if len(self._key) >= 8 else rf"(?<!\w){key}(?!\w)", "[key]", text)
        return " ".join(text.split())[:500]


def _completion(reply: dict[str, Any]) -> Completion:
    choice = reply["choices"][0]
    message = choice["message"]
    usage = reply.get("usage") or {}
    tokens = (choice.get("logprobs") or {}).get("content") or []
    details = {
        "prompt_tokens": usage.get("prompt_tokens"),
        "completion_tokens": usage.get("completion_tokens"),
        "cost": usage.get("cost") if isinstance(usage.get("cost"), int | float) else None,
        "finish_reason": choice.get("finish_reason"),
        "prompt_token_ids": reply.get("prompt_token_ids"),
        "token_ids": choice.get("token_ids") or [token["id"] for token in tokens if "id" in token] or None,
        "logprobs": [token["logprob"] for token in tokens] or None,
    }
    return Completion(
        message={"role": "assistant"}
        | {name: value for name, value in message.items() if value not in (None, [])},
        details={name: value for name, value in details.items() if value is not None},
    )
