import unittest
from datetime import date
from fractions import Fraction

from ledger import (
    Chart,
    Entry,
    Journal,
    MissingRateError,
    Money,
    RateTable,
    balance_sheet,
    income_statement,
    net_worth,
    trial_balance,
)

NEW_YEAR = date(2024, 1, 1)
MID_YEAR = date(2024, 6, 30)


class RateTest(unittest.TestCase):
    def setUp(self):
        self.rates = RateTable()
        self.rates.set("EUR", "USD", NEW_YEAR, "1.25")
        self.rates.set("GBP", "USD", NEW_YEAR, "1.5")

    def test_inverse(self):
        self.assertEqual(self.rates.convert(Money(1000, "USD"), "EUR", MID_YEAR), Money(800, "EUR"))

    def test_cross(self):
        self.assertEqual(self.rates.rate("GBP", "EUR", MID_YEAR), Fraction("1.2"))

    def test_latest_rate_wins(self):
        self.rates.set("EUR", "USD", date(2024, 3, 1), "1.1")
        self.assertEqual(self.rates.rate("EUR", "USD", MID_YEAR), Fraction("1.1"))

    def test_missing(self):
        with self.assertRaises(MissingRateError):
            self.rates.rate("EUR", "USD", date(2023, 6, 1))


class ReportTest(unittest.TestCase):
    def setUp(self):
        self.rates = RateTable()
        self.rates.set("EUR", "USD", NEW_YEAR, "1.25")
        self.journal = Journal(Chart(["Assets:Bank", "Liabilities:Card", "Income:Sales", "Expenses:Food"]))
        self.journal.post_all(
            [
                Entry.transfer(date(2024, 2, 1), "Income:Sales", "Assets:Bank", Money(8000, "EUR")),
                Entry.transfer(date(2024, 3, 1), "Liabilities:Card", "Expenses:Food", Money(3000, "USD")),
            ]
        )

    def test_trial_balance(self):
        self.assertEqual(
            trial_balance(self.journal, date(2024, 2, 1)),
            [("Assets:Bank", Money(8000, "EUR")), ("Income:Sales", Money(-8000, "EUR"))],
        )

    def test_balance_sheet(self):
        sheet = balance_sheet(self.journal, self.rates, "USD", MID_YEAR)
        self.assertEqual(
            (sheet.assets.minor, sheet.liabilities.minor, sheet.equity.minor), (10000, 3000, 7000)
        )

    def test_net_worth(self):
        self.assertEqual(net_worth(self.journal, self.rates, "USD", MID_YEAR), Money(7000, "USD"))

    def test_income_statement_covers_only_its_period(self):
        report = income_statement(self.journal, self.rates, "USD", date(2024, 3, 1), MID_YEAR)
        self.assertEqual(report.profit, Money(-3000, "USD"))
