import unittest
from fractions import Fraction

from ledger import Balance, CurrencyError, LedgerError, Money


class MoneyTest(unittest.TestCase):
    def test_parse_grouped_digits(self):
        self.assertEqual(Money.parse("1,234.50", "USD"), Money(123450, "USD"))

    def test_parse_parentheses(self):
        self.assertEqual(Money.parse("(12.00)", "EUR"), Money(-1200, "EUR"))

    def test_parse_refuses_extra_decimals(self):
        with self.assertRaises(LedgerError):
            Money.parse("1.5", "JPY")

    def test_parse_refuses_misplaced_commas(self):
        with self.assertRaises(LedgerError):
            Money.parse("12,34", "USD")

    def test_unknown_currency(self):
        with self.assertRaises(CurrencyError):
            Money(1, "ABC")

    def test_currencies_do_not_mix(self):
        with self.assertRaises(CurrencyError):
            Money(1, "USD") + Money(1, "EUR")

    def test_rounds_half_to_even(self):
        self.assertEqual(Money.rounded(Fraction("0.125"), "USD").minor, 12)
        self.assertEqual(Money.rounded(Fraction("0.135"), "USD").minor, 14)

    def test_text(self):
        self.assertEqual(str(Money(-5, "USD")), "-0.05 USD")
        self.assertEqual(str(Money(500, "JPY")), "500 JPY")

    def test_allocate_evenly(self):
        self.assertEqual([part.minor for part in Money(100, "USD").allocate([1, 1, 1])], [34, 33, 33])

    def test_allocate_needs_a_positive_weight(self):
        with self.assertRaises(LedgerError):
            Money(100, "USD").allocate([0, 0])


class BalanceTest(unittest.TestCase):
    def test_keeps_currencies_apart(self):
        balance = Balance()
        balance.add(Money(100, "USD"))
        balance.add(Money(250, "EUR"))
        self.assertEqual(str(balance), "2.50 EUR, 1.00 USD")

    def test_zero_totals_are_dropped(self):
        balance = Balance({"USD": 100})
        balance.merge(Balance({"USD": -100}))
        self.assertFalse(balance)
        self.assertEqual(balance.amounts(), [])
