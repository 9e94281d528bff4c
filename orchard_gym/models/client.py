"""Chat completions from any OpenAI-compatible endpoint, with failures sorted by cause."""

import contextlib
import functools
import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.models.causes import Cause, broken_off, cause_of, is_cut_short, message_of, status_in


class ContextFull(Exception):
    """The conversation is longer than the model can read."""


class UnreadableCall(Exception):
    """The model wrote a call that its server could not parse."""


class Filtered(Fault):
    """The provider's content filter refuses the conversation. No fault, where an agent's words are why."""


@dataclass(frozen=True)
class Completion:
    """An assistant message, and what the server reported about it: tokens, cost, ids and logprobs."""

    message: dict[str, Any]
    details: dict[str, Any]

    @property
    def text(self) -> str:
        """Gemini and Mistral may send a list of parts, some of which are thinking."""
        content = self.message.get("content")
        if not isinstance(content, list):
            return content if isinstance(content, str) else ""
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        return "".join(str(part.get("text", "")) for part in parts)

    @property
    def is_cut_short(self) -> bool:
        return is_cut_short(self.details.get("finish_reason"))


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
        self._has_answered = False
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
        # The SDK retries 408, 409, 429 and 5xx, and heeds Retry-After. It takes any 200 for a reply.
        for attempt in range(self._retries + 1):
            time.sleep(min(0.25 * (2**attempt - 1), 8))
            response, reply = self._post(messages, tools), None
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                if not broken_off(reply := response.json()):
                    completion = _completion(reply)
                    self._has_answered = True
                    return completion
            status, error = _error_in(reply) or (200, response.text)
            self._raise_if_the_conversations_doing(cause_of(status, error), said := self._quote(200, error))
        raise Fault(f"The model's reply is no whole chat completion. {said}", code="model_failed")

    def _post(self, messages: list[Any], tools: list[Any]) -> Any:
        import openai

        body = {**self._request, "tools": tools} if tools else self._request
        try:
            create = self._client.chat.completions.with_raw_response.create
            return create(model=self._model, messages=messages, extra_body=body).http_response
        except openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
            self._raise_if_the_conversations_doing(
                cause := cause_of(status, text), said := self._quote(status, text)
            )
            # After a reply the settings are right: a firewall minds this request, or a route has gone.
            if cause is Cause.KEY or (status in (403, 404) and not self._has_answered):
                raise InputError(f"The server refuses the key, the model or the URL. {said}") from None
            raise Fault(f"The model failed. {said}", code="model_failed") from None
        except openai.APIError as error:
            said = self._hide_key(str(error.__cause__ or error))
            raise Fault(f"The model's server cannot be reached: {said}", code="model_failed") from None

    def _raise_if_the_conversations_doing(self, cause: Cause | None, said: str) -> None:
        if cause is Cause.UNREADABLE_CALL:
            raise UnreadableCall(said) from None
        if cause is Cause.CONTEXT_FULL:
            raise ContextFull(said) from None
        if cause is Cause.FILTERED:
            raise Filtered(
                f"The provider's filter refuses the request. {said}", code="model_failed"
            ) from None

    def _quote(self, status: int, text: str) -> str:
        return f"HTTP {status}: {self._hide_key(text)}"

    def _hide_key(self, text: str) -> str:
        if key := re.escape(self._key):
            # A short placeholder, such as "x", also occurs inside words.
            text = re.sub(key if len(self._key) >= 8 else rf"(?<!\w){key}(?!\w)", "[key]", text)
        return " ".join(text.split())[:500]


def _error_in(reply: Any) -> tuple[int, str] | None:
    """Without the half of a reply that may come with it, whose words are the model's."""
    if isinstance(reply, dict) and (error := reply.get("error")):
        return status_in(error), json.dumps(error, ensure_ascii=False)
    return (500, said) if (said := broken_off(reply)) else None


def _completion(reply: dict[str, Any]) -> Completion:
    choice = reply["choices"][0]
    message = message_of(choice)
    usage = reply.get("usage") or {}
    tokens = (choice.get("logprobs") or {}).get("content") or []
    ids = choice.get("token_ids") or choice.get("response_token_ids")  # vLLM's name, and SGLang's
    details = {
        "prompt_tokens": usage.get("prompt_tokens"),
        "completion_tokens": usage.get("completion_tokens"),
        "cost": usage.get("cost") if isinstance(usage.get("cost"), int | float) else None,
        "finish_reason": choice.get("finish_reason"),
        "prompt_token_ids": reply.get("prompt_token_ids") or choice.get("prompt_token_ids"),
        "token_ids": ids or [token["id"] for token in tokens if "id" in token] or None,
        "logprobs": [token["logprob"] for token in tokens] or None,
    }
    return Completion(
        message={"role": "assistant"}
        | {name: value for name, value in message.items() if value not in (None, [])},
        details={name: value for name, value in details.items() if value is not None},
    )
