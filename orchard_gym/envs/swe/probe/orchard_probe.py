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
START = os.getcwd()
ORIGINALS = {}  # the ways of failing a test, before any of the repository's code has run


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


def assertion_functions(with_pytest):
    import unittest

    found = dict(item for item in vars(unittest.TestCase).items() if item[0].startswith(("assert", "fail")))
    for name in ("raises", "warns", "approx", "fail") if with_pytest else ():
        found["pytest." + name] = getattr(sys.modules["pytest"], name)
    return found


def assertions_work(cases=()):
    """Whether the usual ways of failing a test still fail."""
    now = assertion_functions("pytest.fail" in ORIGINALS)
    if any(now.get(name) is not function for name, function in ORIGINALS.items()):
        return False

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


def make_canary_case(name, base):
    check = make_canary(name, [base()])
    return type("Test" + name[5:], (base,), {name: lambda self: check()})


class PytestPlugin:
    def __init__(self, report, first_file):
        self.report = report
        self.first_file = first_file

    def pytest_collection_finish(self, session):
        import pytest

        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)
        self.add_unittest_canary(session.items)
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

    def add_unittest_canary(self, items):
        """pytest runs a TestCase by another path than a function."""
        import unittest

        import pytest

        places = [place for place, item in enumerate(items) if type(item).__name__ == "TestCaseFunction"]
        if places:
            module = items[places[-1]].getparent(pytest.Module)
            case = make_canary_case(self.report.canary, unittest.TestCase)
            setattr(module.obj, case.__name__, case)
            collector = module.ihook.pytest_pycollect_makeitem(collector=module, name=case.__name__, obj=case)
            items[places[-1] + 1 : places[-1] + 1] = collector.collect()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.outcome != "passed":
            outcome = report.outcome if report.outcome in Report.RANKS else "failed"
            if outcome == "skipped" and hasattr(report, "wasxfail"):
                outcome = "xfailed"
            # Ids start at the folder of pytest's configuration, but logs show them from where it was run.
            file, mark, rest = report.nodeid.partition("::")
            name = os.path.relpath(os.path.join(self.root, file), START) + mark + rest
            self.report.add(name, outcome, [report.nodeid] if name != report.nodeid else [])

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
        case = make_canary_case(report.canary, base)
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
    ORIGINALS.update(assertion_functions(settings["runner"] == "pytest"))
    watchers = {"pytest": watch_pytest, "sympy": watch_sympy}
    watchers.get(settings["runner"], watch_unittest)(settings)


main()
