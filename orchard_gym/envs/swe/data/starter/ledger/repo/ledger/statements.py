"""Bank statements in CSV form."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from .errors import LedgerError, StatementError
from .journal import Entry, Journal
from .money import Money

FALLBACK_ACCOUNT = "Expenses:Uncategorized"
_REQUIRED = ("date", "description", "amount")


@dataclass(frozen=True)
class Rule:
    """Sends rows whose description contains `keyword` to `account`."""

    keyword: str
    account: str


def import_statement(
    journal: Journal, text: str, account: str, currency: str, rules: Sequence[Rule] = ()
) -> list[Entry]:
    """Post the new rows of a statement for `account`, and return their entries."""
    entries: list[Entry] = []
    seen: set[str] = set()
    for entry in _read(text, account, currency, rules):
        if entry.reference is not None:
            if entry.reference in seen or journal.has_reference(entry.reference):
                continue
            seen.add(entry.reference)
        entries.append(entry)
    journal.post_all(entries)
    return entries


def export_statement(journal: Journal, account: str, currency: str) -> str:
    """Write one row for each entry that changes an account's total in a currency."""
    journal.chart.require(account)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow([*_REQUIRED, "reference"])
    for entry in journal.entries():
        amount = entry.effect_on(account)[currency]
        if amount.minor:
            writer.writerow([entry.day, entry.description, amount.plain(), entry.reference])
    return output.getvalue()


def _read(text: str, account: str, currency: str, rules: Sequence[Rule]) -> Iterator[Entry]:
    reader = csv.DictReader(io.StringIO(text.removeprefix("\ufeff")), restval="")
    missing = [column for column in _REQUIRED if column not in (reader.fieldnames or ())]
    if missing:
        raise StatementError(1, f"missing columns: {', '.join(missing)}")
    for row in reader:
        if None in row:
            raise StatementError(reader.line_num, "more cells than columns")
        try:
            day = date.fromisoformat(row["date"].strip())
            amount = Money.parse(row["amount"], currency)
        except (ValueError, LedgerError) as error:
            raise StatementError(reader.line_num, str(error)) from error
        description = row["description"].strip()
        reference = row.get("reference", "").strip() or None
        yield Entry.transfer(day, _classify(description, rules), account, amount, description, reference)


def _classify(description: str, rules: Sequence[Rule]) -> str:
    for rule in rules:
        if rule.keyword.casefold() in description.casefold():
            return rule.account
    return FALLBACK_ACCOUNT
