"""One context's line to the browser. Its events are handled on the thread that waits, one at a time."""

import math
import queue
import time
from collections.abc import Callable
from typing import Any, Protocol

from orchard_gym.core.interrupting import OutOfTime
from orchard_gym.envs.gui.browser.chromium import FRAME, Chromium, Mailbox, Message


class CommandFailed(Exception):
    """The browser refused a command, or its tab has closed."""


class Listener(Protocol):
    def on_event(self, method: str, params: Message, session: str) -> None:
        """Must not wait."""

    def before_waiting(self) -> None:
        """Raises if there is no use in waiting."""

    def on_slow(self, seconds: int) -> None:
        """Called after each second of one wait."""


class Channel:
    """Attributes:
    deadline: By `time.monotonic`. From then on, waiting raises `OutOfTime`.
    """

    def __init__(self, chromium: Chromium, listener: Listener) -> None:
        self.chromium = chromium
        self.mailbox: Mailbox = queue.SimpleQueue()
        self.deadline = math.inf
        self._listener = listener
        self._frame = 0  # the last command for one
        self._waiting: dict[int, tuple[str, Callable[[Message], None]]] = {}

    def tell(self, method: str, session: str = "", /, **params: Any) -> None:
        self.chromium.send(None, method, params, session)

    def send(self, then: Callable[[Message], None], method: str, session: str = "", /, **params: Any) -> None:
        """`then` gets the whole answer, with `result` or `error`."""
        number = self.chromium.send(self.mailbox, method, params, session)
        self._waiting[number] = session, then
        self._frame = number if method == FRAME else self._frame

    def call(self, method: str, session: str = "", /, **params: Any) -> Message:
        answers: list[Message] = []
        self.send(answers.append, method, session, **params)
        self.wait(lambda: answers)
        if "error" in answers[0]:
            raise CommandFailed(f"{method}: {answers[0]['error']['message']}")
        return answers[0]["result"]  # type: ignore[no-any-return]

    def hang_up(self, session: str) -> None:
        """A closed tab answers nothing more."""
        for number, (owner, then) in list(self._waiting.items()):
            if owner == session:
                del self._waiting[number]
                self.chromium.frames.end(number)
                then({"error": {"message": "The tab has closed."}})

    def withdraw_frame(self) -> bool:
        """Give up a frame that waits for its turn. False as long as one of ours is being drawn."""
        if self._frame in self._waiting and self.chromium.frames.withdraw(self._frame):
            del self._waiting[self._frame]
        return self._frame not in self._waiting

    def drain(self) -> None:
        self.chromium.check()
        for _ in range(self.mailbox.qsize()):
            self._handle(self.mailbox.get())

    def wait(self, condition: Callable[[], object], seconds: float = math.inf) -> bool:
        """Handle messages until the condition holds, and say whether it did in time."""
        now = time.monotonic()
        end, tick, ticks = now + seconds, now + 1, 0
        while not condition():
            self.chromium.check()
            self._listener.before_waiting()
            if now >= self.deadline:
                raise OutOfTime
            if now >= end:
                return False
            try:
                message = self.mailbox.get(timeout=min(end, tick, self.deadline) - now)
            except queue.Empty:
                message = None
            self._handle(message)
            # Counted and not measured, so that a process that was suspended does not wake to a timeout.
            if (now := time.monotonic()) >= tick and not condition():
                ticks += 1
                self._listener.on_slow(ticks)
            tick = now + 1 if now >= tick else tick
        return True

    def _handle(self, message: Message | None) -> None:
        if message is None:
            return
        if "id" not in message:
            self._listener.on_event(
                message["method"], message.get("params", {}), message.get("sessionId", "")
            )
        elif waiting := self._waiting.pop(message["id"], None):
            waiting[1](message)
