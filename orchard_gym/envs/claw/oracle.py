"""The reference solution as a policy. It goes by the clock and by what has really run."""

import math
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import AppTool, Record
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER, WAIT, Event, resolved
from orchard_gym.envs.claw.world import World

CALL_SECONDS = 1.0
_LONG_WAIT = 600


@dataclass
class Oracle:
    plan: Plan
    world: World
    step: int = 0
    reads: int = 0  # done for this step
    times: dict[str, float] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def event(self) -> Event | None:
        return self.plan.steps[self.step] if self.step < len(self.plan.steps) else None

    def next_call(self) -> Call:
        if (event := self.event) is None:
            return Call(ANSWER, {"content": "Done."})
        world, times = self.world, [self.plan.scenario.start]
        for parent in event.after:
            if parent not in self.times and parent not in world.done:
                return Call(WAIT, {"timeout": math.ceil(min(world.next_due() - world.now, _LONG_WAIT))})
            times.append(self.times[parent] if parent in self.times else world.done[parent].time)
        if not self.reads and event.is_timed and event.comparator != "LESS_THAN":
            due = event.due(max(times))
            if (left := int(due - world.now - CALL_SECONDS)) > 0:
                return Call(WAIT, {"timeout": left})
        return self._planned(event)

    def saw(self, tool: AppTool, arguments: Record, result: Any) -> None:
        """Move on if this call, which has just run, is the one that was due."""
        if (event := self.event) is None:
            return
        is_read = self.reads < len(event.reads)
        if tool.name != (event.reads[self.reads].name if is_read else event.tool):
            return
        planned = self._planned(event).arguments
        if not (planned.items() <= arguments.items() and (planned or not is_read)):
            try:
                if tool.check(planned) != arguments:
                    return
            except ToolError:
                return
        if is_read:
            self.reads += 1
        else:
            self.times[event.id], self.results[event.id] = self.world.now, result
            self.step, self.reads = self.step + 1, 0

    def _planned(self, event: Event) -> Call:
        call = event.reads[self.reads] if self.reads < len(event.reads) else Call(event.tool, event.arguments)
        if "{{" not in str(call.arguments):
            return call
        try:
            return Call(call.name, resolved(call.arguments, self.world.results | self.results))
        except ToolError:  # someone else played the part that it refers to
            return call
