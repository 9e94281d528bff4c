"""One episode: a scene in a browser. A copy is made by doing it all again."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.errors import EpisodeFailed, ForkError, InputError, ToolError
from orchard_gym.core.interrupting import OutOfTime
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.browser import pacing
from orchard_gym.envs.gui.browser.chromium import Chromium
from orchard_gym.envs.gui.browser.cover import Design
from orchard_gym.envs.gui.browser.origins import Origins
from orchard_gym.envs.gui.browser.session import Browser, Sight
from orchard_gym.envs.gui.browser.window import Settings
from orchard_gym.envs.gui.formats import Screen
from orchard_gym.envs.gui.pilot import Pilot
from orchard_gym.envs.gui.raw_controls import RawControls
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.shared_server import SharedServer
from orchard_gym.envs.gui.steps import Script, ScriptError

LOOKS = ("wait", "screenshot", "cursor_position")  # these give no input
_PAST_A_COVER = ("wait", "done", "goto_url", "go_back", "go_forward", "new_tab", "switch_tab", "close_tab")
_SETTLED = ("wait", "cursor_position")  # these need no time after them


@dataclass(frozen=True)
class Recipe:
    make_scene: Callable[[], Scene]
    screen: Screen
    seed: int
    with_tree: bool


class Visit:
    """Attributes:
    prompt: The task, if the scene gave it.
    reply: What the user said back to `done`, until the agent is told.
    elapsed: Simulated seconds. They are counted and not measured, so they are the same on any machine.
    calls: How many have been run.
    last_input: The name of the last that reached the page, or None if a cover has come since.
    """

    def __init__(self, recipe: Recipe, chromium: Chromium, server: SharedServer | None = None) -> None:
        self.recipe = recipe
        self.is_over = False
        self.prompt: str | None = None
        self.reply: str | None = None
        self.elapsed, self.calls = 0.0, 0
        self.last_input: str | None = "goto_url"
        self._was_interrupted = False
        self._idle_since = 0.0  # by `time.monotonic`: from when on the time that passed is not counted yet
        self._journal: list[tuple[str, tuple[Any, ...]]] = []
        self._is_sight_current = False
        self._response = ""
        with contextlib.ExitStack() as undo:
            self.scene = scene = recipe.make_scene()
            undo.callback(scene.close)
            origins = Origins([scene.url, *scene.allow])
            self._server = server or SharedServer(origins.servers)
            settings = Settings(
                (recipe.screen.width, recipe.screen.height),
                origins,
                scene.respond,
                None if scene.is_live else recipe.seed,
                scene.start_time,
                self._server.before_write if origins.uses_network and not scene.is_live else None,
            )
            self.browser = Browser(chromium, settings, with_tree=recipe.with_tree)
            undo.callback(self.browser.close)
            scene.browser = self.browser
            self._controls = RawControls(self.browser, recipe.screen)
            self._begin()
            undo.pop_all()

    def _begin(self) -> None:
        self.page = self.browser.open(self.scene.url)
        if not self.browser.dialog:
            with self.browser.reading():
                self.prompt = self.scene.begin(self.page)
                if self.prompt is not None:
                    pacing.settle(self.browser.window)
        solution = self.scene.solution()
        self._pilot = None if solution is None else self.pilot_for(solution)
        self.sight: Sight = self.look()
        self._journal.clear()
        if not self.browser.dialog:
            with self.browser.reading():
                self.browser.window.contexts.start_spare()

    def pilot_for(self, script: Script) -> Pilot:
        return Pilot(script, self.browser, self.recipe.screen)

    def run(self, name: str, arguments: dict[str, Any]) -> str:
        self._journal.append(("run", (name, arguments)))
        self.calls += 1
        self.elapsed += arguments.get("seconds", 0) + pacing.CALL_SECONDS * (name != "wait")
        self._server.check()
        if name == "done":
            return self._done(**arguments)
        self._is_sight_current = False
        if not (is_blocked := self._blocks(name)):
            self.scene.record(Call(name, arguments))
            self.last_input = self.last_input if name in LOOKS else name
        if name != "wait":
            self.browser.after_loading(arguments.get("seconds", 0) + pacing.CALL_SECONDS)
        result = "The tab closed."
        refusal: ToolError | None = None

        def give_input() -> None:
            nonlocal result, refusal
            try:
                result = getattr(self._controls, name)(**arguments)
            except EpisodeFailed:
                raise
            except ToolError as error:  # time passes all the same
                refusal = error
            except ScriptError as error:
                refusal = ToolError(f"The page changed or did not allow that ({error}).")

        had_dialog = self.browser.dialog
        # The page stands still meanwhile, so that a cover hides nothing that shows only briefly.
        self.browser.window.is_frozen = is_blocked
        try:
            self.browser.act(give_input, settles=name not in _SETTLED)
        finally:
            self.browser.window.is_frozen = False
        if self.browser.dialog not in (None, had_dialog):
            result = "A dialog opened."
        self._idle_since = time.monotonic()
        self._note_ending()
        notes, self.browser.window.notes = list(dict.fromkeys(self.browser.window.notes))[:5], []
        if refusal:
            raise refusal
        return " ".join([result, *notes])

    def count(self, seconds: float) -> None:
        """Time that the page does not get."""
        self._journal.append(("count", (seconds,)))
        self.elapsed += seconds

    def advance(self, seconds: float) -> None:
        """Behind a dialog the page stands still, as it does in any browser."""
        self._journal.append(("advance", (seconds,)))
        self.elapsed += seconds
        if self.is_over or self.browser.dialog or not seconds:
            return
        self._server.check()
        self._is_sight_current = False
        seconds = self.browser.after_loading(seconds)
        if self.browser.window.runs_by_itself:
            self._idle_since += seconds
            seconds = max(self._idle_since - time.monotonic(), 0)
        self.browser.act(lambda: pacing.skip_time(self.browser.window, seconds), settles=False)
        self._note_ending()

    def cover(self, design: Design) -> bool:
        self._journal.append(("cover", (design,)))
        self._is_sight_current, self.last_input = False, None
        self.browser.put_up(design)
        return self.browser.cover is not None

    def _blocks(self, name: str) -> bool:
        return name not in _PAST_A_COVER and self.browser.cover is not None

    def arrive(self, kind: str, level: int, seed: int) -> str:
        """Returns what came, if anything did."""
        self._journal.append(("arrive", (kind, level, seed)))
        self.scene.arrive(strike := Strike(kind, level, random.Random(seed), lambda steps: True))
        return strike.detail

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """Its body raises `OutOfTime` at this `time.monotonic`, and leaves the page fit to be scored."""
        try:
            with self.browser.until(deadline):
                yield
        except OutOfTime:
            self._was_interrupted = True
            raise

    def _note_ending(self) -> None:
        if not self.browser.dialog:
            with self.browser.reading(), contextlib.suppress(ScriptError):
                self.is_over = self.scene.has_ended(self.page)

    def _done(self, response: str) -> str:
        self.reply = self.scene.reply(self.page, response)
        self.is_over = self.reply is None
        self._response = response if self.is_over else ""
        return self._controls.done(response)

    def saw(self, call: Call) -> None:
        """A call as the agent wrote it, just before it runs."""
        if self._pilot and not self._blocks(call.name):
            self._journal.append(("saw", (call,)))
            self._pilot.saw(call)

    def oracle_call(self) -> Call | None:
        self._journal.append(("oracle_call", ()))
        return self._pilot.next_call() if self._pilot else None

    def look(self) -> Sight:
        self._journal.append(("look", ()))
        if not self._is_sight_current or (self.browser.window.runs_by_itself and not self.is_over):
            self.sight = self.browser.look()
            self._controls.view, self._is_sight_current = self.sight.view, True
            if not self.sight.view.is_covered:
                self.scene.watch(self.sight.png)
            self._idle_since = time.monotonic()
        self.browser.window.channel.chromium.check()
        return self.sight

    def verdict(self) -> Verdict:
        self._server.check()
        self.browser.dismiss_dialogs()
        if self.browser.uncover():  # neither a check nor a judge is to see one
            self.scene.watch(self.browser.look().png)
        with self._server.reading():
            return self.scene.verify(self.page, self._response)

    def final_info(self) -> dict[str, Any]:
        try:
            self.browser.dismiss_dialogs()
            return self.scene.final_info(self.page)
        except (ScriptError, EpisodeFailed):
            return {}

    def fork(self, chromium: Chromium) -> "Visit":
        if self.scene.is_live:
            raise ForkError("A live site does not fork: doing the same again would not give the same page.")
        if self._was_interrupted:
            raise ForkError("A call was interrupted, and would not stop at the same point again.")
        twin = Visit(self.recipe, chromium, self._server.for_branch())
        try:
            for method, arguments in self._journal:
                with contextlib.suppress(ToolError, InputError):  # as it was refused the first time
                    getattr(twin, method)(*arguments)
            twin.reply = self.reply
            if (twin.sight.png, twin.sight.tabs) != (self.sight.png, self.sight.tabs):
                raise ForkError("The page does not repeat: the same actions led to other pixels.")
        except BaseException:
            twin.close()
            raise
        return twin

    def close(self) -> None:
        self.browser.close()
        self.scene.close()
