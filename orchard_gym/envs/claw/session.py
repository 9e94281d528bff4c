"""One episode of a scenario: the world, its referee and its oracle."""

import copy
import dataclasses
from typing import Any

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.claw.app import AppTool, Level, Record
from orchard_gym.envs.claw.oracle import CALL_SECONDS, Oracle
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.verifier.referee import Judge, Referee
from orchard_gym.envs.claw.world import Entry, World


class Session:
    """Starts at the user's first message. `verdict` is set once the episode is over."""

    def __init__(self, plan: Plan, level: Level = "medium", judge: Judge | None = None) -> None:
        self.world = World(plan.scenario, level)
        self.referee = Referee(plan, self.world, judge)
        self.oracle = Oracle(plan, self.world)
        self.verdict: Verdict | None = None
        self.looks_twice = False  # whether a careful agent has to, under noise
        self._write: Entry | None = None  # that the referee has yet to see
        self.world.advance(plan.request.time - plan.scenario.start)
        self.world.began = self.world.now

    def call(self, tool: AppTool, arguments: Record) -> Any:
        result = self.world.call(tool, arguments)
        if tool.writes:
            self._write = self.world.log[-1]
        self.oracle.saw(tool, arguments, result)
        return result

    def after_call(self) -> None:
        """Judge a turn that has ended, and charge the time that any call costs, also one that failed."""
        world, write, self._write = self.world, self._write, None
        seconds = CALL_SECONDS
        if write and write.tool == ANSWER:
            self.verdict = self.referee.end_turn(write)
            seconds = max(seconds, world.next_event(self.referee.turn) - world.now)
            if seconds > CALL_SECONDS:
                world.held_up = 0
        elif write and self.referee.plan.triggers:
            self.referee.notice(write)
        self.pass_time(seconds)

    def pass_time(self, seconds: float) -> None:
        if self.verdict is None:
            self.world.advance(seconds)
            if self.world.ending:
                self.finish()

    def finish(self) -> Verdict:
        self.verdict = self.verdict or self.referee.end_turn(None)
        assert self.verdict is not None
        return self.verdict

    def __deepcopy__(self, memo: dict[int, Any]) -> "Session":
        twin = copy.copy(self)
        twin.world = world = copy.deepcopy(self.world, memo)
        twin.referee = dataclasses.replace(self.referee, world=world)
        oracle = self.oracle
        twin.oracle = dataclasses.replace(
            oracle, world=world, times=dict(oracle.times), results=dict(oracle.results)
        )
        return twin
