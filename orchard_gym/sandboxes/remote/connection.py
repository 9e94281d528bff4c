"""HTTP to a sandbox service. Every request has an idempotency key and a time limit."""

import contextlib
import functools
import json
import math
import os
import random
import re
import secrets
import time
from pathlib import Path
from typing import Any

from orchard_gym.core.errors import Fault, InputError, describe
from orchard_gym.core.stopping import check_not_stopped
from orchard_gym.sandboxes.remote import wire
from orchard_gym.sandboxes.requests import Refused, decode_error

_FIRST_PATIENCE = 3.0  # a wrong URL should not take a minute to show
_SLACK = 20.0  # how much later than promised a response may begin
_PASSING = (429, 502, 503, 504)
_jitter = random.Random()  # apart from the user's seeded generator


def connect(url: str) -> "Connection":
    key = (os.environ.get("ORCHARD_API_KEY") or os.environ.get("SANDBOX_API_KEY") or "").split(",")[0].strip()
    if not re.fullmatch("[!-~]*", key):
        raise InputError("ORCHARD_API_KEY may hold only printable ASCII, without spaces.")
    text = os.environ.get("ORCHARD_SERVICE_PATIENCE") or "60"
    try:
        patience = float(text)
    except ValueError:
        patience = math.nan
    if not 0 < patience < 2**31:
        raise InputError(f"ORCHARD_SERVICE_PATIENCE must be a number of seconds, not {text!r}.")
    return _connect(os.getpid(), url, key, patience)


@functools.cache
def _connect(pid: int, url: str, key: str, patience: float) -> "Connection":
    return Connection(url, key, patience)


class Connection:
    """Shared by all threads.

    Attributes:
        about: What the service says of itself.
        patience: For how many seconds a request is tried again, if it gets no answer or a 503.
    """

    def __init__(self, url: str, key: str, patience: float) -> None:
        self.url, self.patience = url, patience
        self._headers = {"X-API-Key": key} if key else {}
        self._wire = wire.Wire(url)
        self.about = self.json(
            "GET", "/", patience=min(patience, _FIRST_PATIENCE), code="sandbox_unavailable"
        )
        if "service" not in self.about:
            raise Fault(f"{url} is no sandbox service.", code="sandbox_unavailable")

    def json(self, method: str, path: str, body: object = None, **options: Any) -> dict[str, Any]:
        data = self.request(method, path, None if body is None else json.dumps(body).encode(), **options)
        with contextlib.suppress(ValueError):
            if isinstance(fields := json.loads(data), dict):
                return fields
        message = f"{self.url} is no sandbox service: it answered {method} {path} with {data[:80]!r}."
        raise Fault(message, code=options.get("code", "sandbox_lost"))

    def request(
        self,
        method: str,
        path: str,
        body: bytes | Path | None = None,
        *,
        content_type: str = "application/json",
        wait: int = 2,
        limit: float = 3600,
        patience: float | None = None,
        code: str = "sandbox_lost",
    ) -> bytes:
        """The body of the response, or the error that it names.

        Args:
            wait: Seconds after which the service is to say "still running", to show that it is there.
            limit: For how many seconds it may go on saying so.
            code: For the fault, if the service cannot be reached.
        """
        patience = self.patience if patience is None else patience
        headers = self._headers | {"Idempotency-Key": secrets.token_hex(16), "Prefer": f"wait={wait}"}
        if body is not None:
            headers["Content-Type"] = content_type
        start = heard_at = time.monotonic()
        failures = 0
        while True:
            pause = 0.0
            try:
                response = self._send(method, path, body, headers, wait)
            except wire.ERRORS as error:
                cause = describe(error)
                trouble: Exception = Fault(f"The service at {self.url} does not answer: {cause}", code=code)
            else:
                if response.status == 200:
                    return response.data
                if response.status == 202 and time.monotonic() < start + limit:
                    check_not_stopped()
                    heard_at, failures = time.monotonic(), 0
                    continue
                trouble = self._error(response, code)
                if response.status not in _PASSING:
                    raise trouble
                retry_after = response.retry_after
                pause = min(int(retry_after), 30) if retry_after.isdecimal() else 0
            # The first retry is always made, and at once: a kept connection may just have been closed.
            if failures and time.monotonic() >= heard_at + patience:
                raise Fault(str(trouble), code=code) if isinstance(trouble, Refused) else trouble
            pause = max(pause, min(0.05 * (2**failures - 1), 2)) * _jitter.uniform(1, 1.3)
            _sleep(min(pause, heard_at + patience - time.monotonic()))
            failures = min(failures + 1, 10)

    def _send(
        self, method: str, path: str, body: bytes | Path | None, headers: dict[str, str], wait: float
    ) -> wire.Response:
        slack = min(self.patience, _SLACK)
        return self._wire.send(method, path, body, headers, connect_timeout=slack, timeout=wait + slack)

    def _error(self, response: wire.Response, code: str) -> Exception:
        if response.status in (401, 403):
            what = (
                "refuses the key in ORCHARD_API_KEY" if self._headers else "wants a key. Set ORCHARD_API_KEY"
            )
            return Fault(f"The service at {self.url} {what}.", code="sandbox_unavailable")
        if response.status == 202:
            return Fault(f"The service at {self.url} does not finish a request.", code=code)
        detail = response.data[:500].decode(errors="replace")
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
            fields = json.loads(response.data)
            detail = str(fields["detail"])
            return decode_error(fields["error"])
        return Refused(
            f"The service at {self.url} answered {response.status}: {detail}", status=response.status
        )


def _sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        check_not_stopped()
        time.sleep(min(left, 0.2))
