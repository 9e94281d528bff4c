"""How Claw's apps go wrong under `ToolNoise`, and how the reference solution gets over it."""

import copy
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import pydantic_core

from orchard_gym.core import garbling
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.errors import ToolError
from orchard_gym.core.tools import to_text
from orchard_gym.core.trouble import KINDS, ServiceTrouble
from orchard_gym.envs.claw import reads
from orchard_gym.envs.claw.apps.files import Files
from orchard_gym.envs.claw.checks import CHECKS, Check
from orchard_gym.envs.claw.pace import pace_of
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER, WAIT
from orchard_gym.envs.claw.world import World

if TYPE_CHECKING:
    from orchard_gym.envs.claw.env import ClawEnv

_EXEMPT = {ANSWER, WAIT, "AgentUserInterface__report_progress"}
_LONGEST_CHECK = 65_536
# The world's doings that hide no write from its check, unless so many come that it is on the next page.
_HARMLESS = {
    *(
        "create_and_add_email",
        "send_email_to_user_only",
        "reply_to_email_from_user",
        "create_and_add_message",
    ),
    *("add_calendar_event_by_attendee", "add_new_apartment", "update_apartment"),
    *("add_product", "add_item_to_product", "update_item", "add_discount_code"),
}
_PAGE = 10


class _Checked(NamedTuple):
    write: Call
    time: float
    read: Call | None


class ClawTrouble(ServiceTrouble):
    env: "ClawEnv"

    def __init__(self, env: "ClawEnv") -> None:
        super().__init__(env)
        self._checked: list[_Checked] = []

    @property
    def kinds(self) -> Collection[str]:
        return KINDS

    def is_exempt(self, call: Call) -> bool:
        return call.name in _EXEMPT or call.name not in self.env._tools()

    def can_repeat(self, call: Call) -> bool:
        return reads.can_repeat(self.env._running.world, call)

    def be_careful(self, kinds: Collection[str], length: int) -> int:
        session = self.env._running
        plan = session.referee.plan
        if super().be_careful(kinds, length) and not pace_of(plan).has_room_for_care:
            super().be_careful((), length)
        session.looks_twice = self._looks_twice
        return _count_reads(plan) * self._looks_twice

    def check(self, write: Call) -> Call | None:
        """Only if it gives the right answer both ways, which is tried on a copy before the write runs."""
        session = self.env._running
        world, checked = session.world, self._checked
        if not checked or checked[-1][:2] != (write, world.now):
            checked.append(_Checked(write, world.now, _settling_read(world, session.referee.turn, write)))
        return checked[-1].read

    def took_effect(self, write: Call, shown: Result) -> bool:
        time = next(each.time for each in reversed(self._checked) if each.read and each.write == write)
        tool = self.env._running.world.scenario.agent_tools[write.name]
        check = CHECKS[tool.method](tool.check(write.arguments), time)
        # In doubt, a careful agent does not write again.
        return _verdict(check, shown) is not False


def _count_reads(plan: Plan) -> int:
    return sum(len(event.reads) + (not plan.scenario.tools[event.tool].writes) for event in plan.steps)


def _verdict(check: Check, shown: Result) -> bool | None:
    if shown.is_error:
        return check.if_refused
    try:
        return bool(check.holds(garbling.unwrapped(pydantic_core.from_json(shown.content))))
    except (ValueError, LookupError, TypeError):
        return None


def _settling_read(world: World, turn: int, write: Call) -> Call | None:
    scenario = world.scenario
    tool = scenario.agent_tools.get(write.name)
    if not tool or tool.method not in CHECKS or scenario.apps[tool.app].kind not in reads.BUILT_IN:
        return None
    if _may_be_hidden(world, turn, tool.app):
        return None
    twin = copy.deepcopy(world)
    try:
        arguments = tool.check(write.arguments)
        check = CHECKS[tool.method](arguments, world.now)
        app = twin.app(tool.app) if hasattr(twin.app(tool.app), check.method) else twin.first_app(Files)
        if app is None:
            return None
        read = Call(f"{app.name}__{check.method}", check.arguments)
        if _verdict(check, _result(twin, read)) is not False:
            return None
        twin.call(tool, arguments)
    except (ToolError, ValueError):  # the write is refused, and the agent is told why
        return None
    after = _result(twin, read)
    return read if len(after.content) <= _LONGEST_CHECK and _verdict(check, after) else None


def _may_be_hidden(world: World, turn: int, app: str) -> bool:
    """Whether the scenario could change what the check shows before it is made."""
    scenario = world.scenario
    to_come = [
        scenario.tools[event.tool].method
        for event in scenario.events
        if event.kind in ("world", "user") and event.id not in world.done and scenario.turns[event.id] <= turn
        if scenario.tools[event.tool].app == app
    ]
    return len(to_come) >= _PAGE or not _HARMLESS.issuperset(to_come)


def _result(world: World, read: Call) -> Result:
    tool = world.scenario.agent_tools[read.name]
    try:
        return Result(to_text(world.call(tool, tool.check(read.arguments))))
    except ToolError as error:
        return Result.error(error)
