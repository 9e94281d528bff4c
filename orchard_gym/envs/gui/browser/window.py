"""A browser context: its tabs, its clock and its input devices."""

import contextlib
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.errors import EpisodeFailed, Fault
from orchard_gym.envs.gui.browser.channel import Channel, CommandFailed
from orchard_gym.envs.gui.browser.chromium import Chromium, Message
from orchard_gym.envs.gui.browser.clocks import RealClock, VirtualClock
from orchard_gym.envs.gui.browser.contexts import Contexts
from orchard_gym.envs.gui.browser.keyboard import Keyboard
from orchard_gym.envs.gui.browser.mouse import Mouse
from orchard_gym.envs.gui.browser.network import Network
from orchard_gym.envs.gui.browser.origins import BLANK, Origins
from orchard_gym.envs.gui.browser.tab import Tab, page_script
from orchard_gym.envs.gui.browser.watchdog import Watchdog
from orchard_gym.envs.gui.browser.web import Request, Response
from orchard_gym.envs.gui.steps import ScriptError

MAX_TABS = 16
LOAD_SECONDS = 30
_MAX_DISMISSED = 200
_HOLD_SECONDS = 5  # of one wait, after which a page is taken to be blocked on an answer that is held


class DialogOpened(Exception):
    """A page has called `alert`, `confirm` or `prompt`, and does nothing more until that is answered."""


@dataclass(frozen=True)
class Settings:
    """Attributes:
    seed: For the pages' random numbers, and `start_time` for their clock. A live site has neither.
    before_write: See `Network`.
    """

    viewport: tuple[int, int]
    origins: Origins
    respond: Callable[[Request], Response]
    seed: int | None
    start_time: float
    before_write: Callable[[], None] | None = None


