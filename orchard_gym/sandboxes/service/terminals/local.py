"""A terminal in a local sandbox. The host holds the master, and the supervisor starts the shells."""

import asyncio
import contextlib
import fcntl
import os
import re
import shlex
import stat
import struct
import termios
import tty
from pathlib import Path

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.requests import Request, execution_of
from orchard_gym.sandboxes.service.terminals import scripts
from orchard_gym.sandboxes.service.terminals.streams import RawStream
from orchard_gym.sandboxes.service.terminals.tasks import first_of
from orchard_gym.sandboxes.session import Session
from orchard_gym.sandboxes.shell import PATIENCE

_UNLOCK, _GET_NUMBER, _OPEN_SLAVE = 0x40045431, 0x80045430, 0x5441  # TIOCSPTLCK, TIOCGPTN, TIOCGPTPEER
_OPEN_FLAGS = os.O_RDWR | os.O_NOCTTY | os.O_CLOEXEC
_HELD_BY_KERNEL = 1 << 17  # more output than a pseudo-terminal can hold

# The command's parent. It and the keeper talk to the host over a second pseudo-terminal, on descriptor 6.
_WAITER = """PATH=$1 /bin/sh -c "$3" <&6 >&6 6>&- &
(exec "$2" -c /bin/sh -c "$4" 2>&1 6>&-)
echo "<status $?>" >&6"""
_STATUS = re.compile(rb"<status (\d+)>")
# Not `&`, which would leave SIGINT ignored.
_LAUNCH = """setsid=$(PATH=$__og_search command -v setsid) || {{ echo setsid is not installed >&2; exit 1; }}
"$setsid" -f /bin/sh -c {waiter} sh "$__og_search" "$setsid" {shells} \
6<>{control} <>{screen} >&0 2>/dev/null"""


class LocalDevice:
    setup = ""  # it starts as any command does

    def __init__(self, master: int, control: int) -> None:
        self.keeper = RawStream.of_descriptor(control)
        self._master, self._screen = master, RawStream.of_descriptor(master)
        self._said = b""
        self._is_over = False
        self._left = _HELD_BY_KERNEL

    async def read(self) -> bytes:
        while not self._is_over:
            await first_of(self._screen.readable(), self.keeper.readable())
            screen = self._screen.read_now()
            if (said := self.keeper.read_now()) is not None:
                self._said = self._said[-100:] + said
                self._is_over = not said or bool(_STATUS.search(self._said))
            if screen is not None:
                self._is_over |= not screen
                return screen
        # Background jobs may keep the terminal open, and go on writing.
        data = (self._left > 0 and self._screen.read_now()) or b""
        self._left -= len(data)
        return data

    async def write(self, data: bytes) -> None:
        await self._screen.write(data)

    async def resize(self, rows: int, cols: int) -> None:
        termios.tcsetwinsize(self._master, (rows, cols))

    async def status(self) -> int | None:
        found = _STATUS.search(self._said)
        return int(found[1]) if found else None


async def open_device(session: Session, root: Path, held: contextlib.ExitStack) -> LocalDevice:
    """Waits for its turn among the sandbox's requests."""
    with contextlib.ExitStack() as slaves:
        try:
            master, control = _open_master(root, held), _open_master(root, held)
            screen_path, control_path = _open_slave(master, slaves), _open_slave(control, slaves)
        except OSError as error:
            raise Fault(f"The sandbox gives no pseudo-terminal: {error.strerror}.") from None
        tty.setraw(control)
        shells = shlex.join([scripts.KEEPER, scripts.STARTER])
        script = _LAUNCH.format(
            waiter=shlex.quote(_WAITER), shells=shells, control=control_path, screen=screen_path
        )
        request = Request("execute", {"script": script, "timeout": PATIENCE, "max_output": 1000})
        launch = execution_of((await asyncio.wrap_future(session.submit(request))).checked())
    if launch.exit_code:
        raise Fault(f"The terminal did not start: {launch.stderr.strip() or f'status {launch.exit_code}'}")
    return LocalDevice(master, control)


def _open_master(root: Path, held: contextlib.ExitStack) -> int:
    """Follows no link of the sandbox's, and opens nothing before it is known to be the right device."""
    with contextlib.ExitStack() as steps:
        steps.callback(os.close, place := os.open(root, os.O_PATH))
        for name in ("dev", "pts", "ptmx"):
            steps.callback(os.close, place := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=place))
        found = os.fstat(place)
        if not stat.S_ISCHR(found.st_mode) or found.st_rdev != os.makedev(5, 2):
            raise Fault("The sandbox's /dev/pts/ptmx has been replaced.")
        held.callback(os.close, master := os.open(f"/proc/self/fd/{place}", _OPEN_FLAGS))
    return master


def _open_slave(master: int, held: contextlib.ExitStack) -> str:
    """Its path in the sandbox."""
    fcntl.ioctl(master, _UNLOCK, bytes(4))
    held.callback(os.close, slave := fcntl.ioctl(master, _OPEN_SLAVE, _OPEN_FLAGS))
    if files.is_root():
        os.fchown(slave, files.UNPRIVILEGED_ID, files.UNPRIVILEGED_ID)
    return f"/dev/pts/{struct.unpack('I', fcntl.ioctl(master, _GET_NUMBER, bytes(4)))[0]}"
