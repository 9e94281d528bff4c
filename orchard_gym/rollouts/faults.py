"""Faults that are reported and not raised. They are logged, so that a broken machine does not pass unseen."""

import logging

from orchard_gym.core.errors import Fault, describe

_log = logging.getLogger("orchard_gym")


def as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    _log.error("An env or one of its wrappers raised", exc_info=error)
    return Fault(f"The env or one of its wrappers raised {describe(error)}")


class FaultLog:
    def __init__(self) -> None:
        self._codes: set[str] = set()

    def note(self, code: str, reason: str | None) -> None:
        if code not in self._codes:
            self._codes.add(code)
            _log.warning(
                "An episode ended in the fault %s; more of its kind are not logged. %s", code, reason
            )
