"""Who is to blame when an attempt gives no reply."""

from orchard_gym.agents.proxy.exchange import Outcome
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.models.causes import Cause, cause_of, status_in


def _cause_of(outcome: Outcome) -> Cause | None:
    if (status := outcome.status) is None:
        return None
    if status < 300 and outcome.body and outcome.body.get("error"):
        status = status_in(outcome.body["error"])
    return cause_of(status, outcome.text.decode(errors="replace"))


def is_unreadable_call(outcome: Outcome) -> bool:
    """The model has written something, and its server could not parse it."""
    return _cause_of(outcome) is Cause.UNREADABLE_CALL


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
    cause, said = _cause_of(outcome), f"HTTP {status}: {' '.join(text.split())[:500]}"
    if cause is Cause.FILTERED and not has_any_reply:
        return Fault(f"The provider's filter refuses the request. {said}", code="model_failed")
    if cause in (Cause.UNREADABLE_CALL, Cause.CONTEXT_FULL, Cause.FILTERED):
        return None
    if cause is Cause.SERVER:
        return Fault(f"The model failed. {said}", code="model_failed")
    is_missing = status in (404, 405) or 300 <= status < 400
    if cause is Cause.KEY or ((status == 403 or is_missing) and not has_any_reply):
        return InputError(f"The server refuses the key, the model or the URL. {said}")
    if status < 300:
        return Fault(f"The model's reply cannot be read. {said}", code="model_failed")
    if status in (400, 413, 422) or (is_missing and not has_like_reply):
        return None
    return Fault(f"The model failed. {said}", code="model_failed")
