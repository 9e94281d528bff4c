"""The agent in a pod. It runs beside the sandbox, in a container of its own, on the standard library alone.

It is the host's half of the supervisor, and keeps the sandbox's `Session`. So a host may go away and come
back, or another take its place, and the sandbox can neither see the agent nor starve it.
"""

import functools
import json
import os
import select
import shlex
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.kubernetes import hosts, layout, tools
from orchard_gym.sandboxes.pipes import Pipes
from orchard_gym.sandboxes.protocol import Limits, SandboxSpec
from orchard_gym.sandboxes.requests import Refused, Request
from orchard_gym.sandboxes.session import Outcome, Session
from orchard_gym.sandboxes.shell import ShellSandbox

_SHARED = Path(layout.SHARED)


def _is_hung_up(descriptor: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, 0)
    return bool(poll.poll(timeout * 1000))


class _Shell(ShellSandbox):
    """The supervisor in the other container, over named pipes."""

    def __init__(self, spec: SandboxSpec) -> None:
        super().__init__(spec)
        os.umask(0)
        for name in ("in", "out", "control", "errors"):
            os.mkfifo(_SHARED / name)
        output, control, errors = (
            os.open(_SHARED / name, os.O_RDONLY | os.O_NONBLOCK) for name in ("out", "control", "errors")
        )
        # The host must be able to tell a sandbox that ended itself from one whose agent was stopped.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0 if _is_hung_up(control, 0) else layout.STOPPED))
        tools.provide(_SHARED)
        (_SHARED / "ready").touch()
        stdin = os.open(_SHARED / "in", os.O_WRONLY)  # waits until the image is pulled and started
        self.started_at = time.time()
        self._held.callback(_is_hung_up, output, 2)
        self._held.callback(os.close, stdin)
        pipes = Pipes(functools.partial(os.write, stdin), stdin, output, control)
        pipes.add_errors(errors)
        folders = shlex.join([spec.workdir, "/tmp", *spec.writable])
        setup = (
            f'export LANG="${{LANG:-C.UTF-8}}" TZ=UTC; __og_tools={_SHARED}/bin; ulimit -c 0; '
            f"PATH=$PATH:$__og_tools mkdir -p {folders}; "
            f"case ${{BASH_VERSION-}} in ?*) ulimit -f {spec.limits.disk_bytes // 1024};; "
            f"*) ulimit -f {spec.limits.disk_bytes // 512};; esac"
        )
        self._attach(pipes, setup=setup, command_setup=":")

    def fork(self) -> "_Shell":
        raise NotImplementedError("The host forks a pod.")

    def _outside_cause(self) -> None:
        """Only the cluster knows, so the host asks it."""


class _PodSession(Session):
    """Adds what a fork needs: `state` of the parent, and `adopt`, which ends the copying into the child."""

    def __init__(self, shell: _Shell, *, awaits_copy: bool) -> None:
        super().__init__(shell, shell.spec.workdir, ThreadPoolExecutor(1))
        self._shell = shell
        self._awaits_copy = awaits_copy
        self.call(lambda: None)  # starts the thread, which a fork bomb could prevent later

    def perform(self, request: Request) -> Outcome:
        if request.action == "state":
            return {
                "started_at": self._shell.started_at,
                "awaits_copy": self._awaits_copy,
            }, self._shell._state
        if request.arguments.get("copying", False) != self._awaits_copy:
            raise Refused(
                f"The fork is {'not yet' if self._awaits_copy else 'already'} complete.", status=409
            )
        if request.action == "adopt":
            self._shell._state, self._awaits_copy = request.data, False
            return {}, b""
        return super().perform(request)


def main() -> None:
    if (_SHARED / "in").exists():  # restarted, which the supervisor has not outlived
        sys.exit(layout.STOPPED)
    order = json.loads(os.environ["ORCHARD_ORDER"])
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(layout.SOCKET)
    listener.listen(64)
    limits = order["spec"]["limits"]
    limits["disk_bytes"] += order["archive_bytes"]  # each arrives as one file
    try:
        shell = _Shell(SandboxSpec(**order["spec"] | {"limits": Limits(**limits)}))
    except (Fault, ValueError) as error:
        print(error, file=sys.stderr)
        sys.exit(layout.NOT_STARTED)
    session = _PodSession(shell, awaits_copy=order["is_fork"])

    def is_wanted() -> bool:
        is_working = order["is_served"] and session.is_busy
        return bool(is_working or time.monotonic() < session.used_at + order["idle_seconds"])

    hosts.serve(listener, session, is_wanted)
    os._exit(layout.EXPIRED)
