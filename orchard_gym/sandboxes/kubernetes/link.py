"""The one lasting connection to a pod's agent. When it drops, it is made again, and requests go on."""

import contextlib
import itertools
import select
import socket
import threading
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

import websocket

from orchard_gym.core.errors import Fault, describe
from orchard_gym.sandboxes.kubernetes import bundle, frames, layout, status
from orchard_gym.sandboxes.kubernetes.cluster import TIMEOUT, Cluster
from orchard_gym.sandboxes.requests import Record, Request, decode_error, encode_error

_STDIN, _STDOUT = b"\0", b"\1"
_CHUNK = 1 << 18
_VERDICT_SECONDS = 15.0  # a node takes some seconds to say why a pod ended


class _Asked(NamedTuple):
    request: Request
    answers: "list[Future[Record]]"


class Link:
    """A thread of its own does all the talking.

    Attributes:
        failure: What every request now gets.
    """

    def __init__(self, cluster: Cluster, name: str, uid: str, *, keeps_alive: bool) -> None:
        self.uid = uid
        self.failure: Exception | None = None
        self._cluster, self._name = cluster, name
        self._ping = Request("touch" if keeps_alive else "ping")
        self._numbers = itertools.count(1)
        self._lock = threading.RLock()  # the collector may end a sandbox on any thread
        self._pending: dict[int, _Asked] = {}
        self._bell, self._bell_pull = socket.socketpair()
        self._bell_pull.setblocking(False)
        self._heard_at = time.monotonic()
        threading.Thread(target=self._main, name="orchard-link", daemon=True).start()

    def submit(self, request: Request) -> "Future[Record]":
        """As `Session.submit`. A request that must not be carried out twice needs an id."""
        answer: Future[Record] = Future()
        with self._lock:
            if self.failure:
                answer.set_result(Record(error=encode_error(self.failure)))
            # A client that polls must not have the request, and later its output, sent for each poll.
            elif request.id and (same := [a for a in self._pending.values() if a.request == request]):
                same[0].answers[:] = [*(each for each in same[0].answers if not each.cancelled()), answer]
            else:
                self._pending[next(self._numbers)] = _Asked(request, [answer])
                self._ring()
        return answer

    def close(self) -> None:
        self._fail(Fault("The sandbox is closed.", code="sandbox_lost"))

    def _ring(self) -> None:
        with contextlib.suppress(OSError):
            self._bell_pull.send(b".")

    def _fail(self, error: Exception) -> None:
        with self._lock:
            if self.failure:
                return
            self.failure, pending, self._pending = error, self._pending, {}
            self._ring()
        for asked in pending.values():
            _settle(asked, Record(error=encode_error(error)))

    def _main(self) -> None:
        with self._bell, self._bell_pull:
            try:
                self._stay_connected()
            except Exception as error:
                self._fail(Fault(f"The sandbox was lost: {describe(error)}", code="sandbox_lost"))

    def _stay_connected(self) -> None:
        while not self.failure:
            try:
                connection = self._cluster.open_exec(
                    self._name, layout.AGENT, ["python3", "-ISc", bundle.RELAY]
                )
                with contextlib.closing(connection.sock):
                    self._converse(connection)
                return
            except (OSError, websocket.WebSocketException) as error:
                trouble = describe(error)
                if getattr(error, "status_code", None) == 403:  # a 401 passes once the token is renewed
                    raise PermissionError(
                        "the cluster does not allow `get` and `create` on pods/exec."
                    ) from None
            self._await_running(trouble)

    def _await_running(self, trouble: str) -> None:
        """Return when connecting again makes sense, or fail."""
        while not self.failure:
            silence = time.monotonic() - self._heard_at
            pod = None
            try:
                pod = self._cluster.get(self._name, self.uid)
                if error := status.ending(pod):
                    self._fail(error)
            except Fault as fault:
                trouble = str(fault)
            if silence > self._cluster.settings.grace and not (pod and status.ended_at(pod) and silence < 60):
                self._fail(Fault(f"The sandbox cannot be reached: {trouble}", code="sandbox_lost"))
            time.sleep(min(0.05 + silence / 10, 2))
            if pod and status.is_running(pod):
                return

    def _converse(self, connection: Any) -> None:
        poll = select.poll()
        for source in (self._bell, connection.sock):
            poll.register(source, select.POLLIN)
        unpacker, sent, said = frames.Unpacker(), set[int](), b""
        interval = min(self._cluster.settings.grace / 4, 5)
        alive_at = pinged_at = time.monotonic()
        while not self.failure:
            with self._lock:
                sent &= self._pending.keys()
                unsent = {n: asked.request for n, asked in self._pending.items() if n not in sent}
            sent |= unsent.keys()
            if time.monotonic() > pinged_at + interval:
                unsent[0], pinged_at = self._ping, time.monotonic()
            while unsent:
                number = min(unsent)
                if _send(connection, number, unsent.pop(number)) > _CHUNK:
                    alive_at = time.monotonic()
            if not getattr(connection.sock, "pending", int)():  # TLS may have read ahead
                ready = dict(poll.poll(interval * 1000))
                if self._bell.fileno() in ready:
                    self._bell.recv(4096)
                if connection.sock.fileno() not in ready:
                    if time.monotonic() > alive_at + TIMEOUT:
                        raise TimeoutError("its agent does not answer")
                    continue
            opcode, data = connection.recv_data(control_frame=True)
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                raise ConnectionError(f"the connection ended. {said.decode(errors='replace')}")
            if opcode == websocket.ABNF.OPCODE_BINARY and data[:1] != _STDOUT:
                said = (said + data[1:])[-1000:]
            elif opcode == websocket.ABNF.OPCODE_BINARY and len(data) > 1:
                alive_at = self._heard_at = time.monotonic()
                for fields in unpacker.feed(data[1:]):
                    self._receive(fields.pop("number"), Record(**fields))

    def _receive(self, number: int, record: Record) -> None:
        if record.error and record.error["kind"] == "wrecked":
            self._fail(self._blame(decode_error(record.error)))
        with self._lock:
            asked = self._pending.pop(number, None)
        if asked:
            _settle(asked, record)

    def _blame(self, otherwise: Exception) -> Exception:
        """The agent saw the shell end, but cannot know whether the cluster ended it."""
        deadline = time.monotonic() + _VERDICT_SECONDS
        while not (error := status.ending(self._cluster.get(self._name, self.uid))):
            if time.monotonic() > deadline:
                return otherwise
            time.sleep(0.2)
        return error


def _send(connection: Any, number: int, request: Request) -> int:
    frame = frames.pack({"number": number, **vars(request)})
    for start in range(0, len(frame), _CHUNK):
        connection.send_binary(_STDIN + frame[start : start + _CHUNK])
    return len(frame)


def _settle(asked: _Asked, record: Record) -> None:
    for answer in asked.answers:
        if answer.set_running_or_notify_cancel():
            answer.set_result(record)
