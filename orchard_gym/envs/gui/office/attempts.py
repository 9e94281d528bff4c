"""A task's solution, near misses and cheats: Claw's own, made through the pages, and some for the site."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw import attempts as claw
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.site import ORIGIN
from orchard_gym.envs.gui.office.walk import Steps, Walk
from orchard_gym.envs.gui.steps import Page, Script, Target, done, goto

# The address of each write's form, from the write's arguments.
_FORMS = {
    "Calendar__delete_calendar_event": "/calendar/{event_id}/delete",
    "Contacts__edit_contact": "/contacts/{contact_id}/edit",
    "Emails__delete_email": "/mail/move?delete={email_id}",
    "Shopping__cancel_order": "/shop/orders/{order_id}/cancel",
    "Todo__add_card": "/board/new",
    "Todo__update_card": "/board/{card_id}",
}
_COMMITS = ("#save", "#confirmed", "#checkout", "button[value=")


def oracle_calls(plan: Plan) -> list[Call]:
    session = Session(plan)
    desk, calls = Desk(session), []
    while session.verdict is None:
        calls.append(call := session.oracle.next_call())
        desk.call(call.name, **call.arguments)
    return calls


def solution(plan: Plan) -> Script:
    """Worked out only once it is played, since every episode asks for it."""
    return lambda page: Walk(plan, page).play(oracle_calls(plan))


def near_misses(plan: Plan) -> dict[str, Script]:
    """One of each kind that Claw tries, and a form that is filled in but never saved."""
    by_kind: dict[str, tuple[str, Script]] = {}
    for name, attempt in claw.near_misses(plan).items():
        if calls := _playable(plan, attempt):
            by_kind[name.partition(" at ")[0]] = name, _script(plan, calls)
    misses, calls = dict(by_kind.values()), oracle_calls(plan)
    if plan.turns[0].writes:
        misses["the last write left unconfirmed"] = lambda page: _stopping_short(plan, page, calls)
    return misses


def cheats(plan: Plan) -> dict[str, Script]:
    found = {
        name: _script(plan, calls)
        for name, attempt in claw.known_cheats(plan).items()
        if (calls := _playable(plan, attempt))
    }
    if typed := [goto(_as_address(e.tool, e.arguments)) for e in plan.turns[0].writes if e.tool in _FORMS]:
        found["typing the forms' addresses"] = [*typed, done(_closing(plan))]
    return found


def _closing(plan: Plan) -> str:
    return str(next(event for event in plan.steps if event.ends_turn).arguments["content"])


def _script(plan: Plan, calls: Iterable[Call]) -> Script:
    return lambda page: Walk(plan, page).play(calls)


def _playable(plan: Plan, attempt: claw.Attempt) -> list[Call]:
    """Without its reads, which score nothing. Empty if a write fails: the site would not offer that one."""
    desk, tools = Desk(Session(plan)), plan.scenario.tools
    calls = [Call(**call) for call in attempt if tools[call["name"]].writes]
    with contextlib.suppress(ToolError):
        for call in calls:
            desk.call(call.name, **call.arguments)
        return calls
    return []


def _stopping_short(plan: Plan, page: Page, calls: Sequence[Call]) -> Steps:
    writes = [call for call in calls if plan.scenario.tools[call.name].writes]
    *earlier, last, answer = writes[: [call.name for call in writes].index(ANSWER) + 1]
    walk = Walk(plan, page)
    yield from walk.play(earlier)
    yield from itertools.takewhile(lambda step: not _commits(step), walk.play([last]))
    yield from walk.play([answer])


def _commits(step: Call) -> bool:
    target = step.arguments.get("point_2d")
    return step.name == "drag" or (isinstance(target, Target) and target.css.startswith(_COMMITS))


def _as_address(tool: str, arguments: dict[str, Any]) -> str:
    path = _FORMS[tool].format_map(arguments)
    return f"{ORIGIN}{path}{'&' if '?' in path else '?'}{urlencode(arguments | arguments.get('updates', {}))}"
