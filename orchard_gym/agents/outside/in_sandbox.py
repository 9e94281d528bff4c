"""A harness in a sandbox. relay.py is the other half: its port leads to the gateway, and nowhere else."""

import contextlib
import json
import re
import secrets
import select
import socket
import struct
import time
from pathlib import Path

from orchard_gym.agents.outside import installing, relay
from orchard_gym.agents.outside.desk import Desk
from orchard_gym.agents.outside.place import KEPT_OUTPUT, Exit, Launch
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.protocol import OWN_PATH, Sandbox, SandboxWrecked

_KILLED = -9
_SEND_SECONDS = 10
_STOP_SECONDS = 3
# What the harness can bring about, by wrecking its sandbox, filling the disk or writing the relay's files.
_ITS_OWN_DOING = (SandboxWrecked, OSError, ValueError, TypeError, OverflowError, struct.error, RecursionError)

Frame = tuple[bytes, int, bytes]


class InSandbox:
    """With `is_own`, no env uses the sandbox, so the harness's files and Python come first."""

    def __init__(
        self, sandbox: Sandbox, port: int, files: bytes | None, *, is_own: bool, has_install: bool
    ) -> None:
        self._sandbox, self._port = sandbox, port
        self._root = f"/tmp/.harness-{secrets.token_hex(6)}"
        self._starts = 0
        self._connections: dict[int, socket.socket] = {}
        self._variables = {"ORCHARD_PYTHON": installing.PYTHON} if has_install else {}
        self._path = "$PATH"
        if has_install:
            self._path = (
                f"{installing.BIN}:{installing.SCRIPTS}:$PATH" if is_own else f"$PATH:{installing.SCRIPTS}"
            )
        if files:
            folder = self._variables["ORCHARD_FILES"] = "/workspace" if is_own else f"{self._root}/files"
            tar = f"{self._root}/files.tar"
            self._set_up(
                {tar: files}, f"{OWN_PATH}; mkdir -p {folder} && tar -xof {tar} -C {folder} && rm {tar}"
            )

    def _set_up(self, files: dict[str, bytes], script: str) -> str:
        try:
            for path, content in files.items():
                self._sandbox.write(path, content)
            result = self._sandbox.run(f"({script})")
            if result.exit_code:
                raise OSError(result.output.strip()[-500:])
        except (OSError, SandboxWrecked) as error:
            if self._starts > 1:  # the harness has run here before
                return ""
            raise Fault(
                f"The harness cannot be set up in its sandbox: {error}", code="setup_failed"
            ) from None
        return result.output

    def start(self, launch: Launch) -> None:
        self._starts += 1
        folder = self._folder = f"{self._root}/{self._starts}"
        self._read = self._acknowledged = self._written = 0
        self._active_at = self._checked_at = time.monotonic()
        settings = {
            "command": launch.command,
            "variables": launch.variables | self._variables | {"ORCHARD_PROMPT_FILE": f"{folder}/prompt"},
            "addresses": launch.addresses,
            "path": self._path,
            "kept_output": KEPT_OUTPUT,
        }
        files = {
            f"{folder}/relay.py": Path(relay.__file__).read_bytes(),
            f"{folder}/settings": json.dumps(settings).encode(),
            f"{folder}/prompt": launch.prompt.encode(),
        }
        script = (
            f"python=$({OWN_PATH}; command -v python3) || python=$(command -v python3) || "
            "{ echo 'It has no python3.'; exit 1; }; "
            f'"$python" -IS {folder}/relay.py >{folder}/log 2>&1 & echo "relay $!"'
        )
        self._pid = "".join(re.findall(r"relay (\d+)", self._set_up(files, script))[-1:]) or "none"

    def wait(self, desk: Desk) -> Exit | None:
        # A read that finds nothing is cheap, but not free: the longer it has been quiet, the rarer they get.
        return self._exchange([desk.bell], min(0.001 + (time.monotonic() - self._active_at) / 20, 0.2))

    def stop(self) -> Exit:
        deadline, ended = time.monotonic() + _STOP_SECONDS, None
        with contextlib.suppress(Fault, *_ITS_OWN_DOING):  # an env that has ended has closed the sandbox
            self._send([(relay.KILL, 0, b"")])
            while time.monotonic() < deadline and not (ended := self._exchange([], 0.01)):
                pass
        self._hang_up()
        return ended or Exit(_KILLED)

    def _exchange(self, bells: list[socket.socket], seconds: float) -> Exit | None:
        try:
            self._pass_down(bells, seconds)
            ended = self._pass_up()
            if not ended and time.monotonic() > self._checked_at + 1 and not self._is_alive():
                ended = self._pass_up() or Exit(_KILLED, stderr=self._last_words())
        except _ITS_OWN_DOING as error:
            ended = Exit(_KILLED, stderr=f"The harness has cut itself off: {error}")
        if ended:
            self._hang_up()
        return ended

    def _pass_down(self, bells: list[socket.socket], seconds: float) -> None:
        poll = select.poll()
        for source in (*bells, *self._connections.values()):
            poll.register(source, select.POLLIN)
        ready, frames = dict(poll.poll(seconds * 1000)), list[Frame]()
        for number, connection in [*self._connections.items()]:
            if connection.fileno() in ready:
                data = b""
                with contextlib.suppress(OSError):
                    data = connection.recv(4 * relay.CHUNK)
                frames.append((relay.DATA if data else relay.CLOSE, number, data))
                if not data:
                    self._connections.pop(number).close()
        if frames or self._read - self._acknowledged >= relay.WINDOW // 2:
            self._send(frames)

    def _send(self, frames: list[Frame]) -> None:
        content = relay.pack([*frames, (relay.ACKNOWLEDGE, self._read, b"")])
        self._sandbox.write(f"{self._folder}/down.{self._written}", content)
        self._written, self._acknowledged, self._active_at = self._written + 1, self._read, time.monotonic()

    def _pass_up(self) -> Exit | None:
        for _ in range(relay.WINDOW + 1):
            try:
                content = self._sandbox.read(f"{self._folder}/up.{self._read}")
            except FileNotFoundError:
                break
            self._read, self._active_at = self._read + 1, time.monotonic()
            for kind, number, data in relay.unpack(content) or ():
                if kind == relay.EXIT:
                    code, stdout, stderr = json.loads(data)
                    return Exit(int(code), str(stdout)[-KEPT_OUTPUT:], str(stderr)[-KEPT_OUTPUT:])
                self._forward(kind, number, data)
        return None

    def _forward(self, kind: bytes, number: int, data: bytes) -> None:
        if kind == relay.OPEN and number not in self._connections:
            if len(self._connections) >= 2 * relay.MAX_CONNECTIONS:
                raise ValueError("it opens too many connections")
            try:
                self._connections[number] = socket.create_connection(("127.0.0.1", self._port), _SEND_SECONDS)
            except OSError as error:
                raise Fault(f"The gateway cannot be reached: {error}") from None
            self._connections[number].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif kind == relay.CLOSE and number in self._connections:
            self._connections.pop(number).close()
        elif number in self._connections:
            try:
                self._connections[number].sendall(data)
            except OSError:
                self._connections.pop(number).close()
                self._send([(relay.CLOSE, number, b"")])

    def _is_alive(self) -> bool:
        self._checked_at = time.monotonic()
        try:
            return b") Z " not in self._sandbox.read(f"/proc/{self._pid}/stat")
        except OSError:
            return False

    def _last_words(self) -> str:
        with contextlib.suppress(OSError):
            if log := self._sandbox.read(f"{self._folder}/log", max_bytes=KEPT_OUTPUT):
                return log.decode(errors="replace")
        return "The harness's relay was killed."

    def _hang_up(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()
