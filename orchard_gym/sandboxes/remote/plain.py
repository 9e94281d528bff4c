"""`PlainSandbox`: a sandbox of an Orchard Env, which has no lasting shell, fork or idempotency keys.

The shell's state stays here and goes along with each command. plain.sh is the sandbox's half.
"""

import base64
import contextlib
import errno
import functools
import os
import posixpath
import re
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.core.notices import cut_notice
from orchard_gym.sandboxes import parts
from orchard_gym.sandboxes.copying import copy_files
from orchard_gym.sandboxes.execution import Execution, temporary_path
from orchard_gym.sandboxes.holding import release_with
from orchard_gym.sandboxes.protocol import (
    DEFAULT_MAX_OUTPUT,
    DEFAULT_MAX_READ,
    DEFAULT_TIMEOUT,
    CommandResult,
    MiB,
    SandboxSpec,
    SandboxWrecked,
    archive_identity,
    unpack_archives,
)
from orchard_gym.sandboxes.remote.connection import Connection
from orchard_gym.sandboxes.remote.plain_pod import PlainPod
from orchard_gym.sandboxes.remote.sandbox import TOO_LONG, sendable
from orchard_gym.sandboxes.requests import MAX_COMMAND, MAX_PATH, MAX_SECONDS, Refused
from orchard_gym.sandboxes.shell import FILE_ERRORS

# All else travels in variables, so that `pkill -f` and `ps` do not find a command in its wrapper.
_COMMAND = """exec bash --norc -c 'eval "$__og_script"'"""
_MAX_VARIABLE = 100_000  # Linux allows one 128 KiB
_MAX_INLINE = 64_000  # a larger file takes the file routes, since the service keeps each job's output
_MAX_OUTPUT = 4 * MiB
_MAX_STATE = MiB
_MOUNTS = (
    "/opt/sandbox-agent",
    "/opt/sandbox-tools",
    "/run/secrets/kubernetes.io",
    "/var/run/secrets/kubernetes.io",
)


@functools.cache
def _script() -> str:
    lines = (line.strip() for line in Path(__file__).with_name("plain.sh").read_text().splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("#"))


class _Answer(dict[str, str]):
    """The fields that plain.sh printed, with programs that a command may have replaced."""

    def number(self, name: str) -> int:
        if not re.fullmatch(r"\d{1,18}", text := self.get(name, "").strip(), re.ASCII):
            raise SandboxWrecked("The sandbox's basic programs do not work because of what ran in it.")
        return int(text)

    def data(self, name: str) -> bytes:
        try:
            return base64.b64decode(self.get(name, ""))
        except ValueError:
            raise SandboxWrecked("The sandbox's base64 does not work because of what ran in it.") from None


