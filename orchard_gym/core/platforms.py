"""What Windows lacks. Claw and users' own envs run there; sandboxes and the browser do not."""

import os
import signal
import sys
from collections.abc import Callable

from orchard_gym.core.errors import Fault


def refuse_windows(what: str, code: str) -> None:
    if sys.platform == "win32":
        raise Fault(f"{what} needs Linux or macOS. On Windows, install orchard-gym inside WSL 2.", code=code)


def after_fork(forget: Callable[[], None]) -> None:
    """Call `forget` in each child that is forked from this process."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=forget)


def ending_signals() -> list[signal.Signals]:
    """The signals that ask this process to end, without a hang-up that `nohup` has it ignore."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers
