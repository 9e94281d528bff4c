"""Runs in a sandbox, on the task's own Python: one pytest run for each of several changes to the files.

pytest is imported once and each run is a fork, since importing it takes longer than most small suites.
"""

import base64
import contextlib
import functools
import gc
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
import traceback

import pytest

ROOT = os.getcwd() + os.sep


def relative(path):
    path = os.path.abspath(path)
    return path[len(ROOT) :] if path.startswith(ROOT) else None


class Watcher:
    def __init__(self, run, out):
        self.run, self.out = run, out
        self.tests, self.broken, self.lines = {}, {}, {}
        self.failures = 0

    def pytest_configure(self, config):
        self.top = str(getattr(config, "rootpath", None) or config.rootdir)

    def name(self, node):
        """Ids start at the folder of pytest's configuration, and the grader's at the repository's."""
        file, mark, rest = node.nodeid.partition("::")
        return os.path.relpath(os.path.join(self.top, file), ROOT) + mark + rest

    def pytest_collectreport(self, report):
        if report.failed:
            self.broken[report.nodeid] = str(report.longrepr).strip().split("\n")[-1][:300]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.run["only"] is not None:
            only = set(self.run["only"])
            items[:] = [item for item in items if self.name(item) in only]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        """Each repeat is a fork from after collection, and runs what failed at first."""
        items = list(session.items)
        first = self.in_a_fork(items) if self.run["repeats"] else self.play(items)
        failed = [
            item for item in items if first["tests"].get(self.name(item), {}).get("outcome") == "failed"
        ]
        if 0 < len(failed) <= self.run["most_failures"]:
            first["again"] = [self.in_a_fork(failed) for _ in range(self.run["repeats"])]
        self.leave(first)

    def play(self, items):
        for item, after in itertools.zip_longest(items, items[1:]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
            if self.failures > self.run["most_failures"]:
                break
        sys.settrace(None)
        lines = {relative(name): sorted(filter(None, found)) for name, found in self.lines.items() if found}
        return {"tests": self.tests, "broken": self.broken, "lines": lines}

    def in_a_fork(self, items):
        return outcome_of(lambda: self.leave(self.play(items)), self.out, self.run["wall_seconds"])

    def leave(self, result):
        """At once: pytest's own ending takes as long as a small suite."""
        with open(self.out, "w") as file:
            json.dump(result, file)
        os._exit(0)

    def pytest_runtest_setup(self, item):
        self.allow(self.run["cpu_seconds"])

    def pytest_runtest_makereport(self, item, call):
        test = self.tests.setdefault(self.name(item), {"outcome": "passed", "seconds": 0})
        code = getattr(getattr(item, "function", None), "__code__", None)
        if code is not None:
            test["place"] = [relative(code.co_filename), code.co_firstlineno]
        if call.excinfo is None or call.excinfo.typename in ("Skipped", "SkipTest", "XFailed"):
            return None
        if "error" not in test:
            try:
                message = str(call.excinfo.value)
            except Exception:
                message = ""
            frames, trace = [], call.excinfo.tb
            while trace is not None:
                frames.append([relative(trace.tb_frame.f_code.co_filename), trace.tb_frame.f_code.co_name])
                trace = trace.tb_next
            test.update(error=call.excinfo.typename, message=message[:400], frames=frames[-8:])
        # pytest's own report would format the traceback, which takes longer than the test.
        report = sys.modules["_pytest.reports"].TestReport
        return report(item.nodeid, item.location, {}, "failed", "failed", call.when)

    def pytest_runtest_logreport(self, report):
        test = self.tests.setdefault(self.name(report), {"outcome": "passed", "seconds": 0})
        test["seconds"] += report.duration
        if test["outcome"] != "failed" and (not report.passed or hasattr(report, "wasxfail")):
            test["outcome"] = "failed" if report.failed else "skipped"
            self.failures += report.failed

    def allow(self, seconds):
        """In processor time, so that a busy machine makes nothing look like a hang."""
        signal.setitimer(signal.ITIMER_PROF, seconds)

    def trace(self, frame, event, argument):
        name = frame.f_code.co_filename
        if name not in self.lines:
            self.lines[name] = set() if name.startswith(ROOT) else None
        lines = self.lines[name]

        def note(frame, event, argument):
            lines.add(frame.f_lineno)
            return note

        return None if lines is None else note


def outcome_of(work, out, seconds, own_group=False):
    child = os.fork()
    if not child:
        try:
            if own_group:
                os.setpgid(0, 0)
            signal.alarm(seconds)
            work()
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    if own_group:
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)
    try:
        with open(out) as file:
            return json.load(file)
    except (OSError, ValueError):
        return {"tests": {}, "hung": status in (signal.SIGPROF, signal.SIGALRM)}
    finally:
        with contextlib.suppress(OSError):
            os.remove(out)


def run_tests(run, out):
    log = os.open(out + ".log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    watcher = Watcher(run, out)
    watcher.allow(run["cpu_seconds"] + 20)
    if run["covers"]:
        sys.settrace(watcher.trace)
    pytest.main(run["arguments"], plugins=[watcher])


def preload():
    """All that a run would import before it reaches the repository."""
    for name in sys.modules["_pytest.config"].default_plugins:
        importlib.import_module("_pytest." + name)
    for name in ("asyncio", "doctest", "pdb", "unittest.mock"):
        if not (os.path.exists(name.partition(".")[0]) or os.path.exists(name + ".py")):
            importlib.import_module(name)
    gc.freeze()


def main(job, out):
    with open(job) as file:
        runs = json.load(file)
    preload()
    sys.path[0] = ROOT.rstrip(os.sep)  # as under `python -m pytest`
    results = []
    for number, run in enumerate(runs):
        for path, content in run["files"].items():
            with open(path, "wb") as file:
                file.write(base64.b64decode(content))
            # Compiled files go by size and whole seconds, and a bug often changes neither.
            os.utime(path, (0, 10**9 + number + 1000 * (int(time.time() * 100) % 100000)))
        work, seconds = (
            functools.partial(run_tests, run, out + ".one"),
            run["wall_seconds"] * (1 + run["repeats"]),
        )
        results.append(outcome_of(work, out + ".one", seconds, own_group=True))
        if not results[-1].get("tests"):
            with open(out + ".one.log", "rb") as file:
                results[-1]["output"] = file.read()[-1500:].decode("utf-8", "replace")
        if run["files"]:
            subprocess.check_call("git checkout -q . && git clean -fdq", shell=True)
    with open(out, "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
