import unittest
from datetime import datetime, timedelta

from cadence import BusinessCalendar, Cron, Every, Interval, Monthly, Rolled, occurrences


class RecurrenceTest(unittest.TestCase):
    def test_every_begins_at_its_start(self):
        schedule = Every(datetime(2024, 3, 10), timedelta(days=2))
        self.assertEqual(schedule.next_after(datetime(2024, 1, 1)), datetime(2024, 3, 10))

    def test_every_keeps_its_phase(self):
        schedule = Every(datetime(2024, 3, 1), timedelta(minutes=90))
        self.assertEqual(schedule.next_after(datetime(2024, 3, 1, 3)), datetime(2024, 3, 1, 4, 30))

    def test_quarterly(self):
        schedule = Monthly(datetime(2024, 2, 15, 9), months=3)
        self.assertEqual(schedule.next_after(datetime(2024, 12, 1)), datetime(2025, 2, 15, 9))

    def test_short_month(self):
        schedule = Monthly(datetime(2024, 1, 31))
        self.assertEqual(schedule.next_after(datetime(2024, 2, 1)), datetime(2024, 2, 29))

    def test_rolled_to_monday(self):
        schedule = Rolled(Cron("0 9 15 * *"), BusinessCalendar())
        self.assertEqual(schedule.next_after(datetime(2024, 6, 3)), datetime(2024, 6, 17, 9))

    def test_window_excludes_its_end(self):
        window = Interval(datetime(2024, 3, 1, 6), datetime(2024, 3, 4))
        self.assertEqual(occurrences(Cron("@daily"), window), [datetime(2024, 3, 2), datetime(2024, 3, 3)])
