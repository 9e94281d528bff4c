"""Ends a soak that hangs, with every thread's stack."""

import contextlib
import faulthandler
import os
import sys
import threading
import time

import psutil

LIMIT_SECONDS = 240

_begun = {}


def begin(work):
    _begun[work] = time.monotonic()


def end(work):
    return time.monotonic() - _begun.pop(work)


def beat():
    begin("the run as a whole")


def start():
    beat()
    threading.Thread(target=_watch, daemon=True).start()


def _watch():
    while True:
        work, since = min(_begun.copy().items(), key=lambda item: item[1])
        if time.monotonic() > since + LIMIT_SECONDS:
            break
        time.sleep(1)
    print(f"FAILED: {work} has hung for {LIMIT_SECONDS} s.", file=sys.stderr)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            words = " ".join(process.cmdline())
            print(process.pid, process.ppid(), process.status(), f"{words:.150}", file=sys.stderr)
    faulthandler.dump_traceback()
    os._exit(2)  # the end of the namespace ends every process in it
