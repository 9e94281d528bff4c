"""A command on a pseudo-terminal, over a websocket."""

import asyncio
import contextlib
from typing import Any, NoReturn

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.protocol import SandboxWrecked
from orchard_gym.sandboxes.requests import Refused
from orchard_gym.sandboxes.service.fleet import Fleet, check_ready
from orchard_gym.sandboxes.service.routes.common import SANDBOX
from orchard_gym.sandboxes.service.terminals.frames import Init
from orchard_gym.sandboxes.service.terminals.opening import open_terminal
from orchard_gym.sandboxes.service.terminals.relay import Relay, receive
from orchard_gym.sandboxes.service.terminals.tasks import first_of
from orchard_gym.sandboxes.service.terminals.terminal import script_of

_INIT_SECONDS = 10.0
_KILLED = 128 + 9
_CLOSE_CODES = {400: 4400, 413: 4400, 404: 4404, 409: 4409, 503: 4503}

router = APIRouter()


@router.websocket(SANDBOX + "/exec/pty")
async def terminal(socket: WebSocket, sandbox_id: str) -> None:
    await socket.accept(socket.scope["subprotocol"])  # or no close code gets through
    last: dict[str, Any]
    with contextlib.suppress(WebSocketDisconnect):
        try:
            last, close_code = {"type": "exit", "code": await _converse(socket, sandbox_id)}, 1000
        except (Fault, SandboxWrecked) as error:
            last, close_code = {"type": "error", "message": str(error)}, _close_code(error)
        await socket.send_json(last)
        await socket.close(close_code)


def _close_code(error: Exception) -> int:
    if isinstance(error, Refused):
        return _CLOSE_CODES.get(error.status, 4500)
    return 4503 if getattr(error, "code", "") == "sandbox_unavailable" else 4500


async def _converse(socket: WebSocket, sandbox_id: str) -> int:
    """Returns when the terminal's processes have ended."""
    fleet: Fleet = socket.app.state.fleet
    owner = socket.scope["owner"]
    # First, since clients send it without waiting, and would miss a refusal on a socket that is closed.
    init = await _first_frame(socket)
    script = script_of(init)
    idle_seconds = await _check_usable(fleet, owner, sandbox_id)
    with socket.app.state.terminals.take(owner, sandbox_id):
        await fleet.touch(owner, sandbox_id)
        async with open_terminal(fleet, owner, sandbox_id) as opened:
            code = await first_of(
                Relay(socket, opened).run(script, init.rows or 24, init.cols or 80),
                _keep_in_use(fleet, owner, sandbox_id, min(idle_seconds / 4, 5)),
            )
    if code in (None, _KILLED):  # perhaps with its sandbox
        await _check_usable(fleet, owner, sandbox_id)
    if code is None:
        raise Fault("The terminal was lost before its command gave an exit code.")
    return code


async def _first_frame(socket: WebSocket) -> Init:
    try:
        async with asyncio.timeout(_INIT_SECONDS):
            frame = await receive(socket)
    except TimeoutError:
        raise Refused(f"No `init` frame came in {_INIT_SECONDS:g} s.") from None
    if not isinstance(frame, Init):
        raise Refused(f"The first frame must be `init`, not `{frame.type}`.")
    return frame


async def _check_usable(fleet: Fleet, owner: str, sandbox_id: str) -> float:
    """The sandbox's idle time."""
    state = await fleet.describe(owner, sandbox_id)
    if state.failure:
        raise Refused(f"The sandbox {sandbox_id} has failed. {state.failure}", status=409)
    check_ready(state)
    return state.wish.idle_seconds


async def _keep_in_use(fleet: Fleet, owner: str, sandbox_id: str, interval: float) -> NoReturn:
    while True:
        await asyncio.sleep(interval)
        try:
            await fleet.touch(owner, sandbox_id)
        except Fault as fault:
            if not getattr(fault, "may_pass", False):
                raise
