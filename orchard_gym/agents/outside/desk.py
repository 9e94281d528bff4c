"""Where a harness's tool calls, from any thread, meet the thread that steps the env."""

import collections
import contextlib
import json
import selectors
import socket
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.functions import get_system_prompt, get_tools
from orchard_gym.core.messages import encode_png, to_text, well_formed
from orchard_gym.core.seam import AnyEnv, Info, Observation

OVER = "The episode is over."


@dataclass(frozen=True)
class Reply:
    """What a harness is told. It is made of messages and the screen alone, so it holds no verdict."""

    texts: list[str]
    png: bytes | None = None
    is_error: bool = False
    is_over: bool = False


def _screen(obs: Observation) -> bytes | None:
    return encode_png(obs["image"]) if "image" in obs else None


class Desk:
    """Each call is one step.

    Attributes:
        prompt: The task, and `opening_png` the first screenshot. `png` is the latest.
        bell: Can be read while a call waits.
    """

    def __init__(self, env: AnyEnv, obs: Observation, info: Info) -> None:
        self.system_prompt = well_formed(get_system_prompt(env))
        self.tools: list[dict[str, Any]] = [tool["function"] for tool in get_tools(env)]
        self.prompt = to_text(info["messages"])
        self.png = self.opening_png = _screen(obs)
        self.steps = 0
        self.bell, self._bell_pull = socket.socketpair()
        self.bell.setblocking(False)
        self._bell_pull.setblocking(False)
        self._lock = threading.Lock()
        self._waiting: collections.deque[tuple[str, Future[Reply]]] = collections.deque()
        self._running: Future[Reply] | None = None
        self._is_over = False

    def ask(self, name: str, arguments: dict[str, Any]) -> "Future[Reply]":
        answer: Future[Reply] = Future()
        with self._lock:
            if self._is_over:
                answer.set_result(Reply([OVER], is_error=True, is_over=True))
            else:
                self._waiting.append((json.dumps({"name": name, "arguments": arguments}), answer))
                with contextlib.suppress(BlockingIOError):
                    self._bell_pull.send(b".")
        return answer

    def wait(self, seconds: float) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.bell, selectors.EVENT_READ)
            selector.select(seconds)

    def take(self) -> str | None:
        """The next call as an action, if there is one. `tell` answers it."""
        with self._lock:
            while self._waiting:
                action, answer = self._waiting.popleft()
                if answer.set_running_or_notify_cancel():
                    self._running = answer
                    return action
            with contextlib.suppress(BlockingIOError):
                self.bell.recv(1 << 16)
        return None

    def tell(self, obs: Observation, info: Info, *, is_over: bool = False) -> None:
        """What the last step led to."""
        self.steps += 1
        self.png = _screen(obs)
        messages = info["messages"]
        results = [message for message in messages if message["role"] == "tool"]
        texts = [message["content"] for message in results]
        texts += [
            f"[{each.get('name') or each['role']}]\n{each['content']}"
            for each in messages
            if each not in results
        ]
        is_error = any(message["is_error"] for message in results) or bool(info.get("format_error"))
        answer, self._running = self._running, None
        if answer:
            answer.set_result(Reply(texts + [OVER] * is_over, self.png, is_error, is_over))
        if is_over:
            self._refuse_all()

    def close(self) -> None:
        self._refuse_all()
        self.bell.close()
        self._bell_pull.close()

    def _refuse_all(self) -> None:
        with self._lock:
            self._is_over, waiting, self._waiting = True, self._waiting, collections.deque()
        unanswered = [answer for _, answer in waiting if answer.set_running_or_notify_cancel()]
        for answer in filter(None, [self._running, *unanswered]):
            answer.set_result(Reply([OVER], is_error=True, is_over=True))
        self._running = None
