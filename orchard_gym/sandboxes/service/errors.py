"""Errors as responses: `detail` for people, and `error` for programs."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.sandboxes.protocol import SandboxWrecked
from orchard_gym.sandboxes.requests import Refused, encode_error
from orchard_gym.sandboxes.service.fleet import NeverStarted

_STATUS_BY_CODE = {
    "ENOENT": 404,
    "EFBIG": 413,
    "ENOSPC": 507,
    "sandbox_lost": 410,
    "sandbox_evicted": 410,
    "image_unavailable": 410,
    "quota_full": 503,
}
_STATUS_BY_KIND = {"file": 400, "input": 400, "wrecked": 410, "fork": 409, "fault": 500}


class StillRunning(Exception):
    """The request goes on. The same request again waits for it."""


def response_for(error: Exception) -> JSONResponse:
    encoded = encode_error(error)
    encoded["message"] = encoded["message"].encode(errors="replace").decode()
    status = encoded.get("status") or _STATUS_BY_CODE.get(
        encoded.get("code", ""), _STATUS_BY_KIND[encoded["kind"]]
    )
    if getattr(error, "may_pass", False):
        status = 503
    elif isinstance(error, NeverStarted):
        status = 410
    detail = f"{encoded['message']}: {encoded['path']}" if "path" in encoded else encoded["message"]
    headers = {"Retry-After": "2"} if status == 503 else None
    return JSONResponse({"detail": detail, "error": encoded}, status, headers)


def handle_errors(app: FastAPI) -> None:
    async def failed(request: Request, error: Exception) -> JSONResponse:
        return response_for(error)

    async def invalid(request: Request, error: Any) -> JSONResponse:
        # Without the input, which may be huge.
        problems = [f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in error.errors()[:5]]
        return response_for(Refused("; ".join(problems), status=422))

    async def still_running(request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": "Still running. Send the same request again."}, 202)

    for kind in (Fault, ForkError, SandboxWrecked, OSError, ValueError, Exception):
        app.add_exception_handler(kind, failed)
    app.add_exception_handler(RequestValidationError, invalid)
    app.add_exception_handler(StillRunning, still_running)
