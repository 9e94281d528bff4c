"""The bubblewrap process and the pipes to its supervisor."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchard_gym.sandboxes.local import files, host
from orchard_gym.sandboxes.pipes import Pipes
from orchard_gym.sandboxes.shell import supervisor_environment

_spawners: dict[int, ThreadPoolExecutor] = {}  # by process id: a forked child has no threads


class Process(Pipes):
    """A `Channel` to a child process. With `splits_output`, `$__og_errors` is the third stream's number."""

    def __init__(self, command: list[str], *, cwd: Path | None, splits_output: bool) -> None:
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as child_ends:
            # Unlike a pipe, a socket cannot be opened again through /proc by the sandbox's commands.
            self._connection, stdin = socket.socketpair()
            on_failure.enter_context(self._connection)
            child_ends.enter_context(stdin)
            pipes = []
            for _ in range(3 if splits_output else 2):
                pipes.append(os.pipe())
                on_failure.callback(os.close, pipes[-1][0])
                child_ends.callback(os.close, pipes[-1][1])
                if files.is_root():  # or opening /dev/stderr is denied
                    os.fchown(pipes[-1][1], files.UNPRIVILEGED_ID, files.UNPRIVILEGED_ID)
            stdout, stderr, *extra = (write_end for _, write_end in pipes)
            variables = {"PATH": host.SYSTEM_PATH, **supervisor_environment()}
            if extra:
                extra = [fcntl.fcntl(extra[0], fcntl.F_DUPFD_CLOEXEC, 20)]  # clear of the shells' own
                child_ends.callback(os.close, extra[0])
                variables["__og_errors"] = str(extra[0])
            # --die-with-parent follows the thread that started the child, so that thread must last.
            spawner = _spawners.setdefault(os.getpid(), ThreadPoolExecutor(1, "orchard-spawn"))
            self.child = spawner.submit(
                lambda: subprocess.Popen(
                    command,
                    stdin=stdin.fileno(),
                    stdout=stdout,
                    stderr=stderr,
                    cwd=cwd or "/",
                    env=variables,
                    pass_fds=extra,
                    umask=0o022,
                    start_new_session=True,  # Ctrl-C at the user's terminal is not a fault
                )
            ).result()
            on_failure.pop_all()
        self._read_ends = [read_end for read_end, _ in pipes]
        connection = self._connection

        def send(data: bytearray) -> int:
            return connection.send(data, socket.MSG_NOSIGNAL)

        super().__init__(send, connection.fileno(), *self._read_ends[:2])
        if splits_output:
            self.add_errors(self._read_ends[2])

    def exchange(self, outgoing: bytearray, timeout: float) -> tuple[bytes, bytes]:
        came = super().exchange(outgoing, timeout)
        if not any(came) and self._has_just_ended():
            # Killed as it starts, bubblewrap leaves a child that waits for it for ever, holding the pipes.
            self._kill_group()
        return came

    def _has_just_ended(self) -> bool:
        """Without reaping it, after which its number could be another's."""
        with contextlib.suppress(ChildProcessError):
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            return self.child.returncode is None and os.waitid(os.P_PID, self.child.pid, flags) is not None
        return False

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)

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
            self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()
        for read_end in self._read_ends:
            os.close(read_end)
        if self.wait(2) is None:
            self._kill_group()
            self.wait(30)
