"""What every request passes first: its key is checked before its body is read, and its body is capped."""

import asyncio
import hashlib
import re
import secrets
import time
import urllib.parse
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchard_gym.sandboxes.protocol import GiB, MiB
from orchard_gym.sandboxes.requests import Refused
from orchard_gym.sandboxes.service.errors import response_for
from orchard_gym.sandboxes.service.metrics import Metrics

MAX_BODY = 64 * MiB
MAX_ARCHIVE = 16 * GiB  # goes straight to disk
MAX_BODIES = 512 * MiB  # of all requests under way
OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
_PROTOCOL = "api_key."
_REQUEST_ID = re.compile(rb"[\w.-]{1,128}")


def owner_of(key: str) -> str:
    """The same on every replica. It becomes a pod's label, so guessing the key from it must be slow."""
    return "key-" + hashlib.scrypt(key.encode(), salt=b"orchard-gym", n=2**14, r=8, p=1, dklen=12).hex()


class Guard:
    """Puts the key's owner in the scope, as `owner`, and for a websocket the `subprotocol` to accept."""

    def __init__(self, app: ASGIApp, keys: Iterable[str], metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        # By digest, so that the time of a lookup says nothing about a key.
        self._owners = {hashlib.sha256(key.encode()).digest(): owner_of(key) for key in keys}
        self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._request(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._socket(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _owner(self, headers: dict[bytes, bytes], other_key: str = "") -> str:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        key = headers.get(b"x-api-key") or other_key.encode() or (scheme.lower() == b"bearer" and bearer)
        if not key:
            raise Refused("The X-API-Key header is missing.", status=401)
        if not (owner := self._owners.get(hashlib.sha256(key).digest())):
            raise Refused("The API key is wrong.", status=403)
        return owner

    async def _socket(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = [name for name in scope.get("subprotocols", ()) if name.startswith(_PROTOCOL)]
        scope["subprotocol"] = offered[0] if offered else None
        in_query = urllib.parse.parse_qs(scope["query_string"].decode("latin-1")).get("api_key", [""])[0]
        try:
            scope["owner"] = self._owner(
                dict(scope["headers"]), in_query or "".join(offered[:1])[len(_PROTOCOL) :]
            )
        except Refused as refusal:
            await receive()
            await send(
                {"type": "websocket.accept", "subprotocol": scope["subprotocol"]}
            )  # or no code gets through
            await send({"type": "websocket.close", "code": 4401, "reason": str(refusal)})
        else:
            await self._app(scope, receive, send)

    async def _request(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, start = dict(scope["headers"]), time.perf_counter()
        request_id = headers.get(b"x-request-id", b"")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8).encode()
        is_archive = scope["method"] == "PUT" and scope["path"].startswith("/archives/")
        limit = MAX_ARCHIVE if is_archive else MAX_BODY
        too_large = f"The body is larger than {limit} bytes."
        size = limit if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))
        held = received = 0
        has_answered = False

        async def receive_some() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_marked(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.count(scope["method"], route, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            if scope["path"] not in OPEN_PATHS:
                scope["owner"] = self._owner(headers)
                held = 0 if is_archive else size
            if size > limit:
                raise Refused(too_large, status=413)
            if held > MiB and self._body_bytes + held > MAX_BODIES:
                raise Refused("The service is receiving too much at once.", status=503)
        except Refused as refusal:
            await response_for(refusal)(scope, receive, send_marked)
            return
        self._body_bytes += held
        try:
            await self._app(scope, receive_some, send_marked)
        except asyncio.CancelledError:
            if has_answered:
                raise
            # Only a server that is stopping cancels, and would answer 500, which no client tries again.
            await response_for(Refused("The service is stopping.", status=503))(scope, receive, send_marked)
        finally:
            self._body_bytes -= held
