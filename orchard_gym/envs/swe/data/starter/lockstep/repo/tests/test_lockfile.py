import unittest

from lockstep import Index, Lock, ParseError, Version


def lock_of(*lines):
    return Lock.loads("\n".join(["lockstep-lock 1", *lines]))


class FormatTest(unittest.TestCase):
    def test_output_is_sorted_and_drops_comments(self):
        lock = lock_of("web 1.0.0  # pinned", "", "log 1.4.0")
        self.assertEqual(lock.dumps(), "lockstep-lock 1\nlog 1.4.0\nweb 1.0.0\n")

    def test_missing_header(self):
        with self.assertRaises(ParseError):
            Lock.loads("log 1.4.0\n")

    def test_repeated_package(self):
        with self.assertRaisesRegex(ParseError, "line 3"):
            lock_of("log 1.0.0", "log 1.4.0")

    def test_changes(self):
        changes = lock_of("a 1.0.0", "b 1.0.0").changes(lock_of("b 1.0.0", "c 2.0.0"))
        self.assertEqual(changes, {"a": (Version(1), None), "c": (None, Version(2))})


class ProblemsTest(unittest.TestCase):
    def setUp(self):
        self.index = Index()
        self.index.add("web", "1.0.0", ["log ^1"])
        self.index.add("log", "1.4.0")

    def test_sound_lock(self):
        self.assertEqual(lock_of("web 1.0.0", "log 1.4.0").problems(self.index, ["web"]), [])

    def test_missing_dependency(self):
        problems = lock_of("web 1.0.0").problems(self.index, ["web"])
        self.assertEqual(problems, ["web 1.0.0 requires log ^1, which is not locked"])

    def test_unknown_and_unsuitable_version(self):
        self.assertEqual(
            lock_of("log 3.0.0").problems(self.index, ["log ^1"]),
            ["log 3.0.0 is not in the index", "the project requires log ^1, but 3.0.0 is locked"],
        )
