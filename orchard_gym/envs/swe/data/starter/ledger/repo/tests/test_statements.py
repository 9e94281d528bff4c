import unittest

from ledger import Chart, Journal, Rule, StatementError, export_statement, import_statement

STATEMENT = """\
date,description,amount,reference
2024-01-02,"Rent, January",-800.00,T1
2024-01-03,Kiosk,-4.50,T2
"""


class StatementTest(unittest.TestCase):
    def setUp(self):
        self.journal = Journal(Chart(["Assets:Bank", "Expenses:Rent", "Expenses:Uncategorized"]))

    def load(self, text):
        return import_statement(self.journal, text, "Assets:Bank", "USD", [Rule("RENT", "Expenses:Rent")])

    def test_rules_pick_the_account(self):
        self.load(STATEMENT)
        self.assertEqual(str(self.journal.balance("Expenses:Rent")), "800.00 USD")
        self.assertEqual(str(self.journal.balance("Expenses:Uncategorized")), "4.50 USD")

    def test_second_import_adds_nothing(self):
        self.assertEqual(len(self.load(STATEMENT)), 2)
        self.assertEqual(self.load(STATEMENT), [])

    def test_byte_order_mark(self):
        self.assertEqual(len(self.load("\ufeff" + STATEMENT)), 2)

    def test_missing_column(self):
        with self.assertRaises(StatementError):
            self.load("date,amount\n")

    def test_error_names_the_line(self):
        with self.assertRaises(StatementError) as caught:
            self.load(STATEMENT + "soon,Kiosk,-1.00,T3\n")
        self.assertEqual(caught.exception.line, 4)

    def test_export_matches_the_import(self):
        self.load(STATEMENT)
        self.assertEqual(export_statement(self.journal, "Assets:Bank", "USD"), STATEMENT)
