"""Entries, and the journal that records them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from .accounts import Chart, is_within
from .errors import ClosedAccountError, DuplicateReferenceError, UnbalancedEntryError
from .money import Balance, Money


@dataclass(frozen=True)
class Posting:
    """One leg of an entry: a debit if positive, a credit if negative."""

    account: str
    amount: Money


@dataclass(frozen=True)
class Entry:
    """Postings that happen together."""

    day: date
    postings: tuple[Posting, ...]
    description: str = ""
    reference: str | None = None

    @classmethod
    def transfer(
        cls,
        day: date,
        source: str,
        target: str,
        amount: Money,
        description: str = "",
        reference: str | None = None,
    ) -> Entry:
        """Build an entry that credits `source` and debits `target`."""
        return cls(day, (Posting(source, -amount), Posting(target, amount)), description, reference)

    def effect_on(self, account: str) -> Balance:
        """Sum the postings to an account and its subaccounts."""
        effect = Balance()
        for posting in self.postings:
            if is_within(posting.account, account):
                effect.add(posting.amount)
        return effect


class Journal:
    """An append-only record of balanced entries."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self._entries: list[Entry] = []
        self._references: set[str] = set()
        self._balances: dict[tuple[str, date], Balance] = {}

    def post(self, entry: Entry) -> None:
        """Record one entry."""
        self.post_all([entry])

    def post_all(self, entries: Iterable[Entry]) -> None:
        """Record several entries."""
        batch = list(entries)
        references: set[str] = set()
        for entry in batch:
            self._check(entry)
            if entry.reference is not None:
                if entry.reference in self._references or entry.reference in references:
                    raise DuplicateReferenceError(f"reference {entry.reference!r} is already used")
                references.add(entry.reference)
        self._references |= references
        self._entries.extend(batch)
        self._balances.clear()

    def has_reference(self, reference: str) -> bool:
        """Tell whether a recorded entry carries the reference."""
        return reference in self._references

    def entries(self) -> list[Entry]:
        """List the entries by date, and in posting order within a day."""
        return sorted(self._entries, key=lambda entry: entry.day)

    def balance(self, account: str, as_of: date = date.max) -> Balance:
        """Total an account and its subaccounts at the end of a day."""
        self.chart.require(account)
        key = (account, as_of)
        if key not in self._balances:
            total = Balance()
            for entry in self._entries:
                if entry.day <= as_of:
                    total.merge(entry.effect_on(account))
            self._balances[key] = total
        return self._balances[key].copy()

    def _check(self, entry: Entry) -> None:
        if len(entry.postings) < 2:
            raise UnbalancedEntryError("an entry needs at least two postings")
        total = Balance()
        for posting in entry.postings:
            self.chart.require(posting.account)
            if not self.chart.is_open(posting.account, entry.day):
                raise ClosedAccountError(f"{posting.account} is closed on {entry.day}")
            total.add(posting.amount)
        if total:
            raise UnbalancedEntryError(f"entry of {entry.day} is off by {total}")
