"""`run`, `read` and `write` for any backend that can start a shell and talk to it (see supervisor.sh)."""

import contextlib
import errno
import functools
import os
import posixpath
import re
import secrets
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, Protocol

from orchard_gym.core.errors import Fault
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.sandboxes.holding import release_with
from orchard_gym.sandboxes.pipes import Pipes
from orchard_gym.sandboxes.protocol import (
    DEFAULT_MAX_OUTPUT,
    DEFAULT_MAX_READ,
    DEFAULT_TIMEOUT,
    CommandResult,
    MiB,
    SandboxSpec,
    SandboxWrecked,
)
from orchard_gym.sandboxes.streams import HeadAndTail, Mark, MarkedStream

_LOOP = (
    'eval "$__og_functions"; unset __og_functions; read -r __og_key; '
    'while IFS= read -r __og_in; do case $__og_in in ": $__og_key;"*) '
    '__og_then=; eval "$__og_in"; eval "$__og_then";; esac; done'
)
BASH_SUPERVISOR = ["bash", "--norc", "-c", _LOOP]
ANY_SUPERVISOR = [
    "sh",
    "-c",
    'command -v bash >/dev/null && exec bash --norc -c "$0"; exec sh -c "$0"',
    _LOOP,
]

PATIENCE = 30.0  # seconds the supervisor may take over what should be instant
_START_PATIENCE = 300.0  # a start may copy a large workspace
_MAX_STATE = MiB
_EXPORTED_NAME = re.compile(rb"(?:^|\0)(?:declare -\w+|export) ([A-Za-z_]\w*)", re.MULTILINE)
FILE_ERRORS = {
    201: (errno.EISDIR, "Is a directory"),
    202: (errno.ENOENT, "No such file or directory"),
    203: (errno.EINVAL, "Not a regular file"),
    204: (errno.EACCES, "Permission denied, or the place is read-only or full"),
    205: (errno.ENOSPC, "No space left"),
}


class Channel(Protocol):
    """The supervisor's stdin, stdout and stderr."""

    def exchange(self, outgoing: bytearray, timeout: float) -> tuple[bytes, bytes]:
        """Send and remove what fits of `outgoing`; return what came on stdout and stderr.

        Waits at most `timeout` seconds. Raises `EOFError` or `OSError` once the other end is gone.
        """


@dataclass
class _Reply:
    """What has come back for one request."""

    max_frame: int
    output: HeadAndTail | None = None  # only a command has any
    marks: dict[str, int] = field(default_factory=dict)
    frame: bytearray = field(default_factory=bytearray)


def _quote(text: str | bytes) -> bytes:
    """Any text as one shell word on one line."""
    data = text if isinstance(text, bytes) else text.encode("utf-8", "replace")
    if b"\0" in data:
        raise ValueError("A command or path cannot hold a NUL character.")
    return b"'" + data.replace(b"'", b"'\\''").replace(b"\n", b"'\"$__og_nl\"'") + b"'"


@functools.cache
def supervisor_environment() -> dict[str, str]:
    """What the supervisor must be started with. A shell reads its input byte by byte, which is slow."""
    lines = (line.strip() for line in Path(__file__).with_name("supervisor.sh").read_text().splitlines())
    return {"__og_functions": "\n".join(line for line in lines if line and not line.startswith("#"))}


