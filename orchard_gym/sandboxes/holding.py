"""Free what a sandbox holds, also if `close` is never called."""

import contextlib
import os
import weakref
from collections.abc import Callable


def release_with(holder: object, held: contextlib.ExitStack) -> Callable[[], object]:
    """A function that closes `held` once. It also runs when `holder` or the interpreter ends."""
    return weakref.finalize(holder, _release, held, os.getpid())


def _release(held: contextlib.ExitStack, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child must leave its parent's sandboxes alone
        held.close()
