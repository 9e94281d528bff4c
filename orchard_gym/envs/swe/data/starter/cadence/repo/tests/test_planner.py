import unittest
from datetime import datetime, timedelta

from cadence import CadenceError, Cron, Interval, IntervalSet, Job, Planner

HOUR = timedelta(hours=1)
MIDNIGHT = datetime(2024, 3, 4)


def hours(start, end):
    return Interval(MIDNIGHT + start * HOUR, MIDNIGHT + end * HOUR)


def slots(planner):
    return [(run.job, run.slot) for run in planner.plan(hours(0, 24))]


class IntervalTest(unittest.TestCase):
    def test_is_never_empty(self):
        with self.assertRaises(CadenceError):
            hours(1, 1)

    def test_touching_is_not_overlapping(self):
        self.assertFalse(hours(1, 2).overlaps(hours(2, 3)))

    def test_set_merges(self):
        merged = IntervalSet([hours(7, 8), hours(2, 4), hours(1, 3), hours(4, 5)])
        self.assertEqual(list(merged), [hours(1, 5), hours(7, 8)])

    def test_first_fit_skips_short_stretches(self):
        busy = IntervalSet([hours(0, 1), hours(2, 3), hours(5, 6)])
        self.assertEqual(busy.first_fit(MIDNIGHT, 2 * HOUR), hours(3, 5))


class PlannerTest(unittest.TestCase):
    def test_runs_queue_up(self):
        planner = Planner([Job("b", Cron("0 2 * * *"), HOUR), Job("a", Cron("0 2 * * *"), HOUR)])
        self.assertEqual(slots(planner), [("a", hours(2, 3)), ("b", hours(3, 4))])

    def test_priority_keeps_its_time(self):
        planner = Planner([Job("a", Cron("0 1 * * *"), 2 * HOUR), Job("b", Cron("0 2 * * *"), HOUR, 1)])
        self.assertEqual(slots(planner), [("b", hours(2, 3)), ("a", hours(3, 5))])

    def test_blocked_time_delays_a_run(self):
        planner = Planner([Job("a", Cron("0 2 * * *"), HOUR)])
        planner.block(hours(1, 6))
        self.assertEqual([run.delay for run in planner.plan(hours(0, 24))], [4 * HOUR])

    def test_planning_twice(self):
        planner = Planner([Job("a", Cron("0 2 * * *"), HOUR)])
        self.assertEqual([slots(planner), slots(planner)], [[("a", hours(2, 3))]] * 2)

    def test_names_are_unique(self):
        with self.assertRaises(CadenceError):
            Planner([Job("a", Cron("@daily"), HOUR)] * 2)
