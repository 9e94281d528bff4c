import unittest

from gridcalc import Error, FormulaError, Sheet


class RecalculationTest(unittest.TestCase):
    def test_change_reaches_indirect_readers(self):
        sheet = Sheet({"A3": "=A2*2", "A2": "=A1+1", "A1": 1})
        self.assertEqual(sheet.get("A3"), 4)
        sheet.set("A1", 10)
        self.assertEqual(sheet.get("A3"), 22)

    def test_filling_and_emptying_a_range(self):
        sheet = Sheet({"A1": 1, "B1": "=SUM(A1:A9)"})
        sheet.set("A5", 4)
        self.assertEqual(sheet.get("B1"), 5)
        sheet.set("A1", None)
        self.assertEqual(sheet.get("B1"), 4)
        self.assertEqual(sheet.addresses(), ["B1", "A5"])

    def test_unrelated_formulas_are_left_alone(self):
        sheet = Sheet({"B1": "=A1", "B2": "=A2"})
        sheet.get("B1")
        sheet.set("A1", 1)
        sheet.get("B2")
        self.assertEqual(sheet.evaluations, 3)

    def test_long_chain(self):
        sheet = Sheet({f"A{row}": f"=A{row - 1}+1" for row in range(2, 2001)})
        self.assertEqual(sheet.get("A2000"), 1999)

    def test_cycle_and_recovery(self):
        sheet = Sheet({"A1": "=B1", "B1": "=A1"})
        self.assertIs(sheet.get("A1"), Error.CYCLE)
        sheet.set("C1", "=IFERROR(A1, 0)")
        self.assertIs(sheet.get("C1"), Error.CYCLE)
        sheet.set("B1", 3)
        self.assertEqual(sheet.get("C1"), 3)

    def test_rejected_formula_changes_nothing(self):
        sheet = Sheet({"B1": "=A1"})
        with self.assertRaises(FormulaError):
            sheet.set("B1", "=A1+")
        sheet.set("A1", 2)
        self.assertEqual((sheet.content("B1"), sheet.get("B1")), ("=A1", 2))


class CopyTest(unittest.TestCase):
    def test_references_move(self):
        sheet = Sheet({"B1": "=A1 * $D$1"})
        sheet.copy("B1", "B2")
        self.assertEqual(sheet.content("B2"), "=A2 * $D$1")

    def test_block(self):
        sheet = Sheet({"A1": 2, "A2": "=A1+1", "C3": "old"})
        sheet.copy("A1:A3", "C1")
        self.assertEqual([sheet.get(address) for address in ("C1", "C2", "C3")], [2, 3, None])

    def test_reference_leaving_the_sheet(self):
        sheet = Sheet({"C2": "=SUM(A1:B1)"})
        sheet.copy("C2", "C1")
        self.assertEqual(sheet.content("C1"), "=SUM(#REF!)")
        self.assertIs(sheet.get("C1"), Error.REF)
