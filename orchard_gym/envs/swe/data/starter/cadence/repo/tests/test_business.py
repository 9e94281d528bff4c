import unittest
from datetime import date

from cadence import BusinessCalendar, CadenceError, Easter, Fixed, NthWeekday


class HolidayTest(unittest.TestCase):
    def test_observed(self):
        holiday = Fixed(7, 4, observed=True)
        self.assertEqual(holiday.day_off(2020), date(2020, 7, 3))
        self.assertEqual(holiday.day_off(2021), date(2021, 7, 5))

    def test_fourth_thursday(self):
        self.assertEqual(NthWeekday(11, 3, 4).day_off(2024), date(2024, 11, 28))

    def test_last_monday(self):
        self.assertEqual(NthWeekday(5, 0, -1).day_off(2024), date(2024, 5, 27))

    def test_easter(self):
        self.assertEqual(Easter().day_off(2024), date(2024, 3, 31))
        self.assertEqual(Easter(-2).day_off(2025), date(2025, 4, 18))

    def test_impossible_date(self):
        with self.assertRaises(CadenceError):
            Fixed(4, 31)


class CalendarTest(unittest.TestCase):
    def setUp(self):
        self.calendar = BusinessCalendar([Easter(-2), Easter(1)])

    def test_following(self):
        self.assertEqual(self.calendar.following(date(2024, 3, 29)), date(2024, 4, 2))

    def test_add_in_both_directions(self):
        self.assertEqual(self.calendar.add(date(2024, 3, 28), 2), date(2024, 4, 3))
        self.assertEqual(self.calendar.add(date(2024, 4, 2), -1), date(2024, 3, 28))

    def test_count(self):
        self.assertEqual(self.calendar.count(date(2024, 3, 25), date(2024, 4, 8)), 8)

    def test_other_weekend(self):
        self.assertEqual(BusinessCalendar(weekend=(4, 5)).following(date(2024, 3, 1)), date(2024, 3, 3))

    def test_some_day_must_be_worked(self):
        with self.assertRaises(CadenceError):
            BusinessCalendar(weekend=range(7))
