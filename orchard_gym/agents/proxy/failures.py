"""Who is to blame when an attempt gives no reply."""

from orchard_gym.agents.proxy.exchange import Outcome
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.models.client import _CONTEXT_FULL, _UNREADABLE_CALL


def is_unreadable_call(outcome: Outcome) -> bool:
    """The model has written something, and its server could not parse it."""
    is_error = outcome.status not in (None, 429)
    return is_error and bool(_UNREADABLE_CALL.search(outcome.text.decode(errors="replace")))


def failure_of(
    outcome: Outcome, upstream: Upstream, *, has_any_reply: bool, has_like_reply: bool
) -> Fault | InputError | None:
    """None for the model's or the harness's doing.

    Args:
        has_any_reply: The server has answered in this episode.
        has_like_reply: It has done so for this API and this model.
    """
    status, text = outcome.status, upstream.mask(outcome.text, is_error=True).decode(errors="replace")
    if status is None:
        return InputError(text) if outcome.is_misconfigured else Fault(text, code="model_failed")
    if status != 429 and (_UNREADABLE_CALL.search(text) or _CONTEXT_FULL.search(text)):
        return None
    said = f"HTTP {status}: {' '.join(text.split())[:500]}"
    is_missing = status in (404, 405) or 300 <= status < 400
    if status in (401, 403) or (is_missing and not has_any_reply):
        return InputError(f"The server refuses the key, the model or the URL. {said}")
    if status < 300:
        return Fault(f"The model's reply cannot be read. {said}", code="model_failed")
    if status in (400, 413, 422) or (is_missing and not has_like_reply):
        return None
    return Fault(f"The model failed. {said}", code="model_failed")
