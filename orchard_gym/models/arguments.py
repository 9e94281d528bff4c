"""Model arguments: some are for whoever asks the model, and all others are sent with each request."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.tools import explain

Options = TypeVar("Options", bound=pydantic.BaseModel)

_TAKEN = ("model", "base_url", "messages", "tools", "stream")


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
