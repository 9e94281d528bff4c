"""Financial reports."""

from dataclasses import dataclass
from datetime import date, timedelta

from .errors import LedgerError
from .journal import Journal
from .money import Balance, Money
from .rates import RateTable


@dataclass(frozen=True)
class BalanceSheet:
    """What is owned and what is owed on a day."""

    assets: Money
    liabilities: Money

    @property
    def equity(self) -> Money:
        """Assets less liabilities."""
        return self.assets - self.liabilities


@dataclass(frozen=True)
class IncomeStatement:
    """What was earned and spent over a period."""

    income: Money
    expenses: Money

    @property
    def profit(self) -> Money:
        """Income less expenses."""
        return self.income - self.expenses


def trial_balance(journal: Journal, as_of: date = date.max) -> list[tuple[str, Money]]:
    """List what was posted directly to each account, one row for each currency."""
    totals = {account: Balance() for account in journal.chart}
    for entry in journal.entries():
        if entry.day <= as_of:
            for posting in entry.postings:
                totals[posting.account].add(posting.amount)
    return [(account, amount) for account, total in totals.items() for amount in total.amounts()]


def balance_sheet(journal: Journal, rates: RateTable, currency: str, as_of: date) -> BalanceSheet:
    """Value the assets and liabilities at the end of a day."""
    assets = rates.value(journal.balance("Assets", as_of), currency, as_of)
    liabilities = rates.value(journal.balance("Liabilities", as_of), currency, as_of)
    return BalanceSheet(assets, -liabilities)


def net_worth(journal: Journal, rates: RateTable, currency: str, as_of: date) -> Money:
    """Net assets against liabilities in each currency, and value what remains."""
    position = journal.balance("Assets", as_of)
    position.merge(journal.balance("Liabilities", as_of))
    return rates.value(position, currency, as_of)


def income_statement(
    journal: Journal, rates: RateTable, currency: str, first: date, last: date
) -> IncomeStatement:
    """Value the income and expenses from `first` to `last`, both included."""
    if last < first:
        raise LedgerError(f"the period ends on {last}, before it starts on {first}")
    income = rates.value(_movement(journal, "Income", first, last), currency, last)
    expenses = rates.value(_movement(journal, "Expenses", first, last), currency, last)
    return IncomeStatement(-income, expenses)


def _movement(journal: Journal, account: str, first: date, last: date) -> Balance:
    movement = journal.balance(account, last)
    if first > date.min:
        for amount in journal.balance(account, first - timedelta(days=1)).amounts():
            movement.add(-amount)
    return movement
