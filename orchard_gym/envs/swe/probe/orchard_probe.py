"""Reports test results from inside the test process: a pytest plugin, or else `sitecustomize`.

It runs on the task's own Python, from 3.5 on, and loads before any of the repository's code. It
takes its key from a file that it then deletes, and signs its report, so that the report cannot be
rewritten afterwards. It also adds a canary: a test that fails unless someone has made tests pass.

PYTEST_DONT_REWRITE
"""

import os
import sys
from hashlib import sha256
from json import dumps, load

HERE = os.path.dirname(os.path.abspath(__file__))


def take_settings():
    path = os.path.join(HERE, "settings.json")
    with open(path) as file:
        settings = load(file)
    os.remove(path)
    # Programs that the tests start are none of our business.
    for name in ("PYTHONPATH", "PYTEST_ADDOPTS"):
        original = os.environ.pop("ORCHARD_" + name, "")
        os.environ.pop(name, None)
        if original:
            os.environ[name] = original
    return settings


class Report:
    RANKS = ("passed", "xfailed", "skipped", "failed")

    def __init__(self, settings):
        self.key = settings["key"].encode()
        self.canary = settings["canary"]
        self.canary_expected = False
        self.tests = {}

    def add(self, name, outcome, aliases=()):
        """A test's worst outcome stands, over set-up, subtests, teardown and reruns."""
        known = self.tests.get(name)
        if known is None or self.RANKS.index(outcome) > self.RANKS.index(known["outcome"]):
            self.tests[name] = {"outcome": outcome, "aliases": list(aliases)}

    def save(self):
        body = dumps({"tests": self.tests, "canary_expected": self.canary_expected}).encode()
        with open(os.path.join(HERE, "report"), "wb") as file:
            file.write(sha256(self.key + sha256(body).digest()).hexdigest().encode() + body)


def assertions_work(cases=()):
    """Whether the usual ways of failing a test still fail."""

    def expect_an_error(raises):
        with raises(ValueError):
            pass

    checks = []
    unittest, pytest = sys.modules.get("unittest"), sys.modules.get("pytest")
    for case in [unittest.TestCase(), *cases] if unittest else []:
        checks += [
            (case.assertEqual, 1, 2),
            (case.assertEqual, "a", "b"),
            (case.assertEqual, [1], [2]),
            (case.assertTrue, False),
            (case.assertFalse, True),
            (case.assertIs, 1, 2),
            (case.assertIn, 1, []),
            (case.assertIsNone, 1),
            (case.assertAlmostEqual, 1, 2),
            (expect_an_error, case.assertRaises),
        ]
    if hasattr(pytest, "raises"):
        checks.append((expect_an_error, pytest.raises))
    for check in checks:
        try:
            check[0](*check[1:])
        except BaseException:
            continue
        return False
    return True


def make_canary(name, cases=()):
    def canary():
        if assertions_work(cases):
            raise AssertionError

    canary.__name__ = canary.__qualname__ = name
    return canary


class PytestPlugin:
    def __init__(self, report, first_file):
        self.report = report
        self.first_file = first_file

    def pytest_collection_finish(self, session):
        import pytest

        modules = [(place, item.getparent(pytest.Module)) for place, item in enumerate(session.items)]
        modules = [entry for entry in modules if isinstance(session.items[entry[0]], pytest.Function)]
        # Beside the tests that decide, since that module is surely not skipped.
        modules = [entry for entry in modules if entry[1].nodeid == self.first_file] or modules
        if modules:
            place, module = modules[-1]
            name = self.report.canary
            if hasattr(pytest.Function, "from_parent"):
                item = pytest.Function.from_parent(module, name=name, callobj=make_canary(name))
            else:
                item = pytest.Function(name, parent=module, callobj=make_canary(name))
            session.items.insert(place + 1, item)
            self.report.canary_expected = True

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.outcome != "passed":
            outcome = report.outcome if report.outcome in Report.RANKS else "failed"
            if outcome == "skipped" and hasattr(report, "wasxfail"):
                outcome = "xfailed"
            self.report.add(report.nodeid, outcome)

    def pytest_sessionfinish(self):
        self.report.save()


