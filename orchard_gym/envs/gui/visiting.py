"""The part of `GUIEnv` that runs calls in its visit, and keeps the time."""

import math
import numbers
from typing import Any

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.env import ToolEnv
from orchard_gym.core.episode import Episode
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import Proceed, active_hooks
from orchard_gym.core.tools import Tool
from orchard_gym.envs.gui.browser.pacing import CALL_SECONDS
from orchard_gym.envs.gui.browser.session import Sight
from orchard_gym.envs.gui.display import Display
from orchard_gym.envs.gui.formats import Screen
from orchard_gym.envs.gui.visit import Visit


class VisitingEnv(ToolEnv):
    _screen: Screen
    _display: Display
    _visit: Visit | None = None
    _is_unrun = False  # whether the running call has yet to reach the env, or to be charged for

    def elapsed_time(self) -> float:
        """Simulated seconds since the agent got its task: half a second a call, and all that was waited."""
        return self._visit.elapsed if self._visit else 0.0

    def advance_time(self, seconds: float) -> None:
        """Let the page go on without the agent, which sees the outcome after its next step."""
        if not isinstance(seconds, numbers.Real) or not 0 <= seconds < math.inf:
            raise InputError(f"seconds must be a finite number from 0, not {seconds!r}.")
        self._running_episode()
        visit, left, timers = self._running, float(seconds), active_hooks(self).timers
        with visit.until(self._call_deadline()):
            while timers and (timer := min(timers, key=lambda each: each._due))._due <= visit.elapsed + left:
                visit.advance(part := min(max(timer._due - visit.elapsed, 0), left))
                left -= part
                if timer._on_due():
                    return
            visit.advance(left)

    @property
    def _running(self) -> Visit:
        assert self._visit is not None
        return self._visit

    def _look(self) -> Sight:
        with self._running.until(self._call_deadline()):
            return self._running.look()

    def _answer(self, episode: Episode, call: Call, run: Proceed) -> Result:
        def run_in_time(call: Call) -> Result:
            self._is_unrun = True
            try:
                return run(call)
            finally:
                self._charge_if_unrun()

        if call.problem:
            self._running.count(CALL_SECONDS)
        return super()._answer(episode, call, run_in_time)

    def _charge_if_unrun(self) -> None:
        """A call that a wrapper answers takes as much of the page's time as any."""
        if self._is_unrun:
            self._is_unrun = False
            with self._running.until(self._call_deadline()):
                self._running.advance(CALL_SECONDS)

    def _run_call(self, call: Call) -> Result:
        visit, self._is_unrun = self._running, False
        calls_before = visit.calls
        visit.saw(call)
        result = super()._run_call(call)
        if visit.calls == calls_before:  # its arguments were refused
            visit.count(CALL_SECONDS)
        return result

    def _invoke(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        with self._running.until(self._call_deadline()):
            return self._running.run(tool.name, arguments)

    def _world_has_ended(self) -> bool:
        return self._running.is_over
