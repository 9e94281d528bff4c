"""Where a context may go."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

PUBLIC_WEB = "*"
BLANK = "about:blank"

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"(\*\.)?[\w.-]+|[0-9a-f:.]+", re.ASCII)
# Under `PUBLIC_WEB`, what a page loads from hosts like these is looked at too.
_MAYBE_PRIVATE = (
    "0.*",
    "10.*",
    "100.*",
    "127.*",
    "169.254.*",
    "172.*",
    "192.168.*",
    "[*",
    "*localhost*",
    "*.internal*",
)

Origin = tuple[str, str, int]


def origin_of(url: str) -> Origin:
    """Raises a `ValueError` unless it is an http or https URL."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme in _PORTS and _HOST.fullmatch(host):
            return parts.scheme, host, parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    raise ValueError(f"{url[:200]!r} is not an http or https address")


def is_own_host(host: str) -> bool:
    """Whether requests to it are answered in this process."""
    return host.endswith(".test")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _is_public(host: str) -> bool:
    if is_loopback(host):
        return False
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return True  # a proxy may know it
    return all(ipaddress.ip_address(address[0]).is_global for *_, address in found)


class Origins:
    """Each entry is an origin, whose host may start with `*.`, or `*` for every public host."""

    def __init__(self, entries: Iterable[str]) -> None:
        entries = list(entries)
        self._has_public_web = PUBLIC_WEB in entries
        self._named = [origin_of(entry) for entry in entries if entry != PUBLIC_WEB]
        self.servers = frozenset(origin for origin in self._named if not is_own_host(origin[1]))
        self.uses_network = self._has_public_web or bool(self.servers)

    def allows(self, url: str) -> bool:
        try:
            scheme, host, port = origin_of(url)
        except ValueError:
            return False
        return any(
            (scheme, port) == (named[0], named[2])
            and (host == named[1] or (named[1][0] == "*" and host.endswith(named[1][1:])))
            for named in self._named
        ) or (self._has_public_web and not is_own_host(host) and _is_public(host))

    def names(self, url: str) -> bool:
        """Whether its origin is given outright, and not by a wildcard."""
        try:
            return origin_of(url) in self._named
        except ValueError:
            return False

    def proxy(self) -> dict[str, str]:
        """A proxy that does not exist, for all else. It also holds for sockets, workers and redirects."""
        if self._has_public_web:
            return {}
        rules = [
            f"{each}://{f'[{host}]' if ':' in host else host}:{port}"
            for scheme, host, port in sorted(self.servers)
            for each in (scheme, scheme.replace("http", "ws"))
        ]
        return {
            "proxyServer": "http://refused.invalid:1",
            "proxyBypassList": ";".join(["<-loopback>", *rules]),
        }

    def patterns(self) -> list[dict[str, str]]:
        """The requests that wait for our answer."""
        hosts = ["*.test/*", *(_MAYBE_PRIVATE if self._has_public_web else ())]
        return [{"resourceType": "Document"}, *({"urlPattern": f"*://{host}"} for host in hosts)]
