"""Which of a scenario's reads can be made again: it does no harm, and shows the same."""

import copy
import functools
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.core.tools import to_text
from orchard_gym.envs.claw.app import App, AppTool
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.mounts.app import ServerTool
from orchard_gym.envs.claw.tau2.retail import Retail
from orchard_gym.envs.claw.world import World

BUILT_IN = frozenset({*CLASSES.values(), Retail})

_ONCE = {
    "report_progress",
    "wait_for_notification",
    "get_current_time",
    "get_last_unread_messages",
    "get_crime_rate",  # it counts towards a limit
    "get_quotation",  # these two give each quotation a new id and time
    "list_rides",
}


def can_repeat(world: World, call: Call) -> bool:
    tool = world.scenario.agent_tools.get(call.name)
    if tool is None or tool.writes or isinstance(tool, ServerTool):
        return False
    known = _is_known_to_repeat(world.scenario.apps[tool.app].kind, tool.method)  # type: ignore[arg-type]
    return _repeats_on_a_copy(world, tool, call) if known is None else known


@functools.cache
def _is_known_to_repeat(kind: type[App], method: str) -> bool | None:
    return method not in _ONCE if kind in BUILT_IN else None


def _repeats_on_a_copy(world: World, tool: AppTool, call: Call) -> bool:
    """A user's read is safe if it leaves its app as it was, and shows the same a second later."""
    try:
        twin, texts = copy.deepcopy(world), set()
        app, arguments = twin.app(tool.app), tool.check(call.arguments)
        before = copy.deepcopy(_held_by(app))
        for _ in range(2):
            try:
                texts.add(to_text(getattr(app, tool.method)(**arguments)))
            except ToolError as error:
                texts.add(str(error))
            twin.now += 1
        return len(texts) == 1 and bool(_held_by(app) == before) and twin.minted == world.minted
    except Exception:  # bad arguments, a bug of the app's, or state that cannot be compared
        return False


def _held_by(app: App) -> dict[str, Any]:
    return {name: value for name, value in vars(app).items() if name != "_world"}
