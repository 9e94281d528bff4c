"""Pass frames between a client's socket and its terminal."""

import asyncio
import base64
from typing import NoReturn

from starlette.websockets import WebSocket, WebSocketDisconnect

from orchard_gym.sandboxes.requests import Refused
from orchard_gym.sandboxes.service.terminals import frames
from orchard_gym.sandboxes.service.terminals.tasks import first_of
from orchard_gym.sandboxes.service.terminals.terminal import Terminal

_PULSE_SECONDS = 4.0  # Orchard Env's client gives up after 10 s of silence
_CLOSE_SECONDS = 2.0
_PIECE, _PIECES = 4096, 256  # so much input may wait, and signals still get past it


async def receive(socket: WebSocket) -> frames.Frame:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return frames.parse(message.get("text") or message.get("bytes") or "")


class Relay:
    def __init__(self, socket: WebSocket, terminal: Terminal) -> None:
        self._socket, self._terminal = socket, terminal
        self._input: asyncio.Queue[bytes | frames.Resize] = asyncio.Queue(_PIECES)
        self._started, self._closing = asyncio.Event(), asyncio.Event()

    async def run(self, script: str, rows: int, cols: int) -> int | None:
        """The command's exit code, if the terminal lasted until there was one."""
        return await first_of(self._listen(), self._serve(script, rows, cols))

    async def _serve(self, script: str, rows: int, cols: int) -> int | None:
        pid = await self._terminal.start(script, rows, cols)
        await self._socket.send_json({"type": "ready", "pid": pid})
        self._started.set()
        await first_of(self._show(), self._type(), self._pulse(), self._close_when_asked())
        return await self._terminal.exit_code()

    async def _listen(self) -> NoReturn:
        while True:
            match frame := await receive(self._socket):
                case frames.Stdin():
                    for start in range(0, len(frame.data), _PIECE):
                        await self._input.put(frame.data[start : start + _PIECE])
                case frames.Resize():
                    await self._input.put(frame)
                case frames.Signal():
                    await self._started.wait()
                    await self._terminal.signal(frame.sig)
                case frames.Close():
                    self._closing.set()
                case frames.Init():
                    raise Refused("Only the first frame may be `init`.")

    async def _show(self) -> None:
        while data := await self._terminal.read():
            await self._socket.send_json({"type": "stdout", "data": base64.b64encode(data).decode()})

    async def _type(self) -> NoReturn:
        while True:
            try:
                async with asyncio.timeout(_PULSE_SECONDS):
                    given = await self._input.get()
            except TimeoutError:
                await self._terminal.keep_alive()
                continue
            if isinstance(given, bytes):
                await self._terminal.write(given)
            else:
                await self._terminal.resize(given.rows, given.cols)

    async def _pulse(self) -> NoReturn:
        """It also finds out that a client has left behind input that nothing reads."""
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            await self._socket.send_json({"type": "stdout", "data": ""})

    async def _close_when_asked(self) -> NoReturn:
        await self._closing.wait()
        await self._terminal.signal("TERM")
        while True:
            await asyncio.sleep(_CLOSE_SECONDS)  # an interactive shell ignores SIGTERM
            await self._terminal.hang_up()
