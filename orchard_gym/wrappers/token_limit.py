"""`TokenLimit`."""

import functools
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from orchard_gym.core import messages as texts
from orchard_gym.core.errors import InputError, describe
from orchard_gym.core.loading import import_extra
from orchard_gym.core.messages import MAX_TEXT, Message
from orchard_gym.core.seam import AnyEnv, Info, Limit, Observation
from orchard_gym.wrappers.base import TOKENS, Wrapper
from orchard_gym.wrappers.limits import LimitOptions, notice

_BYTES_PER_TOKEN = 3  # prose takes more, but tools answer in JSON and code
_PIXELS_PER_TOKEN = 28 * 28  # Qwen-VL's; Claude's is 750


class _Options(LimitOptions):
    tokens: Annotated[int, pydantic.Field(ge=1)]
    scope: Literal["all", "actions"]


class _Tokenizer:
    """Forks and specs share it."""

    def __init__(self, tokenizer: Any) -> None:
        # From version 1, `tokenizers` has to compile one before it can encode.
        self.encode = (tokenizer if hasattr(tokenizer, "encode") else tokenizer.compile()).encode
        self._special = 0
        self._special = self.count("")  # the start and end tokens that it puts around every text

    def count(self, text: str) -> int:
        encoded = self.encode(texts.well_formed(text))
        return len(getattr(encoded, "ids", encoded)) - self._special

    def __deepcopy__(self, memo: object) -> Self:
        return self


class TokenLimit(Wrapper):
    """End the episode once its actions and observations come to a number of tokens. See docs/wrappers.md.

    An action that does not fit is not run. The system prompt and the tools' schemas are not counted.

    Args:
        tokens: The budget.
        scope: `all`, or only the agent's `actions`.
        tokenizer: A `tokenizer.json` or its folder, or an object with `encode`. By default, an estimate.
        score_at_limit: Verify the work at the limit, instead of giving 0.
        tell: End each observation with the tokens that are left.
    """

    _layer = TOKENS

    def __init__(
        self,
        env: AnyEnv,
        tokens: int,
        *,
        scope: Literal["all", "actions"] = "all",
        tokenizer: Any = None,
        score_at_limit: bool = False,
        tell: bool = False,
    ) -> None:
        super().__init__(env)
        options = self._checked(
            _Options, tokens=tokens, scope=scope, score_at_limit=score_at_limit, tell=tell
        )
        if isinstance(tokenizer, str | os.PathLike):
            tokenizer = os.path.abspath(os.path.expanduser(tokenizer))
            self._tokenizer: _Tokenizer | None = _load(tokenizer)
        elif tokenizer is None or hasattr(tokenizer, "encode") or hasattr(tokenizer, "to_str"):
            self._tokenizer = tokenizer = None if tokenizer is None else _Tokenizer(tokenizer)
        else:
            raise InputError(
                "TokenLimit: tokenizer must be a tokenizer.json's path, or have an encode method."
            )
        self._saved_kwargs["tokenizer"] = tokenizer
        self._tokens, self._tells, self._counts_all = options.tokens, tell, scope == "all"
        self._key = "tokens" if self._counts_all else "action_tokens"
        self._limit = Limit("tokens", f"The limit of {self._tokens} tokens was reached.", score_at_limit)
        image = getattr(self._base.observation_space, "spaces", {}).get("image")
        self._image_tokens = 0 if image is None else -(-image.shape[0] * image.shape[1] // _PIXELS_PER_TOKEN)
        self._used = 0

    def _count(self, text: str) -> int:
        if self._tokenizer:
            return self._tokenizer.count(text)
        return -(-(len(text) if text.isascii() else len(text.encode(errors="replace"))) // _BYTES_PER_TOKEN)

    def _on_reset(self) -> None:
        self._used = 0

    def _before_action(self, action: str) -> None:
        # A model's server also knows of the reasoning that it did not send.
        reported = None if type(action) is str else getattr(action, "details", {}).get("completion_tokens")
        self._used += reported if type(reported) is int else self._count(action)
        if self._used > self._tokens:
            self._base._running_episode().reach(self._limit)

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        if self._counts_all:
            text = messages[0]["content"] if len(messages) == 1 else texts.to_text(messages)
            text = text if len(text) < MAX_TEXT else texts.to_text(texts.fit(messages))
            self._used += self._count(text) + self._image_tokens
        if self._tells and not self._base._running_episode().submitted:
            self._used += self._count(notice(self._tokens, "token")["content"]) * self._counts_all
            messages = [*messages, notice(max(self._tokens - self._used, 0), "token")]
        if self._used >= self._tokens:
            self._base._running_episode().reach(self._limit)
        return messages

    def _on_observation(self, obs: Observation, info: Info) -> None:
        info[self._key] = self._used


@functools.lru_cache(maxsize=4)
def _load(path: str) -> _Tokenizer:
    tokenizers = import_extra("tokenizers", "tokenizers", "A tokenizer file")
    file = Path(path, "tokenizer.json") if os.path.isdir(path) else Path(path)
    try:
        whole = json.loads(file.read_bytes()) | {"truncation": None, "padding": None}
        return _Tokenizer(tokenizers.Tokenizer.from_str(json.dumps(whole)))
    except Exception as error:  # the library raises nothing more specific
        raise InputError(f"TokenLimit: {file} is no tokenizer: {describe(error)}") from None
