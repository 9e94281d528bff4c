"""Warn of faults that are reported and not raised, so that a broken machine does not pass unseen."""

import logging

_log = logging.getLogger("orchard_gym")


class FaultLog:
    def __init__(self) -> None:
        self._codes: set[str] = set()

    def note(self, code: str, reason: str | None) -> None:
        if code not in self._codes:
            self._codes.add(code)
            _log.warning(
                "An episode ended in the fault %s; more of its kind are not logged. %s", code, reason
            )