class ShellSandbox(ABC):
    """The host's half of the supervisor. A backend starts the process, then calls `_attach`."""

    def __init__(self, spec: SandboxSpec) -> None:
        self.spec = spec
        self._channel: Channel | None = None
        self._owner_pid = os.getpid()
        self._key = secrets.token_hex(12).encode()
        self._output = MarkedStream(self._key)
        self._control = MarkedStream(self._key)
        self._outgoing = bytearray()
        self._late_output = b""
        self._request = 0
        self._state = b""  # the directory, a NUL, and `export -p`
        self._first_state = b""
        self._sent_state = b""
        self._failure: Exception | None = None
        self._held = contextlib.ExitStack()  # what the backend must free, also if `close` is never called
        self._release = release_with(self, self._held)

    @abstractmethod
    def _outside_cause(self) -> str | None:
        """Why the supervisor is gone or silent, if nothing inside the sandbox can be to blame."""

    def _on_command_ended(self, exit_code: int) -> None:  # noqa: B027
        """A backend may note what the sandbox has outlived."""

    def _attach(self, channel: Channel, *, setup: str, command_setup: str, state: bytes = b"") -> None:
        """Greet the supervisor. `setup` runs in it once, and `command_setup` before each command."""
        self._channel = channel
        workdir = _quote(self.spec.workdir)
        exports = b"".join(b"export %s; " % _quote("=".join(pair)) for pair in self.spec.variables.items())
        self._outgoing += self._key + b"\n"
        reply = self._send(
            b"%s; [ -d %s ] || mkdir -p %s; cd %s; __og_status=$?; unset OLDPWD; "
            b"__og_search=$PATH${__og_tools+:$__og_tools}; "
            b"%s __og_save; __og_saved=; __og_mark F $__og_status >&3"
            % (setup.encode(), workdir, workdir, workdir, exports)
        )
        said = bytearray()
        deadline = time.monotonic() + _START_PATIENCE
        try:
            while "F" not in reply.marks:
                if time.monotonic() > deadline:
                    raise TimeoutError
                output, control = channel.exchange(self._outgoing, 1.0)
                said += (output + control)[:2000]
                self._sort(reply, output, control)
        except (EOFError, OSError):
            self.close()
            message = said.decode(errors="replace").strip() or "its shell did not answer"
            raise Fault(f"The sandbox did not start: {message}", code="sandbox_unavailable") from None
        if reply.marks["F"] or "E" not in reply.marks:
            self.close()
            raise Fault(f"The sandbox has no /proc, or no {self.spec.workdir}.", code="sandbox_unavailable")
        self._first_state = bytes(reply.frame)
        self._state = state or self._first_state
        # Commands get their variables from the state alone, or `unset` would not last.
        names = b" ".join(_EXPORTED_NAME.findall(reply.frame))
        self._send(b"command unset %s; PATH=$__og_search; __og_prepare %s" % (names, _quote(command_setup)))

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        result, state = self._run(command, self._state, timeout, max_output)
        self._state = state or self._state
        return result

    @property
    def can_split_output(self) -> bool:
        return isinstance(self._channel, Pipes) and self._channel.errors is not None

    def run_afresh(
        self, command: str, *, timeout: float, max_output: int, errors: HeadAndTail | None = None
    ) -> CommandResult:
        """Run in the first directory with the first variables, and keep no change to either.

        What background jobs printed before is left out. If `can_split_output`, `errors` may take stderr.
        """
        pipes = self._check_usable()
        if errors is None or not isinstance(pipes, Pipes):
            return self._run(command, self._first_state, timeout, max_output, saves=False)[0]
        pipes.read_errors()
        pipes.on_errors = errors.add
        try:
            result, _ = self._run(command, self._first_state, timeout, max_output, saves=False, stderr=5)
            pipes.read_errors()
        finally:
            pipes.on_errors = None
        return result

    def _run(
        self, command: str, state: bytes, timeout: float, max_output: int, saves: bool = True, stderr: int = 1
    ) -> tuple[CommandResult, bytes]:
        """The result, and the state that the command left if it could say."""
        start = b"__og_saved=" if saves else b"__og_mark S; __og_saved=1"
        reply = self._send(
            b"%s __og_command=%s __og_stderr=%d __og_then=$__og_start; %s"
            % (self._state_update(state), _quote(command), stderr, start)
        )
        output = reply.output = HeadAndTail(max_output)
        if saves:
            reply.marks["S"] = 0
            output.add(self._late_output)
            self._late_output = b""
        timed_out = not self._wait_for_command(reply, timeout)
        if timed_out:
            self._line(b"__og_kill")
            deadline = time.monotonic() + PATIENCE
            while not {"D", "F"} <= reply.marks.keys():
                self._pump(reply, deadline)
        is_whole = "E" in reply.marks and len(reply.frame) <= _MAX_STATE and reply.frame.count(0) == 1
        exit_code = 124 if timed_out else reply.marks["D"]
        self._on_command_ended(exit_code)
        result = CommandResult(output=output.text(), exit_code=exit_code, timed_out=timed_out)
        return result, bytes(reply.frame) if is_whole else b""

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        request = b"__og_read %s %d" % (_quote(self._absolute(path)), max_bytes + 1)
        reply = self._send(request, max_frame=max_bytes)
        self._wait_for_file(reply, path, "F")
        if len(reply.frame) > max_bytes:
            raise OSError(errno.EFBIG, f"File is larger than {max_bytes} bytes", path)
        return bytes(reply.frame)

    def write(self, path: str, data: bytes) -> None:
        target = self._absolute(path)
        reply = self._send(
            b"__og_write %s %s %d" % (_quote(target), _quote(posixpath.dirname(target)), len(data))
        )
        self._wait_for_file(reply, path, "R")
        self._outgoing += data
        try:
            self._wait_for_file(reply, path, "F")
        except OSError:
            self._outgoing[:] = b"\n"
            raise

    def close(self) -> None:
        self._channel = None
        self._release()

    def _absolute(self, path: str) -> str:
        return posixpath.join(self.spec.workdir, path)

    def _state_update(self, state: bytes) -> bytes:
        if state == self._sent_state:
            return b""
        self._sent_state = state
        directory, _, exports = state.partition(b"\0")
        return b"__og_dir=%s __og_state=%s;" % (
            _quote(directory.removesuffix(b"\n")),
            _quote(
                b'cd "$__og_dir"; __og_dir=$PWD; unset OLDPWD; export OLDPWD\n' + exports + b"\nPWD=$__og_dir"
            ),
        )

    def _line(self, code: bytes) -> None:
        # The padding keeps a torn multi-byte character from swallowing the line's end.
        self._outgoing += b": %s; __og_request=%d; %s    \n" % (self._key, self._request, code)

    def _send(self, code: bytes, *, max_frame: int = _MAX_STATE) -> _Reply:
        self._check_usable()
        self._request += 1
        self._line(code)
        return _Reply(max_frame)

    def _check_usable(self) -> Channel:
        if self._failure is not None:
            raise self._failure
        if self._channel is None or os.getpid() != self._owner_pid:
            raise Fault("The sandbox is closed, or belongs to another process.", code="sandbox_lost")
        return self._channel

    def _wait_for_command(self, reply: _Reply, timeout: float) -> bool:
        start = polling_since = time.monotonic()
        next_poll, is_exiting = start + 0.02, False
        while not {"D", "F"} <= reply.marks.keys():
            check_not_stopped()
            now = time.monotonic()
            if now >= start + timeout and "D" not in reply.marks:
                return False
            if "X" in reply.marks and not is_exiting:
                polling_since, next_poll, is_exiting = now - 0.002, now, True
            if now >= next_poll:
                self._line(b"__og_poll")
                next_poll = now + min((now - polling_since) / 2, 0.5)
            self._pump(reply, start + timeout + PATIENCE, wake_at=min(next_poll, start + timeout))
        return True

    def _wait_for_file(self, reply: _Reply, path: str, letter: str) -> None:
        progress, deadline = None, 0.0
        while letter not in reply.marks and "F" not in reply.marks:
            if progress != (progress := (len(self._outgoing), len(reply.frame))):
                deadline = time.monotonic() + PATIENCE
            self._pump(reply, deadline)
        if status := reply.marks.get("F"):
            raise OSError(*FILE_ERRORS.get(status, (errno.EIO, "Input/output error")), path)

    def _pump(self, reply: _Reply, deadline: float, *, wake_at: float | None = None) -> None:
        channel = self._check_usable()
        now = time.monotonic()
        try:
            output, control = channel.exchange(self._outgoing, max((wake_at or deadline) - now, 0.001))
        except (EOFError, OSError):
            self._fail("was killed")
        known = len(reply.marks)
        self._sort(reply, output, control)
        if now > deadline and len(reply.marks) == known:
            self._fail("stopped answering")

    def _sort(self, reply: _Reply, output: bytes, control: bytes) -> None:
        marks = reply.marks
        for piece in self._output.feed(output) if output else ():
            if isinstance(piece, Mark):
                if piece.request == self._request:
                    marks.setdefault(piece.letter, piece.status)
            elif "D" in marks or "S" not in marks or reply.output is None:
                # From a background job: it belongs with the next command's output.
                self._late_output = (self._late_output + piece)[-DEFAULT_MAX_OUTPUT:]
            else:
                reply.output.add(piece)
        for piece in self._control.feed(control) if control else ():
            if isinstance(piece, Mark):
                if piece.request == self._request:
                    marks.setdefault(piece.letter, piece.status)
            elif "B" in marks and "E" not in marks and len(reply.frame) <= reply.max_frame:
                reply.frame += piece

    def _fail(self, what: str) -> NoReturn:
        cause = self._outside_cause() if self._channel else "it was closed"
        self.close()
        if cause:
            self._failure = Fault(f"The sandbox was lost: {cause}.", code="sandbox_lost")
        else:
            self._failure = SandboxWrecked(f"The sandbox's shell {what} because of what ran in it.")
        raise self._failure from None
