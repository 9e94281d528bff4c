"""Double-entry bookkeeping."""

from .accounts import Chart
from .errors import (
    ClosedAccountError,
    CurrencyError,
    DuplicateReferenceError,
    LedgerError,
    MissingRateError,
    StatementError,
    UnbalancedEntryError,
    UnknownAccountError,
)
from .journal import Entry, Journal, Posting
from .money import Balance, Money
from .rates import RateTable
from .reports import balance_sheet, income_statement, net_worth, trial_balance
from .statements import Rule, export_statement, import_statement

__all__ = [
    "Balance",
    "Chart",
    "ClosedAccountError",
    "CurrencyError",
    "DuplicateReferenceError",
    "Entry",
    "Journal",
    "LedgerError",
    "MissingRateError",
    "Money",
    "Posting",
    "RateTable",
    "Rule",
    "StatementError",
    "UnbalancedEntryError",
    "UnknownAccountError",
    "balance_sheet",
    "export_statement",
    "import_statement",
    "income_statement",
    "net_worth",
    "trial_balance",
]