class PlainSandbox:
    def __init__(
        self, connection: Connection, spec: SandboxSpec, *, _parent: "PlainSandbox | None" = None
    ) -> None:
        self.spec = spec
        self._connection = connection
        self._pod = PlainPod(connection)
        self.sandbox_id = self._pod.sandbox_id
        self._owner_pid: int | None = os.getpid()
        self._failure: Exception | None = None
        self._folder = temporary_path()
        self._token = secrets.token_hex(12)
        self._number = 0  # of the next request
        self._is_limited = False
        self._held = contextlib.ExitStack()
        self._release = release_with(self, self._held)
        try:
            self._start(is_fork=_parent is not None)
            if _parent:
                self._copy(_parent)
        except BaseException:
            self.close()
            raise
        self._is_limited = True

    def _start(self, *, is_fork: bool) -> None:
        spec = self.spec
        for archive in spec.archives.values():
            archive_identity(archive)
        try:
            self._pod.start(spec, self._held)
            folders = shlex.join((spec.workdir, *spec.writable))
            answer = self._ask("start", workdir=spec.workdir, folders=folders)
            if "missing" in answer:
                raise Fault(f"The image {spec.image} lacks the program `{answer['missing']}`.")
            if answer.number("status"):
                raise Fault(f"One of these folders cannot be made: {folders}")
            self._started_at = answer.number("now")
            self._state = self._first_state = answer.data("state")
            unpack_archives(self, {} if is_fork else spec.archives)
        except (Fault, SandboxWrecked, OSError) as error:  # no agent has acted yet
            code = getattr(error, "code", None)
            if code not in (None, "infrastructure", "sandbox_lost"):
                raise
            reason = str(error).replace(" because of what ran in it", "")
            raise Fault(f"The sandbox did not start: {reason}", code="sandbox_unavailable") from None
        exports = (f"export {shlex.quote('='.join(pair))}\n" for pair in spec.variables.items())
        self._state += sendable("".join(exports)).encode()

    def _copy(self, parent: "PlainSandbox") -> None:
        parent._is_limited = False  # a listing or an archive may be larger than any one file
        try:
            copy_files(parent, self, since=parent._started_at, skip=_MOUNTS)
        except SandboxWrecked as error:
            if parent._failure:
                raise
            raise ForkError(f"The sandbox's files cannot be copied: {error}") from None
        finally:
            parent._is_limited = True
        self._state = parent._state

    def run(
        self, command: str, *, timeout: float = DEFAULT_TIMEOUT, max_output: int = DEFAULT_MAX_OUTPUT
    ) -> CommandResult:
        if len(command) > MAX_COMMAND:
            return TOO_LONG
        result, state = self._run(sendable(command), self._state, timeout, max_output)
        if 0 < len(state) <= _MAX_STATE:
            self._state = state
        return result

    def execute(self, script: str, *, timeout: float) -> Execution:
        """For a fork: from the first state, and with all output as stderr."""
        result, _ = self._run(script, self._first_state, timeout, DEFAULT_MAX_OUTPUT)
        return Execution("", result.output, result.exit_code, result.timed_out)

    def _run(self, command: str, state: bytes, timeout: float, limit: int) -> tuple[CommandResult, bytes]:
        timeout, limit = min(max(timeout, 0.001), MAX_SECONDS / 2), min(limit, _MAX_OUTPUT)
        tail_size = limit // 2
        head_size = limit - tail_size
        with self._usable():
            try:
                answer = self._ask(
                    "run",
                    timeout,
                    command=command,
                    state=base64.b64encode(state).decode(),
                    workdir=self.spec.workdir,
                    timeout=f"{timeout:.3f}",
                    head=str(max(head_size, 1)),
                    tail=str(tail_size + len(self._token)),
                )
            except OSError as error:
                said = f"This long command cannot be stored in /tmp: {error.strerror}\n"
                return CommandResult(output=said, exit_code=126), b""
            if "status" not in answer or "rest" not in answer:  # it killed what watches it
                return CommandResult(output="", exit_code=137), b""
            tail = answer.data("tail")
            output = (answer.data("head") + tail).replace(self._token.encode(), b"")
            if (cut := len(output) + answer.number("rest") - len(tail) - limit) > 0:
                notice = cut_notice(cut, "bytes").encode()
                output = output[:head_size] + notice + output[len(output) - tail_size :]
            result = CommandResult(
                output=output.decode(errors="replace"),
                exit_code=answer.number("status"),
                timed_out="late" in answer,
            )
            return result, answer.data("state")

    def read(self, path: str, *, max_bytes: int = DEFAULT_MAX_READ) -> bytes:
        def read(size: int, offset: int | None) -> bytes:
            staged = f"{self._folder}/{self._number}.part"
            self._use_file("read", path, size=str(size + (offset is None)), offset=str(offset or 0))
            part = self._pod.download(staged)
            if len(part) > size:
                raise OSError(errno.EFBIG, f"File is larger than {size} bytes")
            return part

        with self._usable(), _naming(path):
            size = min(max_bytes, _MAX_INLINE)
            content = self._use_file("read", path, size=str(size + 1)).data("data")
            return content if len(content) <= size else parts.read_whole(read, path, max_bytes)

    def write(self, path: str, data: bytes) -> None:
        def write(part: bytes, append: bool) -> None:
            arguments = {"append": "1"} if append else {}
            if len(part) <= _MAX_INLINE:
                arguments["data"] = base64.b64encode(part).decode()
            else:
                self._pod.upload(f"{self._folder}/{self._number}.data", part)
            self._use_file("write", path, **arguments)

        with self._usable(), _naming(path):
            parts.write_whole(write, data)

    def fork(self) -> "PlainSandbox":
        self.execute(":", timeout=DEFAULT_TIMEOUT)  # no pod is made for a parent that has ended
        return PlainSandbox(self._connection, self.spec, _parent=self)

    def close(self) -> None:
        self._owner_pid = None
        self._release()

    @contextlib.contextmanager
    def _usable(self) -> Iterator[None]:
        if os.getpid() != self._owner_pid:
            raise Fault("The sandbox is closed, or belongs to another process.", code="sandbox_lost")
        if self._failure:
            raise self._failure
        try:
            yield
        except Refused as refusal:
            raise Fault(f"The sandbox was lost: {refusal}", code="sandbox_lost") from None
        except SandboxWrecked as error:
            self._failure = error
            raise

    def _use_file(self, action: str, path: str, **arguments: str) -> _Answer:
        target = posixpath.join(self.spec.workdir, sendable(path))
        if len(target.encode()) > MAX_PATH:
            raise OSError(errno.ENAMETOOLONG, "File name too long")
        answer = self._ask(action, path=target, **arguments)
        if status := answer.number("status") if answer else 1:
            raise OSError(*FILE_ERRORS.get(status, (errno.EIO, "Input/output error")))
        return answer

    def _ask(self, action: str, seconds: float = 0, /, **arguments: str) -> _Answer:
        """Have plain.sh do something once. The answer is empty if a signal ended it."""
        number, self._number = self._number, self._number + 1
        large = [name for name, value in arguments.items() if len(value.encode()) > _MAX_VARIABLE]
        for name in large:
            self._pod.upload(f"{self._folder}/{number}.{name}", arguments.pop(name).encode())
        arguments |= {
            "script": _script(),
            "action": action,
            "folder": self._folder,
            "number": str(number),
            "token": self._token,
            "uploaded": " ".join(large),
            "blocks": str(self.spec.limits.disk_bytes // 1024) if self._is_limited else "hard",
        }
        job = self._pod.execute(
            _COMMAND, {f"__og_{name}": value for name, value in arguments.items()}, seconds
        )
        pieces = job["stdout"].split(self._token)
        if len(pieces) == 3:
            return _Answer(re.findall(r"([a-z]{1,9}):([^;:]*);", pieces[1]))
        said = (job["stdout"] + job["stderr"]).strip()[-300:]
        if not said or not 0 <= job["exit_code"] <= 128:
            return _Answer()
        raise SandboxWrecked(f"The sandbox's bash does not work because of what ran in it: {said}")


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    """Errors name the caller's file, and not the one that it passes through."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
