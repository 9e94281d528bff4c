"""A context's requests: which are refused, which are answered here, and which are still under way."""

import base64
import http
import logging
import re
import time
from collections.abc import Callable

from orchard_gym.core.errors import Fault, describe
from orchard_gym.envs.gui.browser.channel import Channel
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.delivery import Delivery
from orchard_gym.envs.gui.browser.origins import Origins, is_own_host, origin_of
from orchard_gym.envs.gui.browser.web import NOT_FOUND, Request, Response

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_BLOCKING = "#__orchard"  # page/time.js marks a synchronous request so
_ENDLESS_TYPES = ("EventSource", "Media")
_UNREACHABLE = re.compile(
    "ERR_(CONNECTION_(REFUSED|TIMED_OUT)|NAME_NOT_RESOLVED|ADDRESS_UNREACHABLE|INTERNET)"
)
_BROKEN = re.compile("ERR_(CONNECTION_|EMPTY_RESPONSE|TIMED_OUT)")
_PHRASES = {status.value: status.phrase for status in http.HTTPStatus}

_log = logging.getLogger("orchard_gym")


class Network:
    """Attributes:
    pending: Requests to real servers that are worth waiting for, each with its tab and its start.
    lingering: Those that are not, such as event streams and long polls.
    unreachable: The first server that a page needed and that could not be reached.
    has_failed: Whether a real server has answered with an error of its own, or hung up.

    Args:
        before_write: Called before a request that may change a real server. It may raise.
    """

    def __init__(
        self,
        channel: Channel,
        origins: Origins,
        respond: Callable[[Request], Response],
        before_write: Callable[[], None] | None,
    ) -> None:
        self.origins = origins
        self.delivery = Delivery(channel)
        self.pending: dict[str, tuple[str, float]] = {}
        self.lingering: dict[str, tuple[str, float]] = {}
        self.unreachable = ""
        self.has_failed = False
        self._needed: dict[str, str] = {}  # by request under way: its URL
        self._before_write = before_write
        self._channel = channel
        self._respond = respond

    def watch(self, session: str, *, always: bool) -> None:
        # While the agent thinks, nothing here is answered, so a live page's own requests are not held.
        patterns = self.origins.patterns() if self._before_write is None else [{"urlPattern": "*"}]
        self._channel.tell("Fetch.enable", session, patterns=patterns)
        if always or self.origins.uses_network:
            self._channel.tell("Network.enable", session, maxTotalBufferSize=0, maxResourceBufferSize=0)

    def on_event(self, method: str, params: Message, session: str) -> None:
        if method == "Network.requestWillBeSent" and params["request"]["url"].startswith("http"):
            # A worker's script is reported as finished only to the worker.
            if params["loaderId"]:
                table = self.lingering if params.get("type") in _ENDLESS_TYPES else self.pending
                table[params["requestId"]] = session, time.monotonic()
            # The agent could ask for a page on a server that is known to be down.
            if params.get("type") != "Document" and self.origins.names(params["request"]["url"]):
                self._needed[params["requestId"]] = params["request"]["url"]
        elif method == "Network.responseReceived":
            self.has_failed |= params["response"]["status"] >= 500 or params["response"]["status"] == 429
        elif method == "Network.webSocketFrameSent" and self._before_write:
            self._before_write()
        elif method in ("Network.loadingFinished", "Network.loadingFailed"):
            self.pending.pop(params["requestId"], None)
            self.lingering.pop(params["requestId"], None)
            url, error = self._needed.pop(params["requestId"], ""), params.get("errorText", "")
            self.has_failed |= bool(_BROKEN.search(error) or _UNREACHABLE.search(error))
            self.unreachable = self.unreachable or (url if _UNREACHABLE.search(error) else "")

    def forget(self, session: str, keep: str = "") -> None:
        """The tab has left its page, or closed."""
        for table in (self.pending, self.lingering):
            for request in [key for key, (owner, _) in table.items() if owner == session and key != keep]:
                del table[request]

    def give_up(self, seconds: float) -> None:
        """Stop waiting for requests that are older than this."""
        for request in [
            key for key, (_, start) in self.pending.items() if time.monotonic() - start >= seconds
        ]:
            self.lingering[request] = self.pending.pop(request)

    def excuse_held(self) -> None:
        """The time for which an answer was held does not make its request a long poll."""
        for request in self.delivery.held_requests & self.pending.keys():
            self.pending[request] = self.pending[request][0], time.monotonic()

    def assume_lingering(self, session: str) -> None:
        """Something that is not followed holds time up, such as an answer that the page never reads."""
        self.lingering[session] = session, time.monotonic()
        self.watch(session, always=True)

    def on_paused(self, params: Message, session: str, *, is_page: bool) -> bool:
        """Answer a request, or let it pass. False if it is refused."""
        paused = params["request"]
        is_urgent = is_page or paused.get("urlFragment") == _BLOCKING  # until then the tab answers nothing

        def deliver(method: str, **answer: object) -> None:
            self.delivery.send(params, method, session, answer, is_urgent=is_urgent)

        if "responseStatusCode" in params or "responseErrorReason" in params:
            deliver("Fetch.continueRequest")
        elif not self.origins.allows(paused["url"]):
            # An aborted navigation leaves the page as it was.
            reason = "Aborted" if params["resourceType"] == "Document" else "BlockedByClient"
            deliver("Fetch.failRequest", errorReason=reason)
            return False
        elif is_own_host(origin_of(paused["url"])[1]):
            deliver("Fetch.fulfillRequest", **self._answer(paused, is_page))
        else:
            if self._before_write and paused["method"] not in _SAFE_METHODS:
                self._before_write()
            if self.delivery.is_holding and not is_urgent:  # the server gets it now, and its answer waits
                self._channel.tell(
                    "Fetch.continueRequest", session, requestId=params["requestId"], interceptResponse=True
                )
            else:
                deliver("Fetch.continueRequest")
        return True

    def _answer(self, paused: Message, is_page: bool) -> Message:
        headers = {name.lower(): value for name, value in paused["headers"].items()}
        body = b"".join(base64.b64decode(part.get("bytes", "")) for part in paused.get("postDataEntries", ()))
        request = Request(
            paused["method"], paused["url"], headers, body, is_page and "referer" not in headers
        )
        try:
            # Only a full Chromium asks for the icon, and at a time of its own.
            response = NOT_FOUND if request.path == "/favicon.ico" else self._respond(request)
        except Fault:
            raise
        except Exception as error:
            _log.exception("The site raised on %s %s", request.method, request.url)
            raise Fault(f"The task's site failed: {describe(error)}", code="site_unavailable") from error
        content = response.body.encode(errors="replace") if isinstance(response.body, str) else response.body
        return {
            "responseCode": response.status,
            "responsePhrase": _PHRASES.get(response.status, "Unknown"),
            "responseHeaders": [
                {"name": name, "value": " ".join(value.splitlines()).replace("\0", "")}
                for name, value in response.headers
            ],
            "body": base64.b64encode(content).decode(),
        }
