"""Tells a retry from a new sample of the same prompt."""

from dataclasses import dataclass, field

from orchard_gym.agents.proxy.answer import Answer
from orchard_gym.traces.format import ModelRequest


@dataclass(eq=False)
class Attempt:
    answer: Answer = field(init=False)
    keys: set[str] = field(default_factory=set)  # the idempotency keys that it was asked for with
    record: ModelRequest | None = None
    is_delivered: bool = False
    has_failed: bool = False


def find_earlier(attempts: list[Attempt], key: str | None, *, is_retry: bool) -> Attempt | None:
    """Of the attempts with a request's body, the one that answers it too."""
    alive = [attempt for attempt in attempts if not attempt.has_failed]
    for attempt in alive:
        if key in attempt.keys:
            return attempt
    for attempt in alive:
        if not attempt.is_delivered and not attempt.answer.listeners:
            return attempt
    if len(alive) < len(attempts):
        # The retry of an error must not be given a sample that some other request got.
        attempts.remove(next(attempt for attempt in attempts if attempt.has_failed))
        return None
    return alive[-1] if alive and is_retry else None
