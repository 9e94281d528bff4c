import unittest

from lockstep import Index, ResolutionError, resolve


class ResolverTest(unittest.TestCase):
    def setUp(self):
        self.index = Index()
        for version in ("1.0.0", "1.4.0", "2.0.0"):
            self.index.add("log", version)
        self.index.add("web", "1.0.0", ["log ^1"])

    def test_newest_allowed_version(self):
        self.assertEqual(resolve(self.index, ["web"]).pins(), {"log": "1.4.0", "web": "1.0.0"})

    def test_requirements_are_combined(self):
        self.assertEqual(resolve(self.index, ["web", "log <1.4"]).pins()["log"], "1.0.0")

    def test_cycle(self):
        self.index.add("hen", "1.0.0", ["egg"])
        self.index.add("egg", "1.0.0", ["hen"])
        self.assertEqual(resolve(self.index, ["egg"]).pins(), {"egg": "1.0.0", "hen": "1.0.0"})

    def test_falls_back_to_an_older_version(self):
        self.index.add("web", "2.0.0", ["unpublished"])
        self.assertEqual(resolve(self.index, ["web"]).pins(), {"log": "1.4.0", "web": "1.0.0"})

    def test_failure_names_the_requirements(self):
        with self.assertRaises(ResolutionError) as caught:
            resolve(self.index, ["web", "log ^2"])
        self.assertEqual(caught.exception.package, "log")
        self.assertIn("web 1.0.0 requires log ^1", caught.exception.reasons)

    def test_yanked_release_is_passed_over(self):
        self.index.yank("log", "2.0.0")
        self.assertEqual(resolve(self.index, ["log"]).pins(), {"log": "1.4.0"})

    def test_lock_is_kept_until_upgraded(self):
        lock = resolve(self.index, ["log 1.0.0"])
        self.assertEqual(resolve(self.index, ["log"], lock=lock).pins(), {"log": "1.0.0"})
        self.assertEqual(resolve(self.index, ["log"], lock=lock, upgrade=["log"]).pins(), {"log": "2.0.0"})

    def test_lock_gives_way_to_requirements(self):
        lock = resolve(self.index, ["web"])
        self.assertEqual(resolve(self.index, ["log >=2"], lock=lock).pins(), {"log": "2.0.0"})
