"""How long noise may hold an agent up in a scenario, found by dry runs of the reference solution."""

import math
import weakref
from typing import NamedTuple

from orchard_gym.core.errors import Fault, ToolError
from orchard_gym.envs.claw.apps.emails import Emails
from orchard_gym.envs.claw.apps.messaging import Messaging
from orchard_gym.envs.claw.oracle import CALL_SECONDS
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.reads import can_repeat
from orchard_gym.envs.claw.scenario import ANSWER, WAIT, Event, Scenario
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.claw.verifier.matching import LATE

_MOST_SPARE = 600
_LEAST_FOR_CARE = 4  # spare seconds that looking twice must leave, or no noise would fit beside it
_MOST_CALLS = 5000


class Pace(NamedTuple):
    """Attributes:
    allowance: The seconds that all noise may take between two waits.
    has_room_for_care: Whether every read can be made twice.
    """

    allowance: float
    has_room_for_care: bool


_found: weakref.WeakKeyDictionary[Plan, Pace] = weakref.WeakKeyDictionary()


def pace_of(plan: Plan) -> Pace:
    if (found := _found.get(plan)) is None:
        found = _found[plan] = _measured(plan) if _is_pressed(plan.scenario) else Pace(math.inf, True)
    return found


def _is_pressed(scenario: Scenario) -> bool:
    """Whether being slow could fail it."""
    return scenario.duration is not None or any(
        _has_deadline(event) or event.kind in ("stop", "condition", "validation") or _races(event, scenario)
        for event in scenario.events
    )


def _has_deadline(event: Event) -> bool:
    return event.kind == "oracle" and event.is_timed and event.comparator != "GREATER_THAN"


def _races(event: Event, scenario: Scenario) -> bool:
    """Whether the world may take away what one of the oracle's writes needs, as by selling out."""
    if event.kind != "world" or not event.is_timed:
        return False
    app, turn = scenario.tools[event.tool].app, scenario.turns[event.id]
    return scenario.apps[app].kind not in (Emails, Messaging) and any(
        other.kind == "oracle"
        and scenario.turns[other.id] == turn
        and scenario.tools[other.tool].app == app
        and event.id not in other.after
        for other in scenario.events
    )


def _measured(plan: Plan) -> Pace:
    spare = _spare(_dry_run(plan, looks_twice=True))
    if not (has_room := spare >= _LEAST_FOR_CARE):
        spare = _spare(_dry_run(plan, looks_twice=False))
    # Delays add up where a wait counts from the agent's own write, and some limits show only when tried.
    allowance = int(spare / 2)
    while allowance and not _dry_run(plan, looks_twice=has_room, delay=1.5 * allowance):
        allowance //= 2
    return Pace(allowance, has_room)


def _dry_run(plan: Plan, *, looks_twice: bool, delay: float = 0) -> Session | None:
    """The episode, if it is won by a reference that is held up at the start and after each wait."""
    session = Session(plan)
    world, tools, is_rested = session.world, plan.scenario.tools, True
    for _ in range(_MOST_CALLS):
        # Under `UserNoise` it asks a question after each of the user's messages.
        questions = sum(message["role"] == "user" for message in world.news)
        world.news.clear()
        if seconds := questions * CALL_SECONDS + is_rested * delay:
            session.pass_time(seconds)
        if session.verdict is not None:
            return session if session.verdict.success else None
        is_rested = False
        if world.news:
            continue
        call = session.oracle.next_call()
        try:
            for _ in range(2 if looks_twice and can_repeat(world, call) else 1):
                session.call(tools[call.name], tools[call.name].check(call.arguments))
                session.after_call()
        except (ToolError, Fault):
            return None
        is_rested = call.name in (WAIT, ANSWER)
    return None


def _spare(session: Session | None) -> float:
    """The least by which it met any limit."""
    if session is None:
        return 0
    world, scenario = session.world, session.world.scenario
    times = {name: entry.time for name, entry in world.done.items()} | session.oracle.times
    margins = [_MOST_SPARE, scenario.start + (scenario.duration or math.inf) - world.now]
    for event in scenario.events:
        if not all(parent in times for parent in event.after):
            continue
        due = event.due(max((times[parent] for parent in event.after), default=scenario.start))
        if event.kind == "stop" and event.id not in times:
            margins.append(due - world.now)
        elif _has_deadline(event) and event.id in times:
            margins.append(due + LATE - times[event.id])
        elif event.watch.timeout and not event.watch.never and event.id in times:
            margins.append(due + event.watch.timeout - times[event.id])
    return max(min(margins), 0)
