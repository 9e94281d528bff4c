"""Exceptions raised by the package."""


class LedgerError(Exception):
    """Base class of every error caused by bad data."""


class CurrencyError(LedgerError):
    """A currency is unknown, or two currencies were mixed."""


class MissingRateError(LedgerError):
    """No exchange rate is known for a pair on a day."""


class UnknownAccountError(LedgerError):
    """An account is not in the chart."""


class ClosedAccountError(LedgerError):
    """An entry is dated after one of its accounts was closed."""


class UnbalancedEntryError(LedgerError):
    """An entry's postings do not sum to zero."""


class DuplicateReferenceError(LedgerError):
    """Two entries carry the same reference."""


class StatementError(LedgerError):
    """A bank statement cannot be read."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line = line
