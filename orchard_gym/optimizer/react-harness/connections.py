"""The two things that a harness can reach: the model, and the env's MCP server."""

import json
import os
import re
import time
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]

TRIES = 4
_CONTEXT_FULL = re.compile(r"context[ _](length|size|window)|maximum (context|model) length|too long", re.I)
_UNREADABLE_CALL = re.compile(r"(failed to parse|error parsing) (tool|input)|the expected \S+ format", re.I)
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # both are on loopback


class ContextFull(Exception):
    """The conversation is longer than the model can read."""


class UnreadableCall(Exception):
    """The model wrote a call that its server could not parse."""


class Refused(Exception):
    """The env did not take a request."""


def _post(url: str, body: Json, headers: dict[str, str]) -> Any:
    headers = {"Content-Type": "application/json", **headers}
    with _OPENER.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def ask_model(messages: list[Json], tools: list[Json]) -> Json:
    """The model's next message."""
    url = os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions"
    body = {"model": os.environ["ORCHARD_MODEL"], "messages": messages, **({"tools": tools} if tools else {})}
    for attempt in range(TRIES):
        time.sleep(0.25 * (2**attempt - 1))
        try:
            reply = _post(url, body, {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"})
            return dict(reply["choices"][0]["message"])
        except urllib.error.HTTPError as error:
            problem = f"HTTP {error.code}: {error.read().decode(errors='replace')[:1000]}"
            if error.code != 429 and _UNREADABLE_CALL.search(problem):
                raise UnreadableCall(problem) from None
            if error.code == 413 or (error.code != 429 and _CONTEXT_FULL.search(problem)):
                raise ContextFull(problem) from None
            if error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, ValueError, LookupError, TypeError) as error:
            problem = repr(error)
    raise SystemExit(f"The model failed. {problem}")


def ask_env(method: str, **params: Any) -> Json:
    """One MCP request: `tools/list`, `tools/call` or `prompts/get`."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = _post(os.environ["ORCHARD_MCP_URL"], body, {"Accept": "application/json, text/event-stream"})
    if "error" in reply:
        raise Refused(reply["error"].get("message", "Refused."))
    return dict(reply["result"])
