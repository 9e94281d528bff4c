"""One episode's side of the proxy: the app that a harness's model client talks to."""

import asyncio
import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any

import pydantic_core
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from orchard_gym.agents.proxy.answer import Answer
from orchard_gym.agents.proxy.apis.base import MALFORMED, Api, Json, Reply
from orchard_gym.agents.proxy.apis.chat import Chat
from orchard_gym.agents.proxy.apis.messages import Messages
from orchard_gym.agents.proxy.apis.responses import Responses
from orchard_gym.agents.proxy.exchange import Call, Exchange, Outcome
from orchard_gym.agents.proxy.failures import failure_of, is_unreadable_call
from orchard_gym.agents.proxy.retries import Attempt, find_earlier
from orchard_gym.agents.proxy.tree import Prefixes, Tree
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.traces.format import ModelRequest

MAX_REQUEST_BYTES = 64 << 20
_UNRECORDED = {("POST", "/messages/count_tokens"), ("GET", "/models")}
_FORWARDED_HEADERS = ("anthropic-", "openai-beta")


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.answer = Answer().fail(status, message)


class Recording:
    """An ASGI app. It and `close` run on one event loop.

    Args:
        step: Gives the number of steps that the episode has run.

    Attributes:
        failure: Why the latest attempt failed, unless that was the model's or the harness's doing.
        last_reply: The latest assistant message that reached the harness.
        has_heard_model: It has replied, or has written a call that its server could not parse.
    """

    def __init__(self, upstream: Upstream, *, max_requests: int, step: Callable[[], int]) -> None:
        self._tree, self._prefixes = Tree(), Prefixes()
        self.nodes, self.images = self._tree.nodes, self._tree.images
        self.requests: list[ModelRequest] = []
        self.failure: Fault | InputError | None = None
        self.last_reply: Json | None = None
        self.has_heard_model = False
        self._upstream = upstream
        self._max_requests = max_requests
        self._step = step
        self._apis = {("POST", api.path): api for api in (Chat(), Responses(), Messages())}
        self._attempts: dict[tuple[str, bytes], list[Attempt]] = {}  # by path and the body's digest
        self._tasks: set[asyncio.Task[None]] = set()
        self._answered = self._unsettled = 0
        self._settled = asyncio.Event()
        self._served: set[tuple[str, str]] = set()  # the APIs and models that have replied
        self._is_closed = False

    @property
    def is_settled(self) -> bool:
        """Whether every request so far is recorded, or has failed."""
        return not self._unsettled

    async def close(self) -> None:
        """Cancels what is under way and refuses later requests. The records are final afterwards."""
        self._is_closed = True
        self._settled.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._attempts.clear()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._serve(scope, receive, send)
        except _Refused as refused:
            await refused.answer.send_to(receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = route = scope["method"], scope["path"].removeprefix("/v1")
        if route not in self._apis and route not in _UNRECORDED:
            served = ", ".join(f"/v1{api.path}" for api in self._apis.values())
            raise _Refused(404, f"The proxy does not serve this. It takes POST at {served}.")
        if (data := await _read_body(receive)) is None:
            return
        self._check_open()
        if route in _UNRECORDED:
            body = _encode(self._parse(data)) if method == "POST" else None
            await self._watch(Exchange(self._upstream, _call(scope, path, body))).send_to(receive, send)
        else:
            attempt = await self._attempt_for(scope, self._apis[route], data)
            await attempt.answer.send_to(receive, send, functools.partial(self._deliver, attempt))

    def _check_open(self) -> None:
        if self._is_closed:
            raise _Refused(400, "The episode has ended.")

    def _watch(self, exchange: Exchange) -> Answer:
        self._tasks.add(exchange.task)
        exchange.task.add_done_callback(self._tasks.discard)
        return exchange.answer

    def _parse(self, data: bytes) -> Json:
        try:
            request = _decode(data)
        except (ValueError, RecursionError) as error:
            raise _Refused(400, f"The body is not valid JSON: {error}") from None
        if not isinstance(request, dict):
            raise _Refused(400, "The body must be a JSON object.")
        return request | {"model": self._upstream.model} if self._upstream.model else request

    async def _attempt_for(self, scope: Scope, api: Api, data: bytes) -> Attempt:
        headers = Headers(scope=scope)
        key = headers.get("idempotency-key") or None
        is_retry = headers.get("x-stainless-retry-count", "").lstrip("0").isdigit()
        attempts = self._attempts.setdefault((api.path, hashlib.sha256(data).digest()), [])
        if (attempt := find_earlier(attempts, key, is_retry=is_retry)) is None:
            # Those under way may yet fail, and leave room.
            while self._unsettled and self._answered + self._unsettled >= self._max_requests:
                self._settled.clear()
                await self._settled.wait()
                self._check_open()
            if self._answered >= self._max_requests:
                raise _Refused(400, f"The episode has used all of its {self._max_requests} model requests.")
            attempts.append(attempt := self._start(scope, api, data))
        if key:
            attempt.keys.add(key)
        return attempt

    def _start(self, scope: Scope, api: Api, data: bytes) -> Attempt:
        request = self._parse(data) | self._upstream.request
        if refusal := api.refusal(request):
            raise _Refused(400, refusal)
        hides_usage = api.ask_for_usage(request)
        if hides_usage or self._upstream.model or self._upstream.request:
            data = _encode(request)
        attempt = Attempt()
        settle = functools.partial(self._settle, attempt, api, request, self._step())
        call = _call(scope, api.path, data)
        attempt.answer = self._watch(
            Exchange(self._upstream, call, settle, api.stream(), hides_usage=hides_usage)
        )
        self._unsettled += 1
        return attempt

    def _settle(
        self, attempt: Attempt, api: Api, request: Json, step: int, outcome: Outcome, seconds: float
    ) -> None:
        self._unsettled -= 1
        self._settled.set()
        kind, body = (api.name, str(request.get("model"))), outcome.body or {}
        is_answered = outcome.status is not None and outcome.status < 300 and not body.get("error")
        self._answered += is_answered
        if not is_answered or (reply := _read_reply(api, body)) is None:
            attempt.has_failed = True
            self.has_heard_model |= is_unreadable_call(outcome)
            self.failure = failure_of(
                outcome, self._upstream, has_any_reply=bool(self._served), has_like_reply=kind in self._served
            )
            return
        self.failure = None
        self._served.add(kind)
        self.has_heard_model = True
        try:
            tools, messages = api.prompt(request)
            path = self._tree.add(tools, [*messages, reply.message])
            api.remember(request, body, [self.nodes[node].message for node in path])
        except MALFORMED:  # the server made sense of a request that fits no API
            return
        name = request.get("model") or body.get("model")
        details = ({"name": name} if name else {}) | reply.details | self._upstream.cost(reply.details)
        if isinstance(request.get("temperature"), int | float):  # a trainer needs it beside the logprobs
            details["temperature"] = request["temperature"]
        extends = self._prefixes.shorten(len(self.requests), details)
        attempt.record = ModelRequest(
            node=path[-1],
            api=api.name,
            step=step,
            seconds=seconds,
            model=details,
            extends=extends,
            is_delivered=False,
        )
        self.requests.append(attempt.record)
        if attempt.is_delivered:
            self._mark_delivered(attempt.record)

    def _deliver(self, attempt: Attempt) -> None:
        if self._is_closed:
            return
        attempt.is_delivered = True
        if attempt.record:
            self._mark_delivered(attempt.record)

    def _mark_delivered(self, record: ModelRequest) -> None:
        record.is_delivered = True
        self.last_reply = self.nodes[record.node].message
        self.failure = None


def _decode(data: bytes) -> Any:
    try:
        return pydantic_core.from_json(data)
    except ValueError:  # see `_encode`
        return json.loads(data)


def _encode(request: Json) -> bytes:
    try:
        return pydantic_core.to_json(request)  # several times as fast
    except ValueError:  # half of a surrogate pair, as a harness leaves where it cuts a text
        return json.dumps(request).encode()


def _read_reply(api: Api, body: Json) -> Reply | None:
    try:
        return api.reply(body)
    except MALFORMED:
        return None


def _call(scope: Scope, path: str, body: bytes | None) -> Call:
    given = Headers(scope=scope)
    headers = {name: ",".join(given.getlist(name)) for name in given if name.startswith(_FORWARDED_HEADERS)}
    return Call(scope["method"], path, scope["query_string"].decode("latin-1"), headers, body)


async def _read_body(receive: Receive) -> bytes | None:
    """None if the harness left first."""
    chunks, size = [], 0
    while (message := await receive())["type"] == "http.request":
        chunks.append(chunk := message.get("body", b""))
        if (size := size + len(chunk)) > MAX_REQUEST_BYTES:
            raise _Refused(413, f"The request is larger than {MAX_REQUEST_BYTES >> 20} MiB.")
        if not message.get("more_body"):
            return b"".join(chunks)
    return None