class Window:
    """Attributes:
    dialog: The tab that waits for an answer, and what it asked.
    notes: What the agent should be told besides, such as that a page did not load.
    has_new_page: Whether a tab has gone to another page during this call.
    dismisses_dialogs: Set once nobody is left to answer them.
    is_frozen: Whether the running call gives the pages no time, since a cover takes its input.
    """

    def __init__(self, chromium: Chromium, settings: Settings) -> None:
        self.settings = settings
        self.tabs: list[Tab] = []
        self.dialog: tuple[Tab, Message] | None = None
        self.notes: list[str] = []
        self.dismisses_dialogs = self.is_frozen = False
        self.channel = channel = Channel(chromium, self)
        self.network = Network(channel, settings.origins, settings.respond, settings.before_write)
        self.keyboard = Keyboard()
        self.mouse = Mouse(self.keyboard, (settings.viewport[0] // 2, settings.viewport[1] // 2))
        self.clock: VirtualClock | RealClock = (
            VirtualClock(channel, self.network, settings.start_time)
            if chromium.has_frame_control and settings.seed is not None
            else RealClock(channel, self.network, None if settings.seed is None else settings.start_time)
        )
        self._script = page_script(**self.clock.page_settings)
        self._seed, self.has_new_page = settings.seed, False
        self._recent: list[Tab] = []  # the last is the active one
        self._broken: Exception | None = None
        self._dismissed = 0
        self._is_opening_tab = False
        self._asked_for: list[Message] = []  # pages, for tabs of their own
        self._turned_away = 0  # such tabs
        self._watchdog = Watchdog(channel)
        self._context = ""
        width, height = settings.viewport
        tab = {"width": width, "height": height} | (
            {} if self.runs_by_itself else {"enableBeginFrameControl": True}
        )
        self.contexts = Contexts(channel, settings.origins.proxy(), tab)
        self._context = self.contexts.take()
        self._if_dropped = weakref.finalize(self, chromium.abandoned.append, self._context)
        try:
            self._await_tab([])
        except BaseException:
            self.close()
            raise

    @property
    def active(self) -> Tab:
        """A window whose last tab has closed gets a blank one."""
        return self._recent[-1] if self._recent else self.open_tab()

    @property
    def runs_by_itself(self) -> bool:
        return isinstance(self.clock, RealClock)

    def open_tab(self) -> Tab:
        known = list(self.tabs)
        self.contexts.add_tab(self._context)
        return self._await_tab(known)

    def _await_tab(self, known: list[Tab]) -> Tab:
        self._is_opening_tab = True
        try:
            self.channel.wait(lambda: self.tabs and self.tabs[-1] not in known)
        finally:
            self._is_opening_tab = False
        tab = self.tabs[-1]
        tab.call("Page.getFrameTree")  # a page that it loaded before it was set up would go unreported
        tab.is_new = False
        return tab

    def open_asked_tabs(self) -> bool:
        """A middle or Control click makes a tab that cannot be drawn on demand. Ours take their place."""
        asked = self._asked_for[max(len(self._asked_for) - self._turned_away, 0) :]
        self._asked_for, self._turned_away = [], 0
        for page in asked:
            if page["reason"] == "formSubmissionPost":
                self.notes.append("This form cannot be sent in a new tab.")
            elif not self.settings.origins.allows(page["url"]):
                self.notes.append(f"{page['url'][:200]} is outside this task's sites.")
            elif len(self.tabs) < MAX_TABS:
                self.open_tab()
                self.navigate(page["url"])
        return bool(asked)

    def activate(self, tab: Tab) -> None:
        self._recent = [*(other for other in self._recent if other is not tab), tab]
        if self.runs_by_itself:
            tab.tell("Page.bringToFront")

    def close_tab(self, tab: Tab) -> None:
        self.channel.tell("Target.closeTarget", targetId=tab.target)
        # A page that is closing still runs its handlers, for which time has to pass.
        while not self.channel.wait(lambda: tab.is_closed, 0.1):
            self.wait(0.001)

    def navigate(self, url: str) -> str:
        """Returns the browser's name for what went wrong, if anything did."""
        try:
            return str(
                self.active.call("Page.navigate", url=url, transitionType="typed").get("errorText", "")
            )
        except CommandFailed as error:
            return str(error)

    def prepare(self) -> None:
        """Before input. A page that is visited again draws other numbers, or its new ids would clash."""
        self.channel.drain()
        had_new_page, self.has_new_page = self.has_new_page, False
        if had_new_page and self._seed is not None:
            self._seed = (self._seed * 69069 + 1) % 2**31
            for tab in list(self.tabs):
                tab.seed_later_pages(self._seed)
                with contextlib.suppress(ScriptError):
                    tab.evaluate("0")  # input takes another path, and could overtake it

    def wait(self, seconds: float) -> None:
        """With no frames. In parts, since the watchdog allows a page only so much work in one."""
        for _ in range(parts := 0 if self.is_frozen else math.ceil(seconds)):
            self.clock.advance(self.tabs, seconds / parts)

    def stop_loading(self) -> None:
        self.notes.append(f"The page did not finish loading within {LOAD_SECONDS} seconds.")
        for tab in list(self.tabs):
            tab.tell("Page.stopLoading")
            self._on_stopped(tab)

    def answer_dialog(self, *, accept: bool, text: str = "") -> None:
        if self.dialog:
            (tab, _), self.dialog = self.dialog, None
            with contextlib.suppress(CommandFailed):
                tab.call("Page.handleJavaScriptDialog", accept=accept, promptText=text)
                tab.call("Runtime.evaluate", expression="0")  # the script that asked has run to its end

    def close(self) -> None:
        if self._context and self._if_dropped.detach():
            self.channel.chromium.dispose(self._context)
            self._broken = self._broken or Fault("The browser context was closed.", code="browser_lost")

    # As the channel's listener.

    def before_waiting(self) -> None:
        if self._broken:
            raise self._broken
        if self.dialog:
            raise DialogOpened

    def on_slow(self, seconds: int) -> None:
        is_loading = any(tab.is_loading for tab in self.tabs)
        if seconds % LOAD_SECONDS == 0 and (is_loading or self.network.pending or self.network.lingering):
            self.stop_loading()
        if seconds >= _HOLD_SECONDS:
            self.network.delivery.flush()
        if self.clock.is_drawing and self._recent:
            # No frame ends while one of the browser's own pop-ups is open. page/pickers.js knows this key.
            escape = {"key": "Escape", "code": "F24", "windowsVirtualKeyCode": 27}
            self.active.tell("Input.dispatchKeyEvent", type="rawKeyDown", **escape)
        try:
            self._watchdog.check(seconds, None if is_loading or not self.tabs else self.active)
        except (EpisodeFailed, Fault) as error:
            self.give_up(error)

    def on_event(self, method: str, params: Message, session: str) -> None:
        session = session or params.get("sessionId", "")
        tab = next((tab for tab in self.tabs if tab.session == session), None)
        if method == "Target.attachedToTarget":
            target = params["targetInfo"]
            if self.runs_by_itself or self._is_opening_tab or "openerId" in target:
                self._adopt(Tab(self.channel, session, target["targetId"], self.wait))
            else:
                self._turned_away += 1
                self.channel.tell("Target.closeTarget", targetId=target["targetId"])
        elif method == "Target.targetCrashed":
            # Killed from outside, or else brought down by the page, as by using up its memory.
            is_killed = params["status"] not in ("crashed", "oom")
            lost = Fault("The page's process was killed.", code="browser_lost")
            self.give_up(lost if is_killed else EpisodeFailed("The page crashed."))
        elif tab and method.startswith("Network."):
            self.network.on_event(method, params, session)
        elif tab:
            self._on_tab_event(tab, method, params)

    def _on_tab_event(self, tab: Tab, method: str, params: Message) -> None:
        is_top = params.get("frameId", params.get("frame", {}).get("id")) == tab.target
        match method:
            case "Fetch.requestPaused":
                is_page = is_top and params["resourceType"] == "Document"
                if not self.network.on_paused(params, tab.session, is_page=is_page) and is_page:
                    self._on_stopped(tab)
                    self.notes.append(f"{params['request']['url'][:200]} is outside this task's sites.")
            case "Emulation.virtualTimeBudgetExpired":
                self.clock.on_expired(tab.session)
            case "Page.frameRequestedNavigation" if params.get("disposition") in ("newTab", "newWindow"):
                self._asked_for.append(params)
            case "Page.frameStartedLoading" if is_top:
                tab.is_loading = True
            case "Page.frameStartedNavigating" if is_top:
                tab.is_loading = True
                tab.is_empty = tab.is_new and params["url"] != BLANK
            case "Page.frameStoppedLoading" if is_top:
                self._on_stopped(tab)
            case "Page.navigatedWithinDocument" if is_top:
                tab.url, tab.is_loading = params["url"], False
            case "Page.frameNavigated" if is_top:
                frame = params["frame"]
                tab.url = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
                tab.is_loading = tab.is_new = tab.is_empty = False
                tab.drag, tab.next_id = None, 1
                self.has_new_page = True
                self.network.forget(tab.session, keep=frame["loaderId"])
                self.notes += [f"{tab.url[:200]} could not be loaded."] if "unreachableUrl" in frame else []
            case "Page.javascriptDialogOpening":
                is_leaving = params["type"] == "beforeunload"
                if is_leaving or self.dialog or self.dismisses_dialogs or self.clock.is_drawing:
                    tab.tell("Page.handleJavaScriptDialog", accept=is_leaving)
                    if not is_leaving:
                        self._dismissed += 1
                        self.notes.append(f"A dialog was dismissed: {params['message'][:200]!r}.")
                    if self._dismissed > _MAX_DISMISSED:
                        self.give_up(EpisodeFailed("The page opens dialogs without end."))
                else:
                    self.dialog = tab, params
            case "Page.fileChooserOpened":
                self.notes.append("There are no files to upload.")
            case "Input.dragIntercepted":
                tab.drag = params["data"]
            case "Target.detachedFromTarget":
                self._drop(tab)

    def _adopt(self, tab: Tab) -> None:
        if len(self.tabs) >= MAX_TABS:
            tab.tell("Runtime.runIfWaitingForDebugger")
            self.channel.tell("Target.closeTarget", targetId=tab.target)
            return
        self.tabs.append(tab)
        self.activate(tab)
        width, height = self.settings.viewport
        metrics: dict[str, Any] = {
            "width": width,
            "height": height,
            "screenWidth": width,
            "screenHeight": height,
        }
        self.network.watch(tab.session, always=self.runs_by_itself)
        tab.tell("Page.enable")
        tab.tell("Page.addScriptToEvaluateOnNewDocument", source=self._script, runImmediately=True)
        if self._seed is not None:
            tab.seed_later_pages(self._seed)
        tab.tell("Page.setInterceptFileChooserDialog", enabled=True)
        tab.tell("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **metrics)
        tab.tell("Emulation.setFocusEmulationEnabled", enabled=True)
        tab.tell("Input.setInterceptDrags", enabled=True)
        self.clock.adopt(tab, is_only=len(self.tabs) == 1)
        tab.tell("Runtime.runIfWaitingForDebugger")

    def _on_stopped(self, tab: Tab) -> None:
        """As in any browser, a tab that was opened only for a refused page or a download closes again."""
        if tab.is_empty:
            self.channel.tell("Target.closeTarget", targetId=tab.target)
            self._drop(tab)
        tab.is_loading = False

    def _drop(self, tab: Tab) -> None:
        tab.is_closed = True
        self.tabs.remove(tab)
        self._recent.remove(tab)
        self.network.forget(tab.session)
        self.channel.hang_up(tab.session)
        if self.dialog and self.dialog[0] is tab:
            self.dialog = None

    def give_up(self, error: Exception) -> None:
        """At once, since a page that hangs would go on burning a core."""
        self._broken = self._broken or error
        self.close()
