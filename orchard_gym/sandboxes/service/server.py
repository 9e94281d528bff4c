"""Start the service."""

import contextlib
import os
import re
import resource
import secrets
import socket
from collections.abc import Callable

import uvicorn

from orchard_gym.core.errors import InputError
from orchard_gym.sandboxes import runtimes
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.sandboxes.service.app import make_app
from orchard_gym.sandboxes.service.fleet import Fleet
from orchard_gym.sandboxes.service.held_fleet import HeldFleet
from orchard_gym.sandboxes.service.terminals.opening import MAX_TERMINALS

_DESCRIPTORS_EACH = 5  # a local sandbox's four, and its client's connection
_DESCRIPTORS_BESIDE = 256 + 3 * MAX_TERMINALS


def serve(
    runtime: str, host: str, port: int, *, idle_seconds: float, max_sandboxes: int, say: Callable[[str], None]
) -> None:
    keys = _keys()
    limit = _room_for(max_sandboxes)
    fleet = _fleet(runtimes.check_runtime(runtime), limit)
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, UnicodeError) as error:
        raise InputError(f"The service cannot listen on {host}, port {port}: {error}") from None
    if not keys:
        keys = [secrets.token_urlsafe(24)]
        say(f"ORCHARD_API_KEY is not set, so clients need this one:\n  export ORCHARD_API_KEY={keys[0]}")
    if limit < max_sandboxes:
        say(f"`ulimit -n` leaves room for only {limit} sandboxes.")
    config = uvicorn.Config(
        make_app(fleet, keys, idle_seconds=idle_seconds),
        log_level="warning",
        access_log=False,  # a terminal's URL may hold the key
        server_header=False,
        proxy_headers=False,
        backlog=4096,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
        ws_max_size=2**22,
    )
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    say(f"Serving {fleet.runtime} sandboxes at {url} (API docs: {url}/docs)")
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _keys() -> list[str]:
    keys = [key.strip() for key in os.environ.get("ORCHARD_API_KEY", "").split(",") if key.strip()]
    if not all(re.fullmatch("[!-~]+", key) for key in keys):
        raise InputError("A key in ORCHARD_API_KEY may hold only printable ASCII, without spaces.")
    return keys


def _room_for(wanted: int) -> int:
    """How many sandboxes the limit on open files allows, once it is raised."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted * _DESCRIPTORS_EACH + _DESCRIPTORS_BESIDE
    if 0 <= soft < needed:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard) if hard >= 0 else needed, hard))
        return max(
            (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _DESCRIPTORS_BESIDE) // _DESCRIPTORS_EACH, 1
        )
    return wanted


def _fleet(runtime: str, limit: int) -> Fleet:
    """Fails now if the runtime cannot work."""
    if "://" in runtime:
        raise InputError("A service cannot serve another. Give clients that one's URL.")
    if runtime == "kubernetes":
        runtimes.load_backend(runtime)
        from orchard_gym.sandboxes.kubernetes.cluster import connect
        from orchard_gym.sandboxes.service.pod_fleet import PodFleet

        return PodFleet(connect(), limit)
    if runtime in ("auto", "local"):
        runtime, sandbox = runtimes.start_first(runtime, SandboxSpec())
        sandbox.close()
    if runtime == "local":
        from orchard_gym.sandboxes.local.sandbox import ServedSandbox

        return HeldFleet(runtime, ServedSandbox, limit)
    if runtime == "docker":
        from orchard_gym.sandboxes import docker

        docker.connect()
    if runtime == "apptainer":
        from orchard_gym.sandboxes.apptainer.program import find_apptainer

        find_apptainer()
    return HeldFleet(runtime, runtimes.load_backend(runtime), limit)
