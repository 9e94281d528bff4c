"""The worker. It answers one call at a time, from its standard input to its standard output."""

import os
import signal
import traceback
from multiprocessing.connection import Connection

import django

from . import clock


def main() -> None:
    calls, answers = Connection(os.dup(0), writable=False), Connection(os.dup(1), readable=False)
    os.dup2(2, 1)  # a stray print must not pass for an answer
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the thread that started it may have blocked some
    os.environ["DJANGO_SETTINGS_MODULE"] = "bookshop.settings"
    clock.install()
    django.setup()
    from .episodes import Episodes  # models can be imported only now

    episodes = Episodes()
    try:
        while True:
            name, arguments = calls.recv()
            try:
                answer, error = getattr(episodes, name)(*arguments), ""
            except Exception:
                answer, error = None, traceback.format_exc()
            answers.send((answer, error))
    except (EOFError, OSError):  # the parent is gone
        return


if __name__ == "__main__":
    main()
