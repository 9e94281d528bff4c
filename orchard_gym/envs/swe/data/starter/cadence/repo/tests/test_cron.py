import unittest
from datetime import datetime

from cadence import Cron, ScheduleError

FRIDAY_NOON = datetime(2024, 3, 1, 12)


def upcoming(expression):
    return Cron(expression).next_after(FRIDAY_NOON)


class CronTest(unittest.TestCase):
    def test_next_is_strictly_later(self):
        self.assertEqual(upcoming("0 12 * * *"), datetime(2024, 3, 2, 12))

    def test_step(self):
        self.assertEqual(upcoming("*/20 * * * *"), datetime(2024, 3, 1, 12, 20))

    def test_names(self):
        self.assertEqual(upcoming("30 9 * APR,may tue-thu"), datetime(2024, 4, 2, 9, 30))

    def test_seven_is_sunday(self):
        self.assertEqual(upcoming("0 0 * * 7"), datetime(2024, 3, 3))

    def test_either_day_field_may_match(self):
        self.assertEqual(upcoming("0 0 15 * mon"), datetime(2024, 3, 4))

    def test_leap_day(self):
        self.assertEqual(upcoming("0 0 29 2 *"), datetime(2028, 2, 29))

    def test_never(self):
        self.assertIsNone(upcoming("0 0 30 2 *"))

    def test_alias(self):
        self.assertEqual(upcoming("@monthly"), datetime(2024, 4, 1))

    def test_field_count(self):
        with self.assertRaises(ScheduleError):
            Cron("* * * *")

    def test_value_out_of_range(self):
        with self.assertRaises(ScheduleError):
            Cron("60 * * * *")
