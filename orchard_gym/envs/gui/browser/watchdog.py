"""Tells a page that hangs, which is the agent's doing, from a browser that has stalled, which is ours."""

from orchard_gym.core.errors import EpisodeFailed, Fault
from orchard_gym.envs.gui.browser.channel import Channel
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.tab import Tab

HANG_CPU_SECONDS = 8  # processor time, so that a busy machine fails nobody
STALL_SECONDS = 90
_SILENT_SECONDS = 30


class Watchdog:
    """Follows one long wait at a time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._first: dict[int, float] = {}  # each renderer's processor time
        self._burnt = 0.0
        self._unanswered = 0

    def check(self, seconds: int, tab: Tab | None) -> None:
        """`tab` is left out while it waits for a page, and so cannot answer."""
        if seconds == 1 or tab is None:
            self._start_over()
        if self._burnt >= HANG_CPU_SECONDS:
            raise EpisodeFailed("The page stopped responding.")
        if self._unanswered >= _SILENT_SECONDS:
            self._channel.chromium.kill("The browser stopped answering.")
        elif seconds >= STALL_SECONDS:
            raise Fault(f"The page did nothing for {STALL_SECONDS} seconds.", code="browser_lost")
        self._unanswered += 1
        self._channel.send(self._note, "SystemInfo.getProcessInfo")
        if tab:
            self._channel.send(self._start_over, "Runtime.evaluate", tab.session, expression="0")

    def _start_over(self, answer: Message | None = None) -> None:
        self._first, self._burnt = {}, 0.0

    def _note(self, answer: Message) -> None:
        self._unanswered = 0
        # The browser does not say which renderer is whose. But if ours were merely
        # short of the processor, it would have answered before another got this much.
        for process in answer.get("result", {}).get("processInfo", ()):
            if process["type"] == "renderer":
                used = process["cpuTime"]
                self._burnt = max(self._burnt, used - self._first.setdefault(process["id"], used))
