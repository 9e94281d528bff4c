"""A tab, and the script of ours that runs in each of its frames."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchard_gym.envs.gui.browser.channel import Channel, CommandFailed
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.cover import Cover
from orchard_gym.envs.gui.browser.origins import BLANK
from orchard_gym.envs.gui.steps import ScriptError

_KEY = "__orchard"
_FILES = (
    "world",
    "time",
    "clipboard",
    "geometry",
    "roles",
    "elements",
    "pickers",
    "cover",
    "actions",
    "targets",
    "api",
)
MAX_FRAME_DEPTH = 8

_GROUP = "frames"
_PROMISE_SECONDS = 10


@functools.cache
def _source() -> str:
    return "".join((Path(__file__).parent / "page" / f"{name}.js").read_text("utf-8") for name in _FILES)


@functools.lru_cache(maxsize=2)
def page_script(**settings: object) -> str:
    guard = "if (window[KEY]?.document === document) return;"
    return f"((KEY, settings) => {{ {guard}\n{_source()} }})({json.dumps(_KEY)}, {json.dumps(settings)})"


def _result(answer: Message) -> Message:
    if problem := answer.get("exceptionDetails"):
        raise ScriptError(problem.get("exception", {}).get("description", problem["text"]).split("\n")[0])
    return answer.get("result", answer)  # type: ignore[no-any-return]


class Tab:
    """Attributes:
    is_loading: Whether a new page has been asked for and has not arrived. Meanwhile the tab answers nothing.
    is_new: Whether a page opened it, and nothing has arrived in it yet.
    is_empty: Whether it is new and its first page was asked for. It cannot be drawn until that arrives.
    next_id: For the next element that shows. An element keeps its id as long as its page lasts.
    drag: The data of an HTML drag that the mouse has started.
    cover: What gets the input in place of the page.
    """

    def __init__(
        self, channel: Channel, session: str, target: str, pass_time: Callable[[float], None]
    ) -> None:
        self._pass_time = pass_time
        self.channel, self.session, self.target = channel, session, target
        self.url = BLANK
        self.next_id = 1
        self.is_closed = False
        self.is_loading = False
        self.holds_frames = False
        self.is_new = True
        self.is_empty = False
        self.drag: Message | None = None
        self.cover: Cover | None = None
        self.top = Frame(self)
        self._seeding = ""

    def call(self, method: str, /, **params: Any) -> Message:
        if self.is_closed:
            raise CommandFailed("The tab has closed.")
        return self.channel.call(method, self.session, **params)

    def tell(self, method: str, /, **params: Any) -> None:
        self.channel.tell(method, self.session, **params)

    def evaluate(self, expression: str) -> Any:
        return self.run("Runtime.evaluate", expression=expression, returnByValue=True).get("value")

    def resolve(self, promise: str) -> Any:
        answers: list[Message] = []
        if not self.is_closed:
            self.channel.send(
                answers.append, "Runtime.evaluate", self.session, expression=promise, awaitPromise=True
            )
        for _ in range(10 * _PROMISE_SECONDS):
            self.evaluate("0")  # if it needs no time, it has been answered by now
            if answers:
                return _result(
                    answers[0].get("result") or {"exceptionDetails": {"text": "The page is gone."}}
                ).get("value")
            self._pass_time(0.1)
        raise ScriptError(f"It gave no value within {_PROMISE_SECONDS} seconds.")

    def run(self, method: str, /, **params: Any) -> Message:
        try:
            return _result(self.call(method, **params))
        except CommandFailed as error:
            raise ScriptError(str(error)) from None

    def seed_later_pages(self, seed: int) -> None:
        """The last such script to run is the one that counts."""

        def replace(answer: Message) -> None:
            if self._seeding:
                self.tell("Page.removeScriptToEvaluateOnNewDocument", identifier=self._seeding)
            self._seeding = answer.get("result", {}).get("identifier", "")

        source = f"{_KEY}.seedChance({seed})"
        self.channel.send(
            replace,
            "Page.addScriptToEvaluateOnNewDocument",
            self.session,
            source=source,
            runImmediately=not self._seeding,
        )

    def release_frames(self) -> None:
        if self.holds_frames:
            self.holds_frames = False
            self.tell("Runtime.releaseObjectGroup", objectGroup=_GROUP)


@dataclass(frozen=True)
class Frame:
    """The top frame, or one inside it of any origin. Its methods raise `ScriptError` once it is gone."""

    tab: Tab
    document: str | None = None  # the id of the remote object

    def ask(self, name: str, *arguments: Any) -> Any:
        """Call a function of page/api.js."""
        return json.loads(self._run(f"{_KEY}.call({json.dumps(name)}, {json.dumps(arguments)})")["value"])

    def ask_innermost(self, name: str, **arguments: Any) -> Message:
        """For questions about a point or the focus, either of which may be in a frame."""
        answer: Message = self.ask(name, arguments)
        if "frame" in answer:
            return self.child(answer.pop("frame")).ask_innermost(name, **arguments | answer)
        return answer

    def child(self, number: int) -> "Frame":
        self.tab.holds_frames = True
        owner = self._run(f"{_KEY}.frames[{number}]")["objectId"]
        node = self.tab.run("DOM.describeNode", objectId=owner, depth=0)["node"]
        if "contentDocument" not in node:
            raise ScriptError("The frame runs in another process.")
        document = node["contentDocument"]["backendNodeId"]
        found = self.tab.run("DOM.resolveNode", backendNodeId=document, objectGroup=_GROUP)
        return Frame(self.tab, found["object"]["objectId"])

    def _run(self, expression: str) -> Message:
        if self.document is None:
            return self.tab.run("Runtime.evaluate", expression=expression, objectGroup=_GROUP)
        return self.tab.run(
            "Runtime.callFunctionOn", objectId=self.document, functionDeclaration=f"() => {expression}"
        )
