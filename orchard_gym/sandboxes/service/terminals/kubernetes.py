"""A terminal in a pod: the cluster's own `exec`, into the sandbox's container."""

import asyncio
import contextlib
import json
from typing import NoReturn

import websocket
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import Protocol, Side, State

from orchard_gym.core.errors import Fault, describe
from orchard_gym.sandboxes.kubernetes import layout
from orchard_gym.sandboxes.kubernetes.cluster import Cluster
from orchard_gym.sandboxes.kubernetes.manifest import CLUSTER_VARIABLES, Object, order_of
from orchard_gym.sandboxes.service.terminals import scripts
from orchard_gym.sandboxes.service.terminals.streams import RawStream
from orchard_gym.sandboxes.service.terminals.tasks import first_of

_STDIN, _STDOUT, _VERDICT, _RESIZE = b"\0", b"\1", b"\3", b"\4"
_SILENCE_SECONDS = 4.0


class _Exec:
    """Takes a connection over after its handshake, since `websocket-client` can only block."""

    def __init__(self, connection: websocket.WebSocket) -> None:
        self.verdict = b""
        self._stream = RawStream.of_socket(connection.sock)
        self._protocol = Protocol(Side.CLIENT)
        self._channel = b""

    async def read(self) -> bytes:
        output = b""
        while not output and self._protocol.state is State.OPEN and (data := await self._stream.read()):
            self._protocol.receive_data(data)
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    message = self._channel + bytes(frame.data)
                    self._channel = b"" if frame.fin else message[:1]
                    if message[:1] == _STDOUT:
                        output += message[1:]
                    elif message[:1] == _VERDICT:
                        self.verdict += message[1:]
        return output

    async def write(self, data: bytes, channel: bytes = _STDIN) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(channel + data)
            await self._stream.write(b"".join(self._protocol.data_to_send()))


class PodDevice:
    def __init__(self, cluster: Cluster, pod: Object, held: contextlib.ExitStack) -> None:
        """Blocks."""
        unset, order = " ".join(CLUSTER_VARIABLES), order_of(pod)
        assert order is not None  # or the fleet would have refused the pod
        self.setup = f"unset {unset}; {scripts.container_setup(order.spec)}"

        def start(script: str, *, tty: bool) -> _Exec:
            command = ["sh", "-c", script]
            connection = cluster.open_exec(pod["metadata"]["name"], layout.SANDBOX, command, tty=tty)
            held.callback(connection.shutdown)
            return _Exec(connection)

        try:
            self.keeper = start(scripts.KEEPER, tty=False)
            self._screen = start(scripts.STARTER, tty=True)
        except (OSError, websocket.WebSocketException) as error:
            raise Fault(f"The pod cannot be reached: {describe(error)}", code="sandbox_unavailable") from None

    async def read(self) -> bytes:
        data = await first_of(self._screen.read(), self._notice_silent_end())
        if not data and self._screen.verdict and await self.status() is None:
            raise Fault(f"The cluster ended the terminal: {self._screen.verdict.decode(errors='replace')}")
        return data

    async def write(self, data: bytes) -> None:
        await self._screen.write(data)

    async def resize(self, rows: int, cols: int) -> None:
        await self._screen.write(json.dumps({"Height": rows, "Width": cols}).encode(), _RESIZE)

    async def status(self) -> int | None:
        with contextlib.suppress(ValueError, LookupError):  # the connection broke, or nothing ran
            verdict = json.loads(self._screen.verdict)
            if verdict["status"] == "Success":
                return 0
            return int(
                {cause["reason"]: cause["message"] for cause in verdict["details"]["causes"]}["ExitCode"]
            )
        return None

    async def _notice_silent_end(self) -> NoReturn:
        """containerd may never report the end of a command that left much input unread."""
        said = b""
        while not scripts.GONE.search(said):
            await asyncio.sleep(_SILENCE_SECONDS)
            await self.keeper.write(b"?\n")
            said = await self.keeper.read()
        await asyncio.sleep(_SILENCE_SECONDS)
        raise Fault("The command has ended, but the cluster gives no exit code. Unread input can cause that.")
