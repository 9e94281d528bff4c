"""What happens between the agent's input and the next screenshot."""

import contextlib
import math
import time

from orchard_gym.core.errors import Fault
from orchard_gym.envs.gui.browser.channel import CommandFailed
from orchard_gym.envs.gui.browser.tab import MAX_FRAME_DEPTH, Frame, Tab
from orchard_gym.envs.gui.browser.window import LOAD_SECONDS, Window
from orchard_gym.envs.gui.steps import ScriptError

CALL_SECONDS = 0.5  # of the page's time
# Each request costs 10 ms of virtual time, and whether two overlap is up to the machine. With this much
# more, a new page's round timers are never due just as it is looked at.
_LOAD_SLACK = 0.045
_SHORT_PARTS, _LONGEST_PART = 30, 20  # the watchdog allows a page only so much work in one part
_MAX_IDLE = 200  # moments to wait for a page's storage and the like


def settle(window: Window, seconds: float = CALL_SECONDS) -> None:
    """Let the pages react. Between the two halves is a frame, which may set more in motion."""
    if window.is_frozen:
        return
    _pass(window, seconds / 2)
    window.clock.draw(window.active)
    _pass(window, seconds / 2 + _LOAD_SLACK * window.has_new_page)


def pass_time(window: Window, seconds: float) -> None:
    if window.runs_by_itself:
        window.wait(seconds)
        seconds = 0.1
    for _ in range(parts := math.ceil(seconds / CALL_SECONDS)):
        settle(window, seconds / parts)


def skip_time(window: Window, seconds: float) -> None:
    """Faster than `pass_time`: nobody is watching, so there are frames only at either end."""
    if window.runs_by_itself:
        return window.wait(seconds)
    if seconds > 2 * CALL_SECONDS:
        settle(window)
        unwatched, seconds = seconds - 2 * CALL_SECONDS, CALL_SECONDS
        parts = max(min(math.ceil(unwatched), _SHORT_PARTS), math.ceil(unwatched / _LONGEST_PART))
        for _ in range(parts):
            _pass(window, unwatched / parts)
    return pass_time(window, seconds)


def screenshot(window: Window) -> bytes:
    for _ in range(2):
        end = time.monotonic() + LOAD_SECONDS
        while time.monotonic() < end:
            with contextlib.suppress(CommandFailed):  # the tab closed or went on to another page meanwhile
                if png := window.clock.screenshot(window.active):
                    return png
            window.channel.wait(lambda: False, 0.02)
            if window.network.lingering:  # perhaps a style sheet, without which nothing is drawn
                _pass(window, 0.02)
            elif _is_half_loaded(window.active):  # it came as the call ended, and cannot go on without time
                settle(window)
        window.stop_loading()
        window.wait(0.02)
    raise Fault("The browser draws nothing.", code="browser_lost")


def _is_half_loaded(tab: Tab) -> bool:
    try:
        return bool(tab.evaluate("document.readyState != 'complete'"))
    except ScriptError:
        return False


def _pass(window: Window, seconds: float) -> None:
    def is_loading() -> bool:
        return any(tab.is_loading for tab in window.tabs)

    for _ in range(5):
        window.clock.settle(window.tabs, window.active, seconds)
        if not is_loading():
            break
        window.channel.wait(lambda: not is_loading())
    for _ in range(_MAX_IDLE):
        if not _stand(window.active.top):
            break
        window.clock.idle(window.tabs)


def _stand(frame: Frame, depth: int = 0) -> bool:
    """Bring animations to rest in this frame and those inside, and say whether any has work under way."""
    is_working = False
    with contextlib.suppress(ScriptError):
        state = frame.ask("stand")
        is_working = state["isWorking"]
        for number in state["frames"] if depth < MAX_FRAME_DEPTH else ():
            with contextlib.suppress(ScriptError):
                is_working |= _stand(frame.child(number), depth + 1)
    return is_working
