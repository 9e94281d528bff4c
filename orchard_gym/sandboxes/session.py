"""A sandbox that many ask things of. It takes requests in order, and none twice."""

import collections
import contextlib
import dataclasses
import errno
import hashlib
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from orchard_gym.core import stopping
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes import parts
from orchard_gym.sandboxes.execution import execute
from orchard_gym.sandboxes.protocol import MiB, Sandbox, SandboxWrecked
from orchard_gym.sandboxes.requests import MAX_OUTPUT, Record, Refused, Request, encode_error

MAX_WAITING = 64
MAX_WAITING_BYTES = 48 * MiB  # a pod's agent has little memory
KEPT_IDS = 20_000
KEPT_RECORDS = 1000
KEPT_BYTES = 4 * MiB  # and the latest record, whatever its size

Outcome = tuple[dict[str, Any], bytes]


@dataclasses.dataclass
class _Job:
    record: Record
    work: Callable[[], Outcome] | None
    id: str = ""
    size: int = 0  # of its request, and then of its record
    waiters: list["Future[Record]"] = dataclasses.field(default_factory=list)


class Session:
    """Carries out `run`, `execute`, `read` and `write`; `find` looks up an earlier request by its id.

    Attributes:
        failure: Why the sandbox can no longer be used.
        used_at: When a request last came or ended, on the monotonic clock.
    """

    def __init__(self, sandbox: Sandbox, workdir: str, threads: Executor) -> None:
        self.sandbox = sandbox
        self.failure: Exception | None = None
        self.used_at = time.monotonic()
        self._workdir = workdir
        self._threads = threads
        self._lock = threading.Lock()
        self._stop = stopping.Stop()
        self._queue: collections.deque[_Job] = collections.deque()  # the first one is running
        self._digests: dict[str, bytes] = {}
        self._jobs: dict[str, _Job] = {}
        self._kept: collections.deque[_Job] = collections.deque()
        self._kept_bytes = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def submit(self, request: Request) -> "Future[Record]":
        """Returns at once. Errors come in the record, and the future may be cancelled."""
        answer: Future[Record] = Future()
        with self._lock:
            self.used_at = time.monotonic()
            try:
                job = self._job_for(request)
            except Refused as refusal:
                job = _Job(Record(completed_at=time.time(), error=encode_error(refusal)), None)
            if request.wait and job.record.completed_at is None:
                job.waiters = [*(waiter for waiter in job.waiters if not waiter.cancelled()), answer]
            else:
                answer.set_result(dataclasses.replace(job.record))
        return answer

    def call(self, work: Callable[[], object]) -> "Future[Record]":
        """Run something in its turn among the requests."""

        def without_result() -> Outcome:
            work()
            return {}, b""

        answer: Future[Record] = Future()
        with self._lock:
            self._enqueue(_Job(Record(), without_result, waiters=[answer]))
        return answer

    def close(self) -> "Future[Record]":
        """Break off what runs, drop what waits, and close the sandbox."""
        answer: Future[Record] = Future()
        with self._lock:
            self.failure = Fault("The sandbox was deleted.", code="sandbox_lost")
            self._stop.set()
            self._enqueue(_Job(Record(), None, waiters=[answer]))
        return answer

    def perform(self, request: Request) -> Outcome:
        arguments = request.arguments
        if request.action in ("run", "execute"):
            limits = {"timeout": arguments["timeout"], "max_output": min(arguments["max_output"], MAX_OUTPUT)}
            if request.action == "run":
                ran = self.sandbox.run(arguments["command"], **limits)
                return {"exit_code": ran.exit_code, "timed_out": ran.timed_out}, ran.output.encode()
            done = execute(self.sandbox, self._workdir, arguments["script"], **limits)
            stdout = done.stdout.encode()
            result = {"exit_code": done.exit_code, "timed_out": done.timed_out, "stdout_size": len(stdout)}
            return result, stdout + done.stderr.encode()
        path = arguments["path"]
        try:
            return {}, self._use_file(request, path)
        except OSError as error:  # a backend of the user's own may leave these out
            raise OSError(error.errno or errno.EIO, error.strerror or str(error), path) from None

    def _use_file(self, request: Request, path: str) -> bytes:
        arguments = request.arguments
        if request.action == "read":
            size = min(arguments["max_bytes"], parts.PART)
            if arguments.get("offset") is None:
                return self.sandbox.read(path, max_bytes=size)
            return parts.read_part(self.sandbox, self._workdir, path, arguments["offset"], size)
        if arguments.get("append"):
            parts.append(self.sandbox, self._workdir, path, request.data)
        else:
            self.sandbox.write(path, request.data)
        return b""

    def _job_for(self, request: Request) -> _Job:
        is_lookup = request.action == "find"
        digest = b"" if is_lookup or not request.id else _digest(request)
        if request.id in self._digests:
            if not is_lookup and digest != self._digests[request.id]:
                raise Refused("This idempotency key was used for a different request.", status=422)
            if request.id not in self._jobs:
                raise Refused("This request was carried out, but its result is no longer kept.", status=410)
            return self._jobs[request.id]
        if is_lookup:
            raise Refused("There is no such job.", status=404)
        if len(self._queue) > MAX_WAITING:
            raise Refused(f"{MAX_WAITING} requests are waiting for this sandbox already.", status=503)
        size = len(request.data) + sum(sys.getsizeof(value) for value in request.arguments.values())
        if self._queue and size + sum(waiting.size for waiting in self._queue) > MAX_WAITING_BYTES:
            raise Refused("Too much data is waiting for this sandbox already.", status=503)
        record = Record(label=request.arguments.get("label", ""), created_at=time.time())
        job = _Job(record, lambda: self.perform(request), request.id, size)
        if request.id:
            self._digests[request.id], self._jobs[request.id] = digest, job
            if len(self._digests) > KEPT_IDS:
                del self._digests[next(iter(self._digests))]
        self._enqueue(job)
        return job

    def _enqueue(self, job: _Job) -> None:
        self._queue.append(job)
        if len(self._queue) == 1:
            self._threads.submit(self._work)

    def _work(self) -> None:
        has_more = True
        while has_more:
            job = self._queue[0]
            job.record.started_at = time.time()
            result, data, error = self._attempt(job.work)
            with self._lock:
                record = job.record
                record.result, record.data, record.error = result, data, error
                record.completed_at, self.used_at = time.time(), time.monotonic()
                waiters, job.waiters, job.work = job.waiters, [], None
                self._keep(job)
                self._queue.popleft()
                has_more = bool(self._queue)
            for waiter in waiters:
                if waiter.set_running_or_notify_cancel():
                    waiter.set_result(record)

    def _attempt(self, work: Callable[[], Outcome] | None) -> tuple[dict[str, Any], bytes, Any]:
        if work is None:
            with contextlib.suppress(Exception):
                self.sandbox.close()
            return {}, b"", None
        try:
            if self.failure is None:
                with stopping.heeding(self._stop):
                    return *work(), None
        except stopping.Stopped:
            pass
        except Exception as error:
            if isinstance(error, SandboxWrecked) or getattr(error, "code", None) == "sandbox_lost":
                self.failure = self.failure or error
            return {}, b"", encode_error(error)
        assert self.failure is not None
        return {}, b"", encode_error(self.failure)

    def _keep(self, job: _Job) -> None:
        if not job.id:
            return
        job.size = len(job.record.data) + len(job.record.label)
        self._kept.append(job)
        self._kept_bytes += job.size
        while len(self._kept) > 1 and (len(self._kept) > KEPT_RECORDS or self._kept_bytes > KEPT_BYTES):
            oldest = self._kept.popleft()
            self._kept_bytes -= oldest.size
            self._jobs.pop(oldest.id, None)


def _digest(request: Request) -> bytes:
    digest = hashlib.sha256(ascii((request.action, sorted(request.arguments.items()))).encode())
    digest.update(request.data)
    return digest.digest()[:16]
