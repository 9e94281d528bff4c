"""What the routes share."""

import asyncio
import hashlib
import re
import secrets
from collections.abc import Awaitable
from typing import Any, TypeVar

from fastapi import Request as HttpRequest

from orchard_gym.sandboxes.requests import Record, Request
from orchard_gym.sandboxes.service.errors import StillRunning
from orchard_gym.sandboxes.service.fleet import Fleet

T = TypeVar("T")

SANDBOX = "/sandboxes/{sandbox_id}"


def _header(name: str, description: str) -> dict[str, Any]:
    return {"name": name, "in": "header", "schema": {"type": "string"}, "description": description}


# Described by hand, since parameters that FastAPI reads itself would add a fifth to a command's time.
_KEY = _header("Idempotency-Key", "A retry with the same key gets the first request's result.")
_PREFER = _header("Prefer", "With `wait=SECONDS` and an idempotency key: answer 202 if it takes longer.")
REPEATABLE = {"parameters": [_KEY]}
POLLABLE = {"parameters": [_KEY, _PREFER]}


def fleet_of(http: HttpRequest) -> Fleet:
    fleet: Fleet = http.app.state.fleet
    return fleet


def request_id(http: HttpRequest) -> str:
    """The same for all requests with one idempotency key."""
    key = http.headers.get("idempotency-key")
    return hashlib.sha256(key.encode()).hexdigest()[:24] if key else secrets.token_hex(12)


async def within_preference(http: HttpRequest, work: Awaitable[T]) -> T:
    preferred = re.search(r"\bwait=(\d{1,6})\b", http.headers.get("prefer", ""), re.ASCII)
    if not preferred or "idempotency-key" not in http.headers:
        return await work
    try:
        async with asyncio.timeout(max(int(preferred[1]), 1)):
            return await work
    except TimeoutError:
        raise StillRunning from None


async def ask(http: HttpRequest, sandbox_id: str, request: Request) -> Record:
    return (await fleet_of(http).submit(http.scope["owner"], sandbox_id, request)).checked()
