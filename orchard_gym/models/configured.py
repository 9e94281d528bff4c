"""A model that an argument such as `judge` names."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.messages import well_formed
from orchard_gym.core.tools import explain
from orchard_gym.models.client import ContextFull, Filtered, ModelClient, UnreadableCall


class _Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    model: str
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"


class ConfiguredModel:
    """It connects at first use. Forks share it, and a pickle holds neither the connection nor the key."""

    def __init__(self, settings: Mapping[str, str], argument: str = "judge") -> None:
        try:
            self._settings = _Settings.model_validate(settings)
        except pydantic.ValidationError as error:
            raise InputError(f"{argument} takes model, base_url and api_key_env: {explain(error)}.") from None

    @functools.cached_property
    def _client(self) -> ModelClient:
        return ModelClient(**self._settings.model_dump(), retries=5, timeout=300, request={})

    def _reply(self, instructions: str, text: str) -> str:
        """Without its thinking. It is empty if the model gave no whole text."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": well_formed(text)},
        ]
        try:
            completion = self._client.complete(messages, [])
        except (ContextFull, Filtered, UnreadableCall):
            return ""
        if completion.is_cut_short:
            return ""
        return well_formed(completion.text.rpartition("</think>")[2].partition("<think>")[0].strip())

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"_settings": self._settings}
