import unittest
from datetime import date

from ledger import (
    Chart,
    DuplicateReferenceError,
    Entry,
    Journal,
    LedgerError,
    Money,
    Posting,
    UnbalancedEntryError,
    UnknownAccountError,
)


def sale(day, cents, account="Assets:Bank", reference=None):
    return Entry.transfer(date(2024, 1, day), "Income:Sales", account, Money(cents, "USD"), "", reference)


class ChartTest(unittest.TestCase):
    def test_parents_are_opened(self):
        self.assertIn("Assets:Bank", Chart(["Assets:Bank:Savings"]))

    def test_children(self):
        chart = Chart(["Assets:Cash", "Assets:Bank:Savings"])
        self.assertEqual(chart.children("Assets"), ["Assets:Bank", "Assets:Cash"])

    def test_unknown_root(self):
        with self.assertRaises(LedgerError):
            Chart(["Stuff:Bank"])


class JournalTest(unittest.TestCase):
    def setUp(self):
        self.journal = Journal(Chart(["Assets:Bank", "Assets:Cash", "Income:Sales"]))

    def test_balance_includes_subaccounts(self):
        self.journal.post_all([sale(1, 100), sale(2, 50, "Assets:Cash")])
        self.assertEqual(str(self.journal.balance("Assets")), "1.50 USD")

    def test_balance_as_of(self):
        self.journal.post_all([sale(1, 100), sale(2, 50), sale(3, 25)])
        self.assertEqual(str(self.journal.balance("Assets", date(2024, 1, 2))), "1.50 USD")

    def test_balance_follows_new_entries(self):
        self.assertFalse(self.journal.balance("Assets"))
        self.journal.post(sale(1, 100))
        self.assertEqual(str(self.journal.balance("Assets")), "1.00 USD")

    def test_entries_are_sorted_by_day(self):
        self.journal.post_all([sale(9, 1), sale(2, 3), sale(2, 2)])
        self.assertEqual(self.journal.entries(), [sale(2, 3), sale(2, 2), sale(9, 1)])

    def test_each_currency_must_balance(self):
        postings = (Posting("Assets:Bank", Money(1, "USD")), Posting("Income:Sales", Money(-1, "EUR")))
        with self.assertRaises(UnbalancedEntryError):
            self.journal.post(Entry(date(2024, 1, 1), postings))

    def test_unknown_account(self):
        with self.assertRaises(UnknownAccountError):
            self.journal.post(sale(1, 100, "Assets:Safe"))

    def test_duplicate_reference(self):
        self.journal.post(sale(1, 100, reference="A"))
        with self.assertRaises(DuplicateReferenceError):
            self.journal.post(sale(2, 100, reference="A"))
