"""How time passes for a context's pages, and how they are drawn."""

import base64
import contextlib
import time
from collections.abc import Sequence

from orchard_gym.envs.gui.browser.channel import Channel, CommandFailed
from orchard_gym.envs.gui.browser.chromium import FRAME, Message
from orchard_gym.envs.gui.browser.network import Network
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.steps import ScriptError

_PNG = {"format": "png", "optimizeForSpeed": True}
_REQUEST_SECONDS = 5  # a request that takes longer is taken for a long poll
_INSTANT = 0.125  # milliseconds; sums of it are exact
_TICK = 0.001
_STARVATION = 200  # tasks in a row, after which time moves on although the page is still busy


class VirtualClock:
    """Time stands still unless it is advanced, and while a request is under way. Frames are drawn on demand.

    Attributes:
        is_drawing: Whether a frame is under way, which every other context then waits for.
    """

    def __init__(self, channel: Channel, network: Network, start: float) -> None:
        self.is_drawing = False
        self.page_settings = {"isVirtual": True}
        self._channel, self._network = channel, network
        self._start = start + 0.0005  # clear of the jitter that rounds `Date.now()` either way
        self._elapsed = 0.0  # milliseconds
        self._lent = 0.0  # of the next budget
        self._frame_time = 0.0
        self._bases: dict[Tab, float] = {}  # by tab: when its process's clock started, which names it
        self._running: set[str] = set()  # the sessions whose time is being advanced
        self._starting: set[str] = set()  # those of them that have yet to confirm it
        network.delivery.hold()

    def adopt(self, tab: Tab, *, is_only: bool) -> None:
        # A paused tab loads nothing until it gets a budget, and only the oldest tab gets those.
        # Whatever the policy, time stays where the last budget ended.
        policy = "pause" if is_only else self._policy()
        self._set(tab, policy=policy, initialVirtualTime=self._start + self._elapsed / 1000)
        # With the inspector's overlay on, mouse moves do not wait for the next frame.
        tab.tell("DOM.enable")
        tab.tell("Overlay.enable")

    def on_expired(self, session: str) -> None:
        self._running.discard(session)

    def advance(self, tabs: Sequence[Tab], seconds: float) -> None:
        self._finish(tabs)  # what a dialog cut short
        budget, self._lent = max(round(seconds * 1000), 1) - self._lent, 0.0
        if len(tabs) > 1:
            # The younger tabs load without a budget. They finish first, or they would race with it.
            self._channel.wait(lambda: not any(tab.is_loading for tab in tabs[1:]), _REQUEST_SECONDS)
            self._run(tabs, _INSTANT)
            budget -= _INSTANT
        slices = 5 if self._network.lingering else 1
        for _ in range(slices):
            if self._network.lingering:
                self._network.delivery.release()
                self._channel.wait(lambda: not self._network.pending, _REQUEST_SECONDS)
                self._network.give_up(_REQUEST_SECONDS)
            self._run(tabs, budget / slices)

    def settle(self, tabs: Sequence[Tab], tab: Tab, seconds: float) -> None:
        self.advance(tabs, seconds)

    def idle(self, tabs: Sequence[Tab]) -> None:
        """Let a moment of real time pass, and pages take in what has arrived. The clock as good as stands."""
        self._channel.wait(lambda: False, 0.005)
        self._lent += _TICK
        self._run(tabs, _TICK)

    def stop(self, tabs: Sequence[Tab]) -> None:
        """Give up the rest of the time that is being advanced."""
        self._running.clear()
        self._starting.clear()
        self._network.delivery.hold()
        for tab in tabs:
            self._set(tab, policy="pause")

    def draw(self, tab: Tab) -> None:
        """Let the page do what it does once a frame: deliver scroll events, observe sizes, take the focus."""
        with contextlib.suppress(CommandFailed):
            self._begin_frame(tab, noDisplayUpdates=True)

    def screenshot(self, tab: Tab) -> bytes:
        """Empty while a new page has nothing to show."""
        return base64.b64decode(self._begin_frame(tab, screenshot=_PNG).get("screenshotData", ""))

    def _run(self, tabs: Sequence[Tab], budget: float) -> None:
        self._elapsed += budget
        for tab in self._one_for_each_process(tabs):
            self._running.add(tab.session)
            self._starting.add(tab.session)
            self._set(tab, policy=self._policy(), budget=budget)
        self._finish(tabs)

    def _policy(self) -> str:
        return "advance" if self._network.lingering else "pauseIfNetworkFetchesPending"

    def _set(self, tab: Tab, **policy: object) -> None:
        def note(answer: Message) -> None:
            if "result" in answer:
                self._bases[tab] = answer["result"]["virtualTimeTicksBase"]
            else:
                self._running.discard(tab.session)
            if "budget" in policy and tab.session in self._starting:
                self._starting.remove(tab.session)
                if not self._starting:  # not sooner: answers take another path, and could overtake the budget
                    self._network.delivery.release()

        if policy["policy"] != "pause":
            policy["maxVirtualTimeTaskStarvationCount"] = _STARVATION
        self._channel.send(note, "Emulation.setVirtualTimePolicy", tab.session, **policy)

    def _one_for_each_process(self, tabs: Sequence[Tab]) -> list[Tab]:
        """The oldest, which a script is least likely to close. Only an error page is in another process."""
        if len(tabs) == 1:
            return list(tabs)
        asked = list(tabs)
        self._bases = {}
        for tab in reversed(asked):
            self._set(tab, policy="pause" if tab is asked[0] else self._policy())
        self._channel.wait(lambda: all(tab in self._bases or tab.is_closed for tab in asked))
        return list({self._bases[tab]: tab for tab in reversed(asked) if not tab.is_closed}.values())

    def _finish(self, tabs: Sequence[Tab]) -> None:
        self._network.excuse_held()
        self._await_expiry(tabs)
        self._starting.clear()
        self._network.delivery.hold()

    def _await_expiry(self, tabs: Sequence[Tab]) -> None:
        def is_done() -> bool:
            return not any(tab.session in self._running for tab in tabs)

        network = self._network
        while True:
            if not self._channel.wait(
                lambda: is_done() or network.pending or network.lingering, _REQUEST_SECONDS
            ):
                network.assume_lingering(tabs[0].session)
            network.give_up(_REQUEST_SECONDS)
            if is_done():
                return
            if network.lingering and not network.pending:
                break
            self._channel.wait(lambda: is_done() or not network.pending, 0.5)
        for tab in tabs:
            if tab.session in self._running:  # the budget still holds
                self._set(tab, policy="advance")
        self._channel.wait(is_done)

    def _begin_frame(self, tab: Tab, **params: object) -> Message:
        self._channel.wait(lambda: tab.is_closed or (tab in self._bases and not tab.is_loading))
        self._frame_time = max(self._bases.get(tab, 0) + self._elapsed, self._frame_time + 0.01)
        self.is_drawing = True
        try:
            return tab.call(FRAME, frameTimeTicks=self._frame_time, **params)
        finally:
            self.is_drawing = False


