"""What a browser's driver says when it is in trouble, and when it is merely talkative."""

import random
from urllib.parse import urlsplit

from orchard_gym.core.calls import Call, Result

_COMMANDS = {
    **dict.fromkeys(("write", "press_keys", "type_text", "hold_keys"), "Input.dispatchKeyEvent"),
    **dict.fromkeys(("go_back", "go_forward"), "Page.navigateToHistoryEntry"),
    **dict.fromkeys(("wait", "select_option", "cursor_position"), "Runtime.evaluate"),
    "goto_url": "Page.navigate",
    "new_tab": "Target.createTarget",
    "switch_tab": "Target.activateTarget",
    "close_tab": "Target.closeTarget",
    "screenshot": "Page.captureScreenshot",
}
_REFUSALS = (
    "Protocol error ({command}): Session with given id not found. The driver has attached again.",
    "Protocol error ({command}): Not attached to an active page.",
    "{command} was not sent: the connection to the browser was not open.",
    "{command} was rejected: the renderer is busy.",
    "connect ECONNREFUSED 127.0.0.1:{port}",
    "The driver's queue is full, and the command was dropped.",
)
_TIMEOUTS = (
    "Timeout {milliseconds}ms exceeded while waiting for {command}.",
    "{command} timed out.",
    "Timed out after {milliseconds} ms waiting for a message from the renderer.",
    "socket hang up",
)
_CHATTER = (
    "[console.warn] The resource {site}/assets/{file}.woff2 was preloaded but not used.",
    "[console.log] [analytics] flushed {count} events",
    "[console.debug] cache hit for chunk-{file}",
    "[console.warn] [Violation] 'setTimeout' handler took {time}ms",
    "[console.warn] [Violation] Forced reflow while executing JavaScript took {time}ms",
    "[console.error] Failed to load resource: net::ERR_BLOCKED_BY_CLIENT",
    "[console.error] ResizeObserver loop completed with undelivered notifications.",
    "[console.info] Service worker is up to date ({file})",
    "[network] GET {site}/assets/{file}.js.map 404 ({time} ms)",
    "[network] GET {site}/favicon.ico 304 ({time} ms)",
    "[network] POST {site}/metrics/collect 204 ({time} ms)",
    "[network] GET {site}/api/heartbeat 200 ({time} ms)",
    "[driver] round trip {time} ms, {count} events queued",
)


def refusal(call: Call, rng: random.Random) -> Result:
    """The call has surely not run."""
    return _error(rng.choice(_REFUSALS), call, rng)


def timeout(call: Call, rng: random.Random) -> Result:
    """It may have."""
    return _error(rng.choice(_TIMEOUTS), call, rng)


def chatter(url: str, lines: int, rng: random.Random) -> list[str]:
    parts = urlsplit(url)
    site = f"{parts.scheme}://{parts.netloc}" if parts.netloc else ""
    return [
        line.format(
            site=site, file=f"{rng.getrandbits(32):08x}", count=rng.randint(2, 19), time=rng.randint(50, 400)
        )
        for line in rng.sample(_CHATTER, lines)
    ]


def _error(text: str, call: Call, rng: random.Random) -> Result:
    command = _COMMANDS.get(call.name, "Input.dispatchMouseEvent")
    port, milliseconds = rng.randint(33000, 60000), rng.choice((5000, 10000, 30000))
    return Result.error(text.format(command=command, port=port, milliseconds=milliseconds))
