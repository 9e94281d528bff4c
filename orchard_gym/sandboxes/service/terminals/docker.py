"""A terminal in a container: the engine's own."""

import asyncio
import contextlib

from docker.errors import DockerException

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.docker import DockerSandbox, connect
from orchard_gym.sandboxes.docker_stream import AttachedStream
from orchard_gym.sandboxes.service.terminals import scripts
from orchard_gym.sandboxes.service.terminals.streams import RawStream

_ENGINE_ERRORS = (DockerException, OSError)


class DockerDevice:
    def __init__(self, sandbox: DockerSandbox, held: contextlib.ExitStack) -> None:
        """Blocks."""
        self.setup = scripts.container_setup(sandbox.spec)
        self._api = api = connect()

        def start(script: str, *, tty: bool) -> tuple[str, RawStream]:
            made = api.exec_create(sandbox.container_id, ["sh", "-c", script], stdin=True, tty=tty)
            attachment = api.exec_start(made["Id"], tty=tty, socket=True)
            held.callback(AttachedStream(attachment).close)
            return made["Id"], RawStream.of_socket(getattr(attachment, "_sock", attachment))

        try:
            _, self.keeper = start(scripts.KEEPER, tty=False)
            self._id, self._screen = start(scripts.STARTER, tty=True)
        except _ENGINE_ERRORS as error:
            raise Fault(f"The terminal did not start: {getattr(error, 'explanation', error)}") from None

    async def read(self) -> bytes:
        return await self._screen.read()

    async def write(self, data: bytes) -> None:
        await self._screen.write(data)

    async def resize(self, rows: int, cols: int) -> None:
        with contextlib.suppress(*_ENGINE_ERRORS):  # the command has just ended
            await asyncio.to_thread(self._api.exec_resize, self._id, rows, cols)

    async def status(self) -> int | None:
        with contextlib.suppress(*_ENGINE_ERRORS):
            for _ in range(100):  # the stream may end a moment before the engine knows why
                if not (state := await asyncio.to_thread(self._api.exec_inspect, self._id))["Running"]:
                    status: int | None = state["ExitCode"]
                    return status
                await asyncio.sleep(0.05)
        return None
