import unittest

from lockstep import ParseError, Range, Requirement, Version


def allowed(text, *versions):
    return [version for version in versions if Range.parse(text).allows(version)]


class VersionTest(unittest.TestCase):
    def test_round_trip(self):
        self.assertEqual(str(Version.parse("1.2.3-rc.1+linux")), "1.2.3-rc.1+linux")

    def test_order(self):
        texts = ["1.2.0", "1.10.0", "2.0.0-alpha", "2.0.0-beta.1", "2.0.0-beta.2", "2.0.0"]
        self.assertEqual([str(version) for version in sorted(map(Version.parse, reversed(texts)))], texts)

    def test_build_is_ignored(self):
        self.assertEqual(Version.parse("1.0.0+a"), Version.parse("1.0.0+b"))

    def test_malformed(self):
        for text in ("", "1.2", "01.2.3", "1.2.3-", "1.2.3-rc.01"):
            with self.assertRaises(ParseError):
                Version.parse(text)


class RangeTest(unittest.TestCase):
    def test_comparisons(self):
        self.assertEqual(allowed(">=1.2, <2, !=1.5.0", "1.1.9", "1.2.0", "1.5.0", "2.0.0"), ["1.2.0"])

    def test_alternatives(self):
        self.assertEqual(allowed("1.0.0 || >2.0.0", "1.0.0", "2.0.0", "2.0.1"), ["1.0.0", "2.0.1"])

    def test_caret(self):
        self.assertEqual(allowed("^1.2.3", "1.2.2", "1.9.0", "2.0.0"), ["1.9.0"])

    def test_tilde(self):
        self.assertEqual(allowed("~1.2.3", "1.2.9", "1.3.0"), ["1.2.9"])
        self.assertEqual(allowed("~1", "1.3.0", "2.0.0"), ["1.3.0"])

    def test_prereleases_are_opt_in(self):
        self.assertEqual(allowed("*", "1.0.0-rc.1", "1.0.0"), ["1.0.0"])
        self.assertEqual(allowed(">=1.0.0-rc.1", "1.0.0-rc.2", "1.1.0-rc.1"), ["1.0.0-rc.2"])

    def test_malformed(self):
        for text in (">=", "1.0,", "1 ||", "=>1"):
            with self.assertRaises(ParseError):
                Range.parse(text)


class RequirementTest(unittest.TestCase):
    def test_name_and_range(self):
        self.assertEqual(str(Requirement.parse("http-kit>=1.2")), "http-kit >=1.2")

    def test_name_alone(self):
        self.assertEqual(str(Requirement.parse("log")), "log *")
