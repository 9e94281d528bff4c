import unittest

from gridcalc import Error, FormulaError, Sheet


def calculate(formula, **cells):
    return Sheet({**cells, "H99": formula}).get("H99")


class OperatorTest(unittest.TestCase):
    def test_product_before_sum(self):
        self.assertEqual(calculate("=2 + 3 * 4"), 14)
        self.assertEqual(calculate("=(2 + 3) * 4"), 20)

    def test_grouping_from_the_left(self):
        self.assertEqual(calculate("=10-3-2"), 5)
        self.assertEqual(calculate("=2^3^2"), 64)

    def test_sign_before_power(self):
        self.assertEqual(calculate("=-2^2"), 4)

    def test_joining_text(self):
        self.assertEqual(calculate('=A1&" x "&A2', A1="bolt", A2=12), "bolt x 12")

    def test_comparison(self):
        self.assertIs(calculate("=1+1>=2"), True)
        self.assertIs(calculate('="abc"<>"ABC"'), False)

    def test_conversions(self):
        self.assertEqual(calculate('="4"+A1+TRUE'), 5)

    def test_errors(self):
        self.assertIs(calculate("=1/0"), Error.DIV0)
        self.assertIs(calculate('="four"+1'), Error.VALUE)
        self.assertIs(calculate("=10^400"), Error.NUM)

    def test_malformed_formulas(self):
        for formula in ("=", "=1+", "=(1", "=1 2", '="open', "=SUM(1,)"):
            with self.assertRaises(FormulaError):
                calculate(formula)


class FunctionTest(unittest.TestCase):
    def test_sum_skips_text(self):
        self.assertEqual(calculate("=sum(A1:A4, 10)", A1=1, A2="2", A4=3), 14)

    def test_other_aggregates(self):
        cells = {"A1": 2, "A3": 7}
        self.assertEqual(calculate("=MAX(A1:A3)-MIN(A1:A3)", **cells), 5)
        self.assertEqual(calculate("=AVERAGE(A1:A3)", **cells), 4.5)
        self.assertEqual(calculate("=COUNT(A1:A3)", **cells), 2)

    def test_average_of_nothing(self):
        self.assertIs(calculate("=AVERAGE(A1:A3)"), Error.DIV0)

    def test_round(self):
        self.assertEqual(calculate("=ROUND(3.14159, 2)"), 3.14)
        self.assertEqual(calculate("=ROUND(7.8)"), 8)

    def test_if_takes_one_branch(self):
        self.assertEqual(calculate('=IF(A1=0, "none", 1/A1)', A1=0), "none")

    def test_iferror(self):
        self.assertEqual(calculate("=IFERROR(A1, -1)", A1="=1/0"), -1)

    def test_bad_calls(self):
        self.assertIs(calculate("=NOPE(1)"), Error.NAME)
        self.assertIs(calculate("=ABS(1, 2)"), Error.VALUE)
