"""Model arguments: some are for whoever asks the model, and all others are sent with each request."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.tools import explain
from orchard_gym.models.client import ModelClient

Options = TypeVar("Options", bound=pydantic.BaseModel)

_TAKEN = ("model", "base_url", "messages", "tools", "stream")


class ClientOptions(pydantic.BaseModel):
    """Of the connection, so they fix no result. A subclass adds its own."""

    model_config = pydantic.ConfigDict(extra="allow")

    api_key_env: str = "OPENAI_API_KEY"
    retries: pydantic.NonNegativeInt = 5
    timeout: pydantic.PositiveFloat = 600

    def client(self, model: str, base_url: str | None) -> ModelClient:
        return ModelClient(
            model,
            base_url=base_url,
            api_key_env=self.api_key_env,
            retries=self.retries,
            timeout=self.timeout,
            request=self.model_extra or {},
        )


def read_arguments(
    kind: type[Options],
    given: Mapping[str, Any],
    *,
    refusal: str,
    of: str = "model",
    also_taken: Iterable[str] = (),
) -> Options:
    """Its `model_extra` is for the requests. `refusal` has `{}` for a field that a user may not set."""
    try:
        options = kind.model_validate(given)
    except pydantic.ValidationError as error:
        raise InputError(f"Bad {of} argument: {explain(error)}.") from None
    request = options.model_extra or {}
    if "api_key" in request:
        raise InputError("Keys are not arguments. Put it in a variable, and name that with api_key_env.")
    if taken := sorted(request.keys() & {*_TAKEN, *also_taken}):
        raise InputError(refusal.format(taken[0]))
    return options
