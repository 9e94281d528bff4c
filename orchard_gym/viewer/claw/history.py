"""What happened in a Claw episode's world. A trace holds only what the agent saw, so it is replayed."""

import bisect
import contextlib
import hashlib
import threading
from typing import Any

from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of
from orchard_gym.envs.claw.env import ClawEnv
from orchard_gym.envs.claw.scenario import WAIT
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.claw.verifier.compare import show
from orchard_gym.rollouts import replaying
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import Recorder, has_ended
from orchard_gym.traces.format import Trace
from orchard_gym.viewer import trust
from orchard_gym.viewer.claw import graph, tables
from orchard_gym.viewer.shelf import Shelf

_KEPT = 8


class History:
    def __init__(self, recipe: EnvRecipe, recorded: Trace) -> None:
        self._recorded = recorded
        self._states: list[tables.States] = []  # after each step
        self._logged: list[int] = []  # likewise, the length of the log
        self._times: list[float] = []
        self._nodes: list[dict[str, Any]] | None = None
        self._notices: list[str] = []
        with contextlib.closing(recipe.make()) as env:
            if not isinstance(base := base_of(env), ClawEnv) or recorded.start is None:
                raise InputError("Only a Claw episode that started has a world to show.")
            if (task := base._taskset.get(recorded.task_id)).digest != recorded.task_digest:
                raise InputError(f"The task {task.id} has changed since this episode was recorded.")
            recorder = Recorder(recorded.env)
            self._again = recorder.unplayed(base._taskset, recorded.task_id, recorded.seed, 0)
            recorder.begin(self._again, env, recorded.start.info)
            session = self._session = base._running
            referee = graph.KeepingReferee(session.referee.plan, session.world, self._as_judged_then)
            referee.had_a_judge = not recorded.fault
            if type(session) is Session:  # τ²-bench is scored by its database, and has no graph
                session.referee = referee
            self._remember()
            for action in replaying.actions_of(recorded.steps):
                if not has_ended(self._again):
                    recorder.add_step(self._again, env, action, 0)
                    self._remember()
            self._compare()
            if session.referee is referee:
                if session.verdict is None and has_ended(recorded):
                    session.finish()
                    self._notices.append("The verifier never ran, so the graph judges the work as it stood.")
                self._nodes = graph.nodes(referee)

    def _as_judged_then(self, requests: str, purpose: str, wanted: str, given: str) -> bool:
        """In place of a judge model: it had agreed, unless the verdict's reason quotes the text."""
        is_last = len(self._again.steps) + 1 >= len(self._recorded.steps)
        return not (is_last and f"is {show(given)}, not {show(wanted)}" in (self._recorded.reason or ""))

    def _remember(self) -> None:
        world = self._session.world
        self._states.append(tables.states_of(world))
        self._logged.append(len(world.log))
        self._times.append(world.now)

    def _compare(self) -> None:
        old, new = ([trace.start, *trace.steps] for trace in (self._recorded, self._again))
        if difference := replaying.first_difference(old, new, text=True):  # type: ignore[arg-type]
            self._notices.append(f"This is from a replay, which went another way at {difference}")

    def present(self, *, hides_oracle: bool) -> dict[str, Any]:
        """A player is not shown the solution, or what the agent is not told, before the end."""
        world, is_hidden = self._session.world, hides_oracle and not has_ended(self._recorded)
        entries = [
            {name: getattr(entry, name) for name in ("place", "time", "actor", "tool", "arguments", "error")}
            | {"step": bisect.bisect_right(self._logged, entry.place)}
            | {"writes": bool((tool := world.scenario.tools.get(entry.tool)) and tool.writes)}
            for entry in world.log
            if not is_hidden or entry.actor in ("agent", "user") or (entry.tool and world.notice_of(entry))
        ]
        return {
            "began": world.began,
            "times": self._times,
            "entries": self._with_waits_first(entries),
            "nodes": None if is_hidden else self._nodes,
            "notices": self._notices,
        }

    def _with_waits_first(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A wait is logged when it is over, after all that happened during it."""
        ordered: list[dict[str, Any]] = []
        for entry in entries:
            place = len(ordered)
            if entry["tool"] == WAIT and entry["actor"] == "agent":
                while (
                    place
                    and (last := ordered[place - 1])["step"] == entry["step"]
                    and last["actor"] != "agent"
                ):
                    place -= 1
                entry["time"] = max(
                    self._times[entry["step"] - 1], ordered[place - 1]["time"] if place else 0
                )
            ordered.insert(place, entry)
        return ordered

    def apps_at(self, step: int, app: str) -> dict[str, Any]:
        return tables.present(self._states[min(max(step, 0), len(self._states) - 1)], self._states[0], app)


class Histories:
    """The last few, since each key that steps through an episode asks again."""

    def __init__(self) -> None:
        self._kept: dict[bytes, History] = {}
        self._lock = threading.Lock()

    def of(self, trace: Trace, shelf: Shelf, *, has_consent: bool) -> History:
        kwargs = given if isinstance(given := trace.env.get("kwargs"), dict) else {}
        if kwargs.get("mcp_servers"):
            raise InputError("This episode used real MCP servers, so its world cannot be replayed.")
        env = trace.env | {"kwargs": {name: value for name, value in kwargs.items() if name != "judge"}}
        recipe = trust.recipe_for(env, shelf, has_consent=has_consent)
        key = hashlib.sha256(trace.to_line()).digest()
        with self._lock:
            self._kept[key] = history = self._kept.pop(key, None) or History(recipe, trace)
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        return history
