"""Bring a window to rest after a call was cut short, so that it can be read and holds up no other."""

from orchard_gym.core.errors import EpisodeFailed
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.browser.window import Window

_PATIENCE = 0.25  # seconds, before a script that is running is ended
_TRIES = 40


def halt(window: Window) -> None:
    """Raises `EpisodeFailed` if a page cannot be stopped."""
    window.mouse.let_go()
    window.channel.withdraw_frame()
    window.clock.stop(window.tabs)
    if window.network.pending or any(tab.is_loading for tab in window.tabs):
        window.stop_loading()
        window.notes.pop()
    for tab in list(window.tabs):
        if not _comes_to_rest(window, tab):
            window.give_up(failure := EpisodeFailed("The page stopped responding."))
            raise failure


def _comes_to_rest(window: Window, tab: Tab) -> bool:
    answers: list[Message] = []
    channel = window.channel
    channel.send(answers.append, "Runtime.evaluate", tab.session, expression="0")
    for _ in range(_TRIES):
        if channel.wait(lambda: (answers or tab.is_closed) and channel.withdraw_frame(), _PATIENCE):
            return True
        if window.runs_by_itself:  # its timers would start the same script again
            tab.tell("Emulation.setScriptExecutionDisabled", value=True)
        tab.tell("Runtime.terminateExecution")
    return False