class RealClock:
    """Time passes by itself. After an action, it waits until the page has settled."""

    is_drawing = False

    def __init__(self, channel: Channel, network: Network, start: float | None) -> None:
        self.page_settings = {"clockOffset": 0 if start is None else round((start - time.time()) * 1000)}
        self._channel, self._network = channel, network

    def adopt(self, tab: Tab, *, is_only: bool) -> None:
        pass

    def on_expired(self, session: str) -> None:
        pass

    def advance(self, tabs: Sequence[Tab], seconds: float) -> None:
        self._channel.wait(lambda: False, seconds)

    def settle(self, tabs: Sequence[Tab], tab: Tab, seconds: float) -> None:
        """Until no request is under way and the page's timers rest, or have had `seconds` since the last."""
        start = quiet_since = time.monotonic()
        while not tab.is_closed:
            self._channel.wait(lambda: False, 0.03)
            if tab.is_loading:
                self._channel.wait(lambda: not tab.is_loading or tab.is_closed)
                start = quiet_since = time.monotonic()
            self._network.give_up(_REQUEST_SECONDS)
            if (now := time.monotonic()) - start > 2 * _REQUEST_SECONDS:
                return
            if self._network.pending:
                quiet_since = now
            elif now - quiet_since > seconds or (now - quiet_since > 0.05 and not _is_busy(tab)):
                return

    def idle(self, tabs: Sequence[Tab]) -> None:
        self._channel.wait(lambda: False, 0.005)

    def stop(self, tabs: Sequence[Tab]) -> None:
        pass

    def draw(self, tab: Tab) -> None:
        pass

    def screenshot(self, tab: Tab) -> bytes:
        return base64.b64decode(tab.call("Page.captureScreenshot", **_PNG)["data"])


def _is_busy(tab: Tab) -> bool:
    try:
        return bool(tab.top.ask("isBusy"))
    except ScriptError:
        return False
