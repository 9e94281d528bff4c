"""A peer whose pins conflict with ours runs in a second process, and answers one trial at a time."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

_MARK = "answer "


def serve(trials):
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(_MARK + json.dumps(trials[name](*arguments)), flush=True)


@contextlib.contextmanager
def started(python, script, *arguments):
    """Gives a function that takes a trial's name and arguments."""
    command = [python, Path(__file__).with_name(script), *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:

        def ask(*trial):
            print(json.dumps(trial), file=process.stdin, flush=True)
            return json.loads(
                next(line for line in process.stdout if line.startswith(_MARK)).removeprefix(_MARK)
            )

        try:
            yield ask
        finally:
            process.stdin.close()
            process.wait()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # miniwob's `close` leaves its browsers running
