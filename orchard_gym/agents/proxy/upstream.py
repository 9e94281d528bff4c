"""The model's server: where it is, its key, and what every request to it gets."""

import asyncio
import base64
import functools
import json
import math
import os
import re
import urllib.parse
import urllib.request
from typing import Any

import aiohttp
from yarl import URL

from orchard_gym.core.errors import InputError

_OPENAI_URL = "https://api.openai.com/v1"
_ANTHROPIC_HOST = "api.anthropic.com"
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as "none"

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, asyncio.Task[None]]] = {}


class Upstream:
    """Shared by all episodes.

    Args:
        model: Replaces the model that a request names.
        timeout: The longest silence from the server, in seconds.
        request: Fields to set in every request.
        input_price: For a million tokens, as is `output_price`.
    """

    def __init__(
        self,
        model: str | None,
        base_url: str | None,
        *,
        api_key_env: str,
        timeout: float,
        request: dict[str, Any],
        input_price: float | None,
        output_price: float | None,
    ) -> None:
        self.model = model
        self.request = request
        self.key = os.environ.get(api_key_env, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):  # the HTTP library's error would quote it
            raise InputError(f"{api_key_env} holds characters that no key has.")
        try:
            json.dumps(request)
        except (TypeError, ValueError) as error:
            raise InputError(f"The fields for every request must be JSON: {error}.") from None
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or (_OPENAI_URL if self.key else None)
        self._made_with: dict[str, Any] = {
            "base_url": base_url,
            "api_key_env": api_key_env,
            "timeout": timeout,
            "request": request,
            "input_price": input_price,
            "output_price": output_price,
        }
        self._url = _parse_url(base_url) if base_url else None
        self._proxy = _proxy_for(self._url) if self._url else None
        self._timeout = aiohttp.ClientTimeout(total=None, connect=timeout, sock_read=timeout)
        self._prices = {"prompt_tokens": input_price, "completion_tokens": output_price}
        in_json = json.dumps(self.key)[1:-1]
        spellings = {self.key, in_json, in_json.replace("/", r"\/"), urllib.parse.quote(self.key, safe="")}
        self._spellings = [spelling.encode() for spelling in sorted(spellings, key=len, reverse=True)]
        self._password, self._login = "", b""
        if self._url and self._url.password:
            self._password = self._url.password
            self._login = base64.b64encode(f"{self._url.user or ''}:{self._password}".encode())

    def __deepcopy__(self, memo: object) -> "Upstream":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the key, which another process reads from its own variables."""
        return functools.partial(Upstream, **self._made_with), (self.model,)

    async def send(
        self, method: str, path: str, query: str, headers: dict[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        if (base := self._url) is None:
            raise InputError(
                f"The harness asked for a model. Set {self._made_with['api_key_env']}, "
                "or give the base URL of a server that needs no key."
            )
        url = base.with_path(base.raw_path.rstrip("/") + path, encoded=True)
        url = url.with_query([*base.query.items(), *urllib.parse.parse_qsl(query)])
        headers = headers | ({"content-type": "application/json"} if body else {})
        is_anthropic = base.host == _ANTHROPIC_HOST
        if self.key and (is_anthropic or path.startswith("/messages")):
            headers["x-api-key"] = self.key
        # Anthropic takes a bearer for an OAuth token, and a URL's password needs the header for itself.
        if self.key and not (is_anthropic or base.user or base.password):
            headers["authorization"] = f"Bearer {self.key}"
        options: dict[str, Any] = {"proxy": self._proxy, "timeout": self._timeout}
        return await _session().request(
            method, url, headers=headers, data=body, allow_redirects=False, **options
        )

    def is_secret(self, variable: str, value: str) -> bool:
        """Whether a variable holds the key, or a URL with the server's password."""
        if variable == self._made_with["api_key_env"]:
            return True
        has_key = len(self.key) >= _SHORTEST_SECRET and self.key in value
        return has_key or bool(self._password and f":{self._password}@" in urllib.parse.unquote(value))

    def mask(self, data: bytes, *, is_error: bool = False) -> bytes:
        """Without the key. A placeholder stays in a reply, where it is one of the model's words."""
        if self._login and is_error:
            data = data.replace(self._login, b"[key]")
            data = re.sub(rb"(?<!\w)%b(?!\w)" % re.escape(self._password.encode()), b"[key]", data)
        if len(self.key) >= _SHORTEST_SECRET:
            for spelling in self._spellings:
                data = data.replace(spelling, b"[key]")
        elif self.key and is_error:
            data = re.sub(rb"(?<!\w)%b(?!\w)" % re.escape(self.key.encode()), b"[key]", data)
        return data

    def cost(self, details: dict[str, Any]) -> dict[str, float]:
        costs = [
            price * details[name] / 1e6
            for name, price in self._prices.items()
            if price is not None and name in details
        ]
        return {"cost": sum(costs)} if costs else {}


def _parse_url(base_url: str) -> URL:
    if not base_url.startswith(("http://", "https://")):
        raise InputError("The base URL must start with http:// or https://.")
    try:
        url = URL(base_url)
    except ValueError:  # its text may quote a password
        raise InputError("The base URL has a host or a port that cannot be used.") from None
    if not url.host:
        raise InputError("The base URL names no host.")
    # Anthropic's own clients take its address without the version.
    return url.with_path("/v1") if url.host == _ANTHROPIC_HOST and url.path == "/" else url


def _proxy_for(url: URL) -> str | None:
    """Looked up once: aiohttp would do it on a thread for every request."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        # vLLM and llama.cpp drop an idle connection after 5 s, and a request sent just then would be lost.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        _sessions[loop] = session, loop.create_task(_close_with_the_loop(session))
    return _sessions[loop][0]


async def _close_with_the_loop(session: aiohttp.ClientSession) -> None:
    loop = asyncio.get_running_loop()
    try:
        await asyncio.sleep(math.inf)
    except asyncio.CancelledError:
        del _sessions[loop]
        await session.close()
        raise
