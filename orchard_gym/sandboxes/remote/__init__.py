"""`runtime="http://…"`: sandboxes from `orchard-gym serve`, or from an Orchard Env."""

import re
import urllib.parse

from orchard_gym.core.errors import InputError
from orchard_gym.sandboxes.protocol import Sandbox, SandboxSpec
from orchard_gym.sandboxes.remote.connection import connect
from orchard_gym.sandboxes.remote.plain import PlainSandbox
from orchard_gym.sandboxes.remote.sandbox import RemoteSandbox
from orchard_gym.sandboxes.requests import SERVICE_NAME


def check_url(url: str) -> str:
    if "@" in url or "?" in url:  # the runtime is stored in traces
        raise InputError("A runtime's URL cannot hold a key or password. Set ORCHARD_API_KEY.")
    try:
        parts = urllib.parse.urlsplit(url)
        is_sound = (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.fragment
        )
    except ValueError:
        is_sound = False
    if not is_sound or not re.fullmatch("[!-~]+", url):
        raise InputError(f"A service's URL looks like http://host:8000, not {url!r}.")
    return url.rstrip("/")


def start(url: str, spec: SandboxSpec) -> Sandbox:
    connection = connect(url)
    if connection.about.get("service") == SERVICE_NAME:
        return RemoteSandbox(connection, spec)
    return PlainSandbox(connection, spec)
