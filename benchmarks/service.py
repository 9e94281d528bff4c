"""`orchard-gym serve` beside the local backend used directly. docs/performance.md has the method."""

import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from timing import Results, medians

from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.remote.connection import connect
from orchard_gym.sandboxes.runtimes import load_backend

sys.path.append(str(Path(__file__).parents[1]))
from tests.infra.served import KEY, Served

SANDBOXES, CLIENTS = 1000, 8
GiB = 2**30


def use_plainly(number, sandbox):
    commands = (f"echo {number} >number", "cat number", "ls", "wc -l <number")
    outputs = [sandbox.output(command) for command in commands]
    assert outputs == ["", f"{number}\n", "number\n", "1\n"], outputs


def use_as_orchard_does(number, sandbox):
    """Its test has two pipelines, and runs the second in a login shell."""
    release = "cat /etc/os-release | head -1"
    assert sandbox.output(f"echo {number}") == f"{number}\n" and "usr" in sandbox.output("ls /")
    assert sandbox.output(release) == sandbox.output(release, login_shell=True) != ""


class BareSandbox:
    """The floor: bubblewrap and a shell, with no limits, timeouts or fork."""

    def __init__(self):
        jail = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp --chdir /tmp bash"
        self.shell = subprocess.Popen(jail.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.close = self.shell.communicate
        self.output(":")

    def output(self, command):
        print(f"({command}); echo .", file=self.shell.stdin, flush=True)
        return "".join(iter(self.shell.stdout.readline, ".\n"))


class OrchardSandbox:
    """Uses only the routes that Orchard Env has."""

    def __init__(self, connection):
        self.connection = connection
        created = connection.json("POST", "/sandboxes", {"image": "host"})
        self.path = f"/sandboxes/{created['sandbox_id']}"
        assert created["status"] == "ready" or connection.json("GET", f"{self.path}/wait")["ready"]

    def output(self, command, **fields):
        job = self.connection.json("POST", f"{self.path}/exec", {"command": command, "wait": True, **fields})
        assert job["status"] == "succeeded", job
        return job["stdout"]

    def close(self):
        self.connection.json("DELETE", self.path)


class OurSandbox:
    def __init__(self, runtime):
        self.sandbox = load_backend(runtime)(SandboxSpec())
        self.close = self.sandbox.close

    def output(self, command):
        result = self.sandbox.run(command)
        assert result.exit_code == 0, result
        return result.output


def crowd(start, use, measure=lambda: None):
    """Seconds to start all, use all and close all, and what `measure` gave while all were alive."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        began = time.perf_counter()
        sandboxes = list(pool.map(lambda _: start(), range(SANDBOXES)))
        list(pool.map(use, range(SANDBOXES), sandboxes))
        seconds = time.perf_counter() - began
        measured = measure()
        began = time.perf_counter()
        list(pool.map(lambda sandbox: sandbox.close(), sandboxes))
        return seconds + time.perf_counter() - began, measured


def scale(results, service):
    free = psutil.virtual_memory().available

    def memory():
        assert len(service.ok("GET", "/sandboxes")["sandboxes"]) == SANDBOXES
        root = psutil.Process(service.process.pid)
        processes = sum(each.memory_full_info().pss for each in (root, *root.children(recursive=True)))
        return processes / GiB, (free - psutil.virtual_memory().available) / GiB

    served, (processes, machine) = crowd(lambda: OrchardSandbox(connect(service.url)), use_plainly, memory)
    orchards, _ = crowd(lambda: OrchardSandbox(connect(service.url)), use_as_orchard_does)
    direct, _ = crowd(lambda: OurSandbox("local"), use_plainly)
    bare, _ = crowd(BareSandbox, use_plainly)
    results.under(f"{SANDBOXES:,} sandboxes, Orchard's 4 commands each", orchards, 26, "s")
    results.under(what := f"{SANDBOXES:,} sandboxes, 4 plain commands each", served, 26, "s")
    results.plain(what, served, ("no service", direct))
    results.plain(what, served, ("bare bubblewrap", bare))
    results.under("memory of their processes", processes, 3, "GiB")
    results.under("memory that the machine lost", machine, 3, "GiB")


def one_command(results, service):
    sandboxes = {
        "direct": OurSandbox("local"),
        "run": OurSandbox(service.url),
        "exec": OrchardSandbox(connect(service.url)),
    }

    def trial_of(sandbox):
        def trial(clock):
            for _ in range(20):
                with clock():
                    text = sandbox.output("echo hi")
                assert text == "hi\n"

        return trial

    seconds = medians(50, **{name: trial_of(sandbox) for name, sandbox in sandboxes.items()})
    for route in ("run", "exec"):
        results.within(f"`echo hi` through /{route}", seconds[route], "no service", seconds["direct"], 2.5)
    for sandbox in sandboxes.values():
        sandbox.close()


if __name__ == "__main__":
    os.environ["ORCHARD_API_KEY"] = KEY
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1],) * 2)
    results = Results()
    with contextlib.closing(Served("local")) as service:
        one_command(results, service)
        if sys.argv[1:] != ["command"]:
            scale(results, service)
    results.print()
