import unittest

from gridcalc import AddressError, column_name, column_number
from gridcalc.refs import Area, Cell, shift_reference


class ColumnTest(unittest.TestCase):
    def test_numbers(self):
        self.assertEqual([column_number(name) for name in ("A", "z", "AB", "XFD")], [1, 26, 28, 16384])

    def test_names(self):
        self.assertEqual([column_name(number) for number in (1, 3, 28, 16384)], ["A", "C", "AB", "XFD"])

    def test_bad_name(self):
        with self.assertRaises(AddressError):
            column_number("A1")


class AddressTest(unittest.TestCase):
    def test_parse_ignores_case_and_anchors(self):
        self.assertEqual(Cell.parse("$c$7"), Cell(row=7, column=3))

    def test_bad_addresses(self):
        for address in ("", "7", "A0", "XFE1", "A1048577"):
            with self.assertRaises(AddressError):
                Cell.parse(address)

    def test_area_in_reading_order(self):
        self.assertEqual([str(cell) for cell in Area.parse("A1:B2")], ["A1", "B1", "A2", "B2"])

    def test_area_membership(self):
        self.assertIn(Cell.parse("C3"), Area.parse("B2:C3"))
        self.assertNotIn(Cell.parse("D2"), Area.parse("B2:C3"))

    def test_shift_keeps_anchors(self):
        self.assertEqual(shift_reference("$A1:B$2", 3, 1), "$A4:C$2")