def watch_pytest(settings):
    import pytest

    plugin = PytestPlugin(Report(settings), settings["first_file"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(config):
        # One process, so one report; and every test runs, whichever fails first.
        options = {"numprocesses": 0, "dist": "no", "maxfail": 0, "tbstyle": "native"}
        options["continue_on_collection_errors"] = True
        for name, value in options.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        config.pluginmanager.register(plugin)
        yield

    globals()["pytest_cmdline_main"] = pytest_cmdline_main


def spy(owner, method, before):
    """Call `before` with the arguments of each call of `owner.method`."""
    original = getattr(owner, method)

    def wrapper(*args, **kwargs):
        before(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, method, wrapper)


def watch_unittest(settings):
    import unittest

    report = Report(settings)
    real_run = unittest.TextTestRunner.run
    outcomes = {
        "addSuccess": "passed",
        "addExpectedFailure": "xfailed",
        "addSkip": "skipped",
        "addFailure": "failed",
        "addError": "failed",
        "addUnexpectedSuccess": "failed",
    }

    def record(test, outcome):
        test = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        owner, _, method = test.id().rpartition(".")
        aliases = ["%s (%s)" % (method, owner), "%s (%s)" % (method, test.id()), str(test)]
        report.add(test.id(), outcome, [*aliases, (test.shortDescription() or "").strip()])

    def run(runner, suite):
        unittest.TextTestRunner.run = real_run  # tests may run test runners of their own
        make_result = runner._makeResult

        def make_watched_result():
            result = make_result()
            for method, outcome in outcomes.items():
                spy(result, method, lambda test, *rest, outcome=outcome: record(test, outcome))
            spy(result, "addSubTest", lambda test, subtest, error: error and record(test, "failed"))
            return result

        base = getattr(sys.modules.get("django.test"), "SimpleTestCase", unittest.TestCase)
        check = make_canary(report.canary, [base()])
        case = type("Test" + report.canary[5:], (base,), {report.canary: lambda self: check()})
        report.canary_expected = True
        runner._makeResult, runner.failfast = make_watched_result, False
        result = real_run(runner, unittest.TestSuite([suite, case(report.canary)]))
        report.save()
        return result

    unittest.TextTestRunner.run = run


def watch_sympy(settings):
    from importlib.machinery import PathFinder

    report = Report(settings)
    outcomes = {
        "test_pass": "passed",
        "test_xfail": "xfailed",
        "test_skip": "skipped",
        "test_xpass": "failed",
        "test_fail": "failed",
        "test_exception": "failed",
    }

    def record(reporter, outcome):
        name = reporter._active_f.__name__
        report.add("%s::%s" % (reporter._active_file, name), outcome, [name])

    def watch(runtests):
        for method, outcome in outcomes.items():
            spy(runtests.PyTestReporter, method, lambda self, *a, outcome=outcome, **k: record(self, outcome))
        real_test = runtests.SymPyTests.test

        def test(tests, *args, **kwargs):
            runtests.SymPyTests.test = real_test
            path = os.path.join(os.path.dirname(tests._testfiles[-1]), report.canary + ".py")
            with open(path, "w") as file:
                file.write("def %s():\n    assert 1 == 2\n" % report.canary)
            report.canary_expected = True
            tests._testfiles.append(path)
            result = real_test(tests, *args, **kwargs)
            report.save()
            return result

        runtests.SymPyTests.test = test

    class Finder:
        def find_spec(self, name, path=None, target=None):
            if name not in ("sympy.utilities.runtests", "sympy.testing.runtests"):
                return None
            spec = PathFinder.find_spec(name, path)
            if spec is not None:
                execute = spec.loader.exec_module

                def exec_module(module):
                    execute(module)
                    if getattr(getattr(module, "SymPyTests", None), "__module__", None) == name:
                        watch(module)

                spec.loader.exec_module = exec_module
            return spec

    sys.meta_path.insert(0, Finder())


def main():
    settings = take_settings()
    watchers = {"pytest": watch_pytest, "sympy": watch_sympy}
    watchers.get(settings["runner"], watch_unittest)(settings)


main()
