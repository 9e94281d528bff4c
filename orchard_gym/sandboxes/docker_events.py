"""What the Docker engine reports in streams of events."""

import contextlib
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import docker


def error_in(event: dict[str, Any]) -> str | None:
    """A pull or a build fails inside a 200. `error` is deprecated in favour of `errorDetail`."""
    message: str | None = (event.get("errorDetail") or {}).get("message") or event.get("error")
    return message


class Fate:
    """`cause` is set once something outside has ended the container, or may have."""

    cause: str | None = None


class KillWatch:
    """Hears of kills among the containers with `label`. The engine's log holds only its last 256 events."""

    def __init__(self, api: docker.APIClient, label: str) -> None:
        self._api, self._label = api, label
        self._lock = threading.Lock()
        self._fates: weakref.WeakValueDictionary[str, Fate] | None = None

    def follow(self, container: str) -> Fate:
        with self._lock:
            if self._fates is None:
                filters = {"type": "container", "event": "kill", "label": self._label}
                events = self._api.events(filters=filters, decode=True)
                self._fates = weakref.WeakValueDictionary()
                arguments = events, self._fates
                threading.Thread(
                    target=self._listen, args=arguments, name="orchard-kills", daemon=True
                ).start()
            return self._fates.setdefault(container, Fate())

    def _listen(self, events: Iterable[Any], fates: "weakref.WeakValueDictionary[str, Fate]") -> None:
        with contextlib.suppress(Exception):  # however the stream breaks
            for event in events:
                if fate := fates.get(event["Actor"]["ID"]):
                    fate.cause = "its container was stopped from outside"
        # An engine that has restarted remembers nothing, and a dropped connection ends the supervisor.
        with self._lock:
            self._fates = None
            for fate in fates.values():
                fate.cause = fate.cause or "the connection to the Docker engine broke"
