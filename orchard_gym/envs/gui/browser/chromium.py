"""The one Chromium of this process, and the thread that reads its pipe."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import queue
import signal
import socket
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

from orchard_gym.core import platforms, storage
from orchard_gym.core.errors import Fault
from orchard_gym.envs.gui.browser.flags import FLAGS
from orchard_gym.envs.gui.browser.frame_queue import FrameQueue
from orchard_gym.envs.gui.browser.locate import HOW_TO_INSTALL, find_browser

Message = dict[str, Any]
Mailbox = queue.SimpleQueue[Message | None]  # `None`: the browser is gone

FRAME = "HeadlessExperimental.beginFrame"
_START_SECONDS = 60
_CHUNK = 1 << 16  # a read allocates all of it first, and larger ones fragment the heap


class Chromium:
    """Sends any thread's commands, and puts each answer and event in the mailbox of its context.

    Attributes:
        lost: Why it can no longer be used, once that is so.
        spare: A context whose tab has started ahead, by the options that it was made with.
        abandoned: The contexts of envs that were dropped without `close`.
    """

    def __init__(self, program: str, *, sandbox: bool) -> None:
        self.program = program
        self.lost = ""
        self.has_frame_control = False
        self.frames = FrameQueue()
        self.spare: dict[str, str] = {}
        self.routes: dict[str | int, Mailbox] = {}  # by context, target, session or command
        self.abandoned: list[str] = []
        self._ids = itertools.count(1)
        self._send_lock = threading.Lock()
        self._folder = Path(tempfile.mkdtemp(prefix="browser-", dir=storage.scratch()))
        self._socket, theirs = socket.socketpair()
        flags = [
            *FLAGS,
            f"--user-data-dir={self._folder / 'profile'}",
            *([] if sandbox else ["--no-sandbox"]),
        ]
        with theirs, (self._folder / "log").open("wb") as log:
            # It reads descriptor 3 and writes 4, and exits when they close: so also if we are killed.
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&0 0</dev/null', "sh", program, *flags],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env=os.environ | {"TZ": "UTC", "LANGUAGE": "en_US", "LC_ALL": "en_US.UTF-8"},
                start_new_session=True,
            )
        threading.Thread(target=self._read, name="orchard-browser", daemon=True).start()

    def send(self, mailbox: Mailbox | None, method: str, params: Message, session: str = "") -> int:
        """With no mailbox, the answer is dropped."""
        number = next(self._ids)
        command = {"id": number, "method": method, "params": params} | (
            {"sessionId": session} if session else {}
        )
        if mailbox is not None:
            self.routes[number] = mailbox
        if self.lost:
            return number
        write = functools.partial(self._write, json.dumps(command).encode() + b"\0")
        if method == FRAME:
            self.frames.add(number, write)
        else:
            write()
        return number

    def _write(self, data: bytes) -> None:
        with self._send_lock, contextlib.suppress(OSError):  # the reader reports it
            self._socket.sendall(data)

    def check(self) -> None:
        if self.lost:
            raise Fault(self.lost, code="browser_lost")

    def dispose(self, context: str) -> None:
        mailbox = self.routes.get(context)
        self.send(None, "Target.disposeBrowserContext", {"browserContextId": context})
        for key, owner in reversed(self.routes.copy().items()):
            if owner is mailbox:
                self.routes.pop(key, None)
                if isinstance(key, int) and not self.lost:
                    self.frames.end(key)

    def kill(self, reason: str) -> None:
        self.lost = self.lost or reason
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            storage.remove_tree(self._folder)

    def disown(self) -> None:
        """In a forked child. Its copy of the pipe would keep the browser alive."""
        self.lost = "The browser belongs to the process that this one was forked from. Call reset()."
        self._process.returncode = 0
        self._socket.close()

    def start(self) -> None:
        mailbox: Mailbox = queue.SimpleQueue()

        def ask(method: str, session: str = "", **params: Any) -> Message | None:
            self.send(mailbox, method, params, session)
            with contextlib.suppress(queue.Empty):
                if not self.lost and (answer := mailbox.get(timeout=_START_SECONDS)):
                    return answer.get("result")
            said = " ".join((self._folder / "log").read_text(errors="replace").split())[-500:]
            self.kill("The browser did not start.")
            raise Fault(
                f"{self.program} does not start: {said or 'no answer'}. {HOW_TO_INSTALL}",
                code="browser_unavailable",
            )

        # A full Chromium lacks the command, and on macOS such a tab cannot be made.
        if target := ask("Target.createTarget", url="about:blank", enableBeginFrameControl=True):
            attached = ask("Target.attachToTarget", flatten=True, **target) or {}
            self.has_frame_control = ask(FRAME, attached["sessionId"]) is not None
            if self.has_frame_control:  # a full Chromium exits with its last tab
                ask("Target.closeTarget", **target)
        pages = [{"type": "page"}]
        ask("Target.setDiscoverTargets", discover=True, filter=pages)
        # A tab that a page opens waits until its own context has set it up.
        ask("Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=True, flatten=True, filter=pages)

    def _read(self) -> None:
        parts: list[bytes] = []
        try:
            while data := self._socket.recv(_CHUNK):
                *ends, rest = data.split(b"\0")
                for end in ends:
                    self._deliver(json.loads(b"".join([*parts, end]).decode(errors="replace")))
                    parts.clear()
                parts.append(rest)
        except OSError:
            pass
        finally:
            self.lost = self.lost or "The browser crashed or was killed."
            for mailbox in set(self.routes.copy().values()):
                mailbox.put(None)
            with self._send_lock:
                self._socket.close()

    def _deliver(self, message: Message) -> None:
        params = message.get("params", {})
        if "id" in message:
            self.frames.end(message["id"])
            mailbox = self.routes.pop(message["id"], None)
        elif message["method"] == "Target.attachedToTarget":
            if mailbox := self.routes.get(params["targetInfo"].get("browserContextId")):
                self.routes[params["sessionId"]] = self.routes[params["targetInfo"]["targetId"]] = mailbox
        else:
            mailbox = self.routes.get(message.get("sessionId") or params.get("targetId"))
            if message["method"] == "Target.targetCrashed":
                self._on_crash(params["status"], mailbox)
        if mailbox is not None:
            mailbox.put(message)

    def _on_crash(self, status: str, mailbox: Mailbox | None) -> None:
        if status == "failed to launch":  # its zygote has died, so no later page would start either
            self.lost = self.lost or "The browser can no longer start pages."
        for kind, context in self.spare.copy().items():
            if self.routes.get(context) is mailbox and (dead := self.spare.pop(kind, None)):
                self.abandoned.append(dead)


_running: Chromium | None = None
_users: weakref.WeakSet[Any] = weakref.WeakSet()
_lock = threading.Lock()


def acquire(user: object) -> Chromium:
    """The browser, started if there is none or it has crashed. It runs until every user releases it."""
    global _running
    platforms.refuse_windows("The browser", "browser_unavailable")
    with _lock:
        if _running is None or _running.lost:
            _stop()
            _running = _launch(find_browser())
        _users.add(user)
        while _running.abandoned:
            _running.dispose(_running.abandoned.pop())
        return _running


def release(user: object) -> None:
    with _lock:
        _users.discard(user)
        if not _users:
            _stop()


def _launch(program: str) -> Chromium:
    # Chromium's own sandbox refuses root, and needs user namespaces, which containers often lack.
    if os.geteuid() != 0:
        with contextlib.suppress(Fault):
            (chromium := Chromium(program, sandbox=True)).start()
            return chromium
    (chromium := Chromium(program, sandbox=False)).start()
    return chromium


@atexit.register
def _stop() -> None:
    global _running
    stopped, _running = _running, None
    if stopped:
        stopped.kill("The browser was closed.")


def _forget_after_fork() -> None:
    global _running, _users, _lock
    if _running:
        _running.disown()
    _running, _users, _lock = None, weakref.WeakSet(), threading.Lock()


platforms.after_fork(_forget_after_fork)
