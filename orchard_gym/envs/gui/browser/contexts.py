"""Makes contexts. Starting a tab's process is a third of a reset, so one is always started ahead."""

import json
import queue
from dataclasses import dataclass

from orchard_gym.envs.gui.browser.channel import Channel
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.origins import BLANK


@dataclass(frozen=True)
class Contexts:
    """Attributes:
    proxy: The options of `Target.createBrowserContext`, and `tab` those of `Target.createTarget`.
    """

    channel: Channel
    proxy: Message
    tab: Message

    def take(self) -> str:
        """A new context with one tab on its way. From now on the channel gets its events."""
        chromium = self.channel.chromium
        context = chromium.spare.pop(self._kind, None) or self._make()
        self.channel.mailbox = chromium.routes[context]
        return context

    def start_spare(self) -> None:
        chromium = self.channel.chromium
        for kind in list(chromium.spare):
            if kind != self._kind and (other := chromium.spare.pop(kind, None)):
                chromium.dispose(other)
        if not chromium.spare and chromium.spare.setdefault(self._kind, made := self._make()) != made:
            chromium.dispose(made)  # another thread was faster

    def add_tab(self, context: str) -> None:
        self.channel.tell(
            "Target.createTarget", url=BLANK, browserContextId=context, newWindow=True, **self.tab
        )

    @property
    def _kind(self) -> str:
        return json.dumps([self.proxy, self.tab])

    def _make(self) -> str:
        context: str = self.channel.call("Target.createBrowserContext", **self.proxy)["browserContextId"]
        self.channel.chromium.routes[context] = queue.SimpleQueue()
        self.channel.tell("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        self.add_tab(context)
        return context
