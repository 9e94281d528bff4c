"""The service as an ASGI application."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from fastapi import FastAPI
from starlette.types import ASGIApp

from orchard_gym.sandboxes.service.errors import handle_errors
from orchard_gym.sandboxes.service.fleet import Fleet
from orchard_gym.sandboxes.service.guard import OPEN_PATHS, Guard
from orchard_gym.sandboxes.service.metrics import Metrics
from orchard_gym.sandboxes.service.routes import about, commands, files, lifecycle, terminal
from orchard_gym.sandboxes.service.terminals.opening import Places


def make_app(fleet: Fleet, keys: Sequence[str], *, idle_seconds: float) -> ASGIApp:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tending = asyncio.create_task(fleet.tend())
        yield
        tending.cancel()
        await fleet.close()

    app = FastAPI(
        title="orchard-gym sandboxes",
        description="The API of Orchard Env, with routes added to list, fork and keep a shell's state.",
        version=about.VERSION,
        lifespan=lifespan,
        redoc_url=None,
        # Routes are tried in order, so the busiest come first.
        routes=[
            route
            for subject in (commands, files, lifecycle, terminal, about)
            for route in subject.router.routes
        ],
    )
    app.state.fleet, app.state.idle_seconds, app.state.metrics = fleet, idle_seconds, Metrics(fleet)
    app.state.terminals = Places()
    handle_errors(app)
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"key": {"type": "apiKey", "in": "header", "name": "X-API-Key"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
    return Guard(app, keys, app.state.metrics)
