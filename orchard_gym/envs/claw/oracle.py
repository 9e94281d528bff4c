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


def most_calls(plan: Plan) -> int:
    """Its reads and writes, and a wait for each event or time that it may have to wait for."""
    events = [event for event in plan.scenario.events if event.kind != "oracle" and (event.delay or event.at)]
    pauses = {(e.after, e.delay, e.at) for e in plan.steps if e.is_timed and e.comparator != "LESS_THAN"}
    waits = sum(1 + int(event.delay // _LONG_WAIT) for event in events if event.kind != "user") + len(pauses)
    return waits + sum(1 + len(event.reads) for event in plan.steps)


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
        if (timeout := self._to_wait(event)) is not None:
            return Call(WAIT, {"timeout": timeout})
        return self._planned(event)

    def _to_wait(self, event: Event) -> int | None:
        world, times = self.world, [self.plan.scenario.start]
        for parent in event.after:
            if parent not in self.times and parent not in world.done:
                return math.ceil(min(world.next_due() - world.now, _LONG_WAIT))
            times.append(self.times[parent] if parent in self.times else world.done[parent].time)
        if self.reads or not event.is_timed or event.comparator == "LESS_THAN":
            return None
        left = int(event.due(max(times)) - world.now - CALL_SECONDS)
        return left if left > 0 else None

    def saw(self, tool: AppTool, arguments: Record, result: Any) -> None:
        """Move on if this call, which has just run, is the one that was due."""
        if (event := self.event) is None:
            return
        is_read = self.reads < len(event.reads)
        if tool.name != (event.reads[self.reads].name if is_read else event.tool):
            return
        # The same read, made too soon, does not show what this step needs.
        if not (self.reads or tool.writes) and self._to_wait(event) is not None:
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
