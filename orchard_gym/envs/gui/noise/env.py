"""The part of `GUIEnv` that the noise wrappers ask for."""

from collections.abc import Collection

from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Strike, Trouble
from orchard_gym.envs.gui.browser.pacing import CALL_SECONDS
from orchard_gym.envs.gui.display import Display
from orchard_gym.envs.gui.noise import covers
from orchard_gym.envs.gui.noise.trouble import DriverTrouble
from orchard_gym.envs.gui.scene import SceneTaskset
from orchard_gym.envs.gui.visit import LOOKS
from orchard_gym.envs.gui.visiting import VisitingEnv

_MILD = ("hover", "scroll", "mouse_wheel")  # no page loads anything for these


class DisturbableEnv(VisitingEnv):
    _is_only_call = False  # in the running step
    _delays = 0  # calls, in the running episode

    def _calls_in(self, action: str) -> list[Call]:
        calls = super()._calls_in(action)
        self._is_only_call = len(calls) == 1
        return calls

    def _take_delay(self, calls: int) -> bool:
        scene = self._running.scene
        if scene.runs_against_clock:
            return False
        if self._max_steps and self._delays + calls + scene.most_steps() > self._max_steps:
            return False
        self._delays += calls
        return True

    # `ToolNoise`.

    def _trouble(self) -> Trouble:
        return DriverTrouble(self)

    def _only_reads(self, call: Call) -> bool:
        if call.name == "wait":
            seconds = call.arguments.get("seconds")
            return isinstance(seconds, int | float) and seconds <= CALL_SECONDS
        return call.name in LOOKS

    def _is_input(self, call: Call) -> bool:
        return call.name in self._tools() and call.name not in (*LOOKS, "done")

    # `ScreenNoise`.

    def _obstacle_kinds(self) -> Collection[str]:
        """After each, one input gets through, so that an agent always makes headway."""
        visit = self._running
        if visit.is_over or visit.last_input is None or self._display.is_taken:
            return ()
        return ("popup", "banner") if visit.last_input in _MILD else ("popup", "banner", "slow")

    def _obstruct(self, strike: Strike) -> None:
        visit, episode = self._running, self._running_episode()
        obstacle = covers.draw(strike.kind, strike.level, strike.rng, visit.browser.window.settings.viewport)
        with visit.until(episode.deadline):
            if visit.browser.can_cover() and strike.afford(obstacle.steps) and visit.cover(obstacle.design):
                strike.detail = obstacle.detail
        if strike.detail and not episode.steps:
            self._display = Display.of(self._look())

    # `EventNoise`.

    def _has_inbox(self) -> bool:
        return isinstance(self._taskset, SceneTaskset) and self._taskset.has_inbox

    def _arrival_kinds(self) -> Collection[str]:
        return self._running.scene.arrival_kinds()

    def _arrive(self, strike: Strike) -> None:
        """It shows when a page is next loaded, and the agent is not told."""
        strike.detail = self._running.arrive(strike.kind, strike.level, strike.rng.getrandbits(64))
