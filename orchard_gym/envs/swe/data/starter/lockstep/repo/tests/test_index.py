import unittest

from lockstep import Index, LockstepError, UnknownReleaseError


class IndexTest(unittest.TestCase):
    def setUp(self):
        self.index = Index()
        for version in ("1.9.0", "1.10.0", "1.0.0"):
            self.index.add("log", version)

    def test_newest_first(self):
        versions = [str(release.version) for release in self.index.releases("log")]
        self.assertEqual(versions, ["1.10.0", "1.9.0", "1.0.0"])

    def test_listing_follows_additions(self):
        self.index.releases("log")
        self.index.add("log", "2.0.0")
        self.assertEqual(str(self.index.releases("log")[0]), "log 2.0.0")

    def test_names_are_canonical(self):
        self.index.add("HTTP_Kit", "1.0.0")
        self.assertEqual(self.index.names(), ["http-kit", "log"])
        self.assertEqual(self.index.get("http.kit", "1.0.0").name, "http-kit")

    def test_duplicate(self):
        with self.assertRaises(LockstepError):
            self.index.add("log", "1.0.0")

    def test_yanking_an_unknown_release(self):
        with self.assertRaises(UnknownReleaseError):
            self.index.yank("log", "3.0.0")
