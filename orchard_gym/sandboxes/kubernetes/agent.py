"""The agent in a pod. It runs beside the sandbox, in a container of its own, on the standard library alone.

It is the host's half of the supervisor, and keeps the sandbox's `Session`. So a host may go away and come
back, or another take its place, and the sandbox can neither see the agent nor starve it.
"""

import contextlib
import functools
import json
import os
import queue
import select
import shlex
import signal
import socket
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.kubernetes import frames, layout, tools
from orchard_gym.sandboxes.pipes import Pipes
from orchard_gym.sandboxes.protocol import Limits, SandboxSpec
from orchard_gym.sandboxes.requests import Record, Refused, Request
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


def _converse(session: Session, relay: socket.socket) -> None:
    """Serve one host. The relay is what its `exec` started: it hands over its stdin and stdout."""
    stdin, stdout = socket.recv_fds(relay, 1, 2)[1]
    answers: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

    def send() -> None:
        with contextlib.suppress(OSError), relay, open(stdout, "wb") as stream:
            while answer := answers.get():
                stream.write(frames.pack(answer))
                stream.flush()
                del answer

    def answer(number: int, done: "Future[Record]") -> None:
        answers.put({"number": number, **vars(done.result())})

    threading.Thread(target=send, daemon=True).start()
    unpacker = frames.Unpacker()
    try:
        while chunk := os.read(stdin, 1 << 16):
            for fields in unpacker.feed(chunk):
                number, request = fields.pop("number"), Request(**fields)
                if request.action in ("ping", "touch"):
                    if request.action == "touch":
                        session.used_at = time.monotonic()
                    answers.put({"number": number})
                else:
                    future = session.close() if request.action == "end" else session.submit(request)
                    future.add_done_callback(functools.partial(answer, number))
    finally:
        os.close(stdin)
        answers.put(None)


def main() -> None:
    if (_SHARED / "in").exists():  # restarted, which the supervisor has not outlived
        sys.exit(layout.STOPPED)
    order = json.loads(os.environ["ORCHARD_ORDER"])
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(layout.SOCKET)
    listener.listen(64)
    listener.settimeout(min(order["idle_seconds"] / 4, 5))
    limits = order["spec"]["limits"]
    limits["disk_bytes"] += order["archive_bytes"]  # each arrives as one file
    try:
        shell = _Shell(SandboxSpec(**order["spec"] | {"limits": Limits(**limits)}))
    except (Fault, ValueError) as error:
        print(error, file=sys.stderr)
        sys.exit(layout.NOT_STARTED)
    session = _PodSession(shell, awaits_copy=order["is_fork"])
    while time.monotonic() < session.used_at + order["idle_seconds"] or (
        order["is_served"] and session.is_busy
    ):
        with contextlib.suppress(TimeoutError, RuntimeError):  # the second: no thread can start
            threading.Thread(target=_converse, args=(session, listener.accept()[0]), daemon=True).start()
    os._exit(layout.EXPIRED)
