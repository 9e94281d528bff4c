"""The agent of `orchard-gym mcp`: whichever client connects."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

import anyio
from mcp.server.stdio import stdio_server

from orchard_gym.agents.outside.desk import Desk
from orchard_gym.agents.outside.endpoints import Endpoints
from orchard_gym.agents.outside.gateway import Gateway
from orchard_gym.agents.outside.mcp_server import server_for
from orchard_gym.agents.protocol import FINISH, Guest
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.traces.format import Trace


class Served(Guest):
    """For one episode. Once `has_left` is set, the work is scored as it stands."""

    def __init__(self) -> None:
        self.has_left = threading.Event()
        self._desk: Desk | None = None

    def _open(self, desk: Desk, held: contextlib.ExitStack) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def visit(self, env: AnyEnv, trace: Trace, store_image: Callable[[bytes], str]) -> Iterator["Served"]:
        self._env, self._trace, self._store_image = env, trace, store_image
        with contextlib.ExitStack() as self._held:
            yield self

    def __call__(self, obs: Observation, info: Info) -> str:
        if (desk := self._desk) is None:
            desk = self._desk = Desk(self._env, obs, info)
            self._open(desk, self._held)
            self._held.callback(desk.close)
        else:
            desk.tell(obs, info)
        while not self.has_left.is_set():
            if action := desk.take():
                return action
            desk.wait(0.1)
        return self._ending()

    def _ending(self) -> str:
        return FINISH

    def part(self, obs: Observation, info: Info) -> None:
        assert self._desk is not None
        self._desk.tell(obs, info, is_over=True)


class OverStdio(Served):
    """`stdout` is a stream that nothing else prints to."""

    def __init__(self, stdout: TextIO) -> None:
        super().__init__()
        self._stdout = stdout

    def _open(self, desk: Desk, held: contextlib.ExitStack) -> None:
        self._stdout.reconfigure(encoding="utf-8")  # type: ignore[attr-defined]
        stdin = open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115

        async def serve() -> None:
            server = server_for(desk)
            try:
                async with stdio_server(anyio.wrap_file(stdin), anyio.wrap_file(self._stdout)) as streams:
                    await server.run(streams[0], streams[1], server.create_initialization_options())
            finally:
                self.has_left.set()

        threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()

    def linger(self) -> None:
        """A client takes a server that exits first for one that crashed."""
        if self._desk:
            self.has_left.wait()


class OverHttp(Served):
    """`announce` gets the variables that a harness needs."""

    def __init__(
        self, port: int, upstream: Upstream, max_requests: int, announce: Callable[[dict[str, str]], None]
    ) -> None:
        super().__init__()
        self._gateway, self._upstream, self._max_requests = Gateway(port), upstream, max_requests
        self._announce = announce

    def _open(self, desk: Desk, held: contextlib.ExitStack) -> None:
        endpoints = self._endpoints = Endpoints(self._gateway, desk, self._upstream, self._max_requests)
        held.callback(endpoints.close, self._trace, self._store_image)
        addresses = {name: self._gateway.url + rest for name, rest in endpoints.addresses().items()}
        self._announce(addresses | endpoints.keys())

    def _ending(self) -> str:
        failure = self._endpoints.recording.failure
        has_begun = self._trace.steps or self._endpoints.recording.requests
        if isinstance(failure, InputError) and has_begun:  # there is no run to stop, but a trace to keep
            raise Fault(str(failure), code="model_failed")
        if failure:
            raise failure
        return FINISH
