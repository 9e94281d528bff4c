"""A command on a terminal, on any runtime."""

import asyncio
import contextlib
import math
import re
import shlex
import time
from typing import Protocol

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.execution import script_for
from orchard_gym.sandboxes.requests import Refused
from orchard_gym.sandboxes.service.terminals import scripts
from orchard_gym.sandboxes.service.terminals.frames import SIGNALS, Init
from orchard_gym.sandboxes.service.terminals.streams import Stream
from orchard_gym.sandboxes.service.terminals.tasks import running
from orchard_gym.sandboxes.shell import PATIENCE

MAX_SCRIPT = 120_000  # Linux allows one argument 128 KiB
_KEYS = {b"\x03": "INT", b"\x1c": "QUIT"}
_END_SECONDS = 5.0


class Device(Stream, Protocol):
    """A runtime's pseudo-terminal, with the starter on it and the keeper beside it (see scripts.py).

    Attributes:
        setup: Shell code that gives the starter the sandbox's directory, variables and limits.
    """

    setup: str

    @property
    def keeper(self) -> Stream: ...

    async def resize(self, rows: int, cols: int) -> None: ...

    async def status(self) -> int | None:
        """Once the output has ended: the exit status as a shell gives it, if there is one."""


def script_of(init: Init) -> str:
    # A login shell may know the program as a function.
    command = ("" if init.login_shell else "exec ") + shlex.join(init.cmd)
    script = script_for(command, cwd=init.cwd, env=init.env, login_shell=init.login_shell)
    if len(script.encode()) > MAX_SCRIPT:
        raise Refused(f"`cmd` and `env` are longer than {MAX_SCRIPT} bytes.", status=413)
    return f'export TERM="${{TERM:-xterm-256color}}"; {script}'


class Terminal:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._early = b""
        self._reading_since = math.inf
        self._sent: set[str] = set()
        self._typed: set[str] = set()

    async def start(self, script: str, rows: int, cols: int) -> int:
        """The command's pid in the sandbox."""
        device = self._device
        try:
            async with asyncio.timeout(PATIENCE):
                await device.write(b"\n")
                pid = int((await _expect(device, scripts.PID))[1])
                await device.resize(rows, cols)
                await device.keeper.write(b"%d\n" % pid)
                await _expect(device.keeper, scripts.KEEPING)
                typing = device.write(scripts.typed(device.setup + script))
                async with running(typing):  # its echo must be read meanwhile
                    await _expect(device, scripts.READ)
                await device.write(b"\n")  # brings out what echo the kernel had no room for
                started = await _expect(device, scripts.STARTED)
        except TimeoutError:
            raise Fault("The terminal did not start: its shell does not answer.") from None
        self._early = started.string[started.end() :]
        return pid

    async def read(self) -> bytes:
        early, self._early = self._early, b""
        self._reading_since = time.monotonic()
        try:
            return early or await self._device.read()
        finally:
            self._reading_since = math.inf

    async def write(self, data: bytes) -> None:
        self._typed = {name for key, name in _KEYS.items() if key in data}
        await self._device.write(data)

    async def resize(self, rows: int, cols: int) -> None:
        await self._device.resize(rows, cols)

    async def signal(self, name: str) -> None:
        self._sent.add(name)
        await self._device.keeper.write(f"{name}\n".encode())

    async def keep_alive(self) -> None:
        """Proxies drop a connection that stays silent."""
        await self._device.keeper.write(b"")
        # Writing to a connection that the other end has closed would lose the output still on its way.
        if time.monotonic() > self._reading_since + 1:
            await self._device.write(b"")

    async def exit_code(self) -> int | None:
        """Shells and engines give a death by signal N as 128 + N. It is -N if the client sent that signal."""
        status = await self._device.status()
        caused = {128 + SIGNALS[name] for name in self._sent | self._typed}
        return 128 - status if status in caused else status

    async def hang_up(self) -> None:
        """Send SIGHUP to all processes of the terminal's session, and SIGKILL a second later."""
        self._sent |= {"HUP", "KILL"}
        await self._device.keeper.write(b"\n")

    async def end(self) -> None:
        with contextlib.suppress(Fault, TimeoutError):  # the keeper is gone, as it is with its sandbox
            async with asyncio.timeout(_END_SECONDS):
                await self.hang_up()
                await _expect(self._device.keeper, scripts.ENDED)


async def _expect(stream: Stream, mark: re.Pattern[bytes]) -> re.Match[bytes]:
    said = b""
    while not (found := mark.search(said)):
        if not (data := await stream.read()):
            reason = said[-500:].decode(errors="replace").strip() or "the sandbox cannot run `sh`"
            raise Fault(f"The terminal did not start: {reason}")
        said = said[-500:] + data
    return found
