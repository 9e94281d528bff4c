"""The bubblewrap process and the pipes to its supervisor."""

import contextlib
import os
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchard_gym.sandboxes.local import files, host
from orchard_gym.sandboxes.shell import supervisor_environment

_CHUNK = 1 << 16
_spawners: dict[int, ThreadPoolExecutor] = {}  # by process id: a forked child has no threads


class Process:
    """A `Channel` to a child process."""

    def __init__(self, command: list[str], *, cwd: Path | None) -> None:
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as child_ends:
            # Unlike a pipe, a socket cannot be opened again through /proc by the sandbox's commands.
            self._stdin, stdin = socket.socketpair()
            on_failure.enter_context(self._stdin)
            child_ends.enter_context(stdin)
            pipes = []
            for _ in range(2):
                pipes.append(os.pipe())
                on_failure.callback(os.close, pipes[-1][0])
                child_ends.callback(os.close, pipes[-1][1])
                if files.is_root():  # or opening /dev/stderr is denied
                    os.fchown(pipes[-1][1], files.UNPRIVILEGED_ID, files.UNPRIVILEGED_ID)
            (self._stdout, stdout), (self._stderr, stderr) = pipes
            # --die-with-parent follows the thread that started the child, so that thread must last.
            spawner = _spawners.setdefault(os.getpid(), ThreadPoolExecutor(1, "orchard-spawn"))
            self.child = spawner.submit(
                lambda: subprocess.Popen(
                    command,
                    stdin=stdin.fileno(),
                    stdout=stdout,
                    stderr=stderr,
                    cwd=cwd or "/",
                    env={"PATH": host.SYSTEM_PATH, **supervisor_environment()},
                    umask=0o022,
                    start_new_session=True,  # Ctrl-C at the user's terminal is not a fault
                )
            ).result()
            on_failure.pop_all()
        self._stdin.setblocking(False)
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._poll.register(self._stderr, select.POLLIN)

    def exchange(self, outgoing: bytearray, timeout: float) -> tuple[bytes, bytes]:
        if outgoing:
            # If the child is gone, what it said last is still to be read.
            with contextlib.suppress(BlockingIOError, ConnectionError):
                del outgoing[: self._stdin.send(outgoing, socket.MSG_NOSIGNAL)]
        if waits_to_send := bool(outgoing):
            self._poll.register(self._stdin, select.POLLOUT)
        try:
            ready = dict(self._poll.poll(timeout * 1000))
        finally:
            if waits_to_send:
                self._poll.unregister(self._stdin)
        output = os.read(self._stdout, _CHUNK) if self._stdout in ready else b""
        control = os.read(self._stderr, _CHUNK) if self._stderr in ready else b""
        if self._stderr in ready and not control and not output:
            raise EOFError
        return output, control

    def wait(self, timeout: float) -> int | None:
        """The exit status, or `None` if it still runs. `Popen.wait` would poll, and so be late."""
        if self.child.poll() is None:
            with contextlib.suppress(OSError, AttributeError):  # needs Linux 5.3
                handle = os.pidfd_open(self.child.pid)
                exited = select.poll()
                exited.register(handle, select.POLLIN)
                exited.poll(timeout * 1000)
                os.close(handle)
                timeout = 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.child.wait(timeout)
        return None

    def stop(self) -> None:
        """At the end of its input the supervisor exits, and the kernel then ends all other processes."""
        with contextlib.suppress(OSError):
            self._stdin.shutdown(socket.SHUT_RDWR)
        self._stdin.close()
        os.close(self._stdout)
        os.close(self._stderr)
        if self.wait(2) is None:
            self.child.kill()
            self.wait(30)
