"""Write a scenario by acting it out. The page holds the draft, and each request plays it anew."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError, ToolError
from orchard_gym.core.tools import to_text
from orchard_gym.envs.claw.clock import stamp, weekday
from orchard_gym.envs.claw.mobile.taskset import UNIVERSES, size_of
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, WAIT, Event, Scenario, references, resolved
from orchard_gym.envs.claw.scenario_files import save_scenario
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.envs.claw.verifier.facts import problem_with
from orchard_gym.envs.claw.verifier.mentions import words
from orchard_gym.envs.claw.world import World
from orchard_gym.rollouts.auditing import audit
from orchard_gym.traces.folder import replace_file
from orchard_gym.viewer.claw import drafts, graph, tables, wording
from orchard_gym.viewer.claw.drafts import Draft, DraftEvent
from orchard_gym.viewer.claw.suggesting import Suggester, told_in, wants_an_answer
from orchard_gym.viewer.shelf import SCENARIOS, Shelf

_NAMES = {"user": "request", "world": "event", "oracle": "action"}


def universes() -> list[dict[str, Any]]:
    """Only those of the training split, so that nobody's scenarios give the test's worlds away."""
    return [{"number": number, "size": size_of(number)} for number in UNIVERSES["train"]]


def reopen(shelf: Shelf, name: str) -> dict[str, Any]:
    return drafts.draft_of(drafts.saved(shelf, name), name).model_dump()


def preview(shelf: Shelf, draft: Draft) -> dict[str, Any]:
    scenario = drafts.scenario_of(shelf, draft)
    world = _played(scenario)
    nodes = []
    for event in scenario.events:
        entry = world.done.get(event.id)
        free = list(wording.free_texts(scenario, event.tool, event.arguments))
        nodes.append(
            graph.describe(event)
            | {"turn": scenario.turns[event.id], "free_text": free if event.kind == "oracle" else []}
            | {"time": entry.time - scenario.start if entry else None, "error": entry.error if entry else ""}
        )
    contacts = [each.state.get("contacts") for each in scenario.apps.values()]
    people = (person for book in contacts if isinstance(book, dict) for person in book.values())
    user = next((f"{each['first_name']} {each['last_name']}" for each in people if each.get("is_user")), None)
    return {
        "user": user,
        "start": f"{weekday(scenario.start)}, {stamp(scenario.start)}",
        "apps": [name for name in drafts.base_of(shelf, draft).apps if name not in drafts.ALWAYS],
        "nodes": nodes,
        "tools": {
            kind: [
                tool.schema | {"writes": tool.writes}
                for tool in scenario.tools.values()
                if actor in tool.by and tool.name not in (WAIT, ANSWER) and (tool.writes or actor == "agent")
            ]
            for kind, actor in (("oracle", "agent"), ("world", "world"))
        },
        "warnings": list(_warnings(scenario, world)),
    }


def apps(shelf: Shelf, draft: Draft, app: str) -> dict[str, Any]:
    scenario = drafts.scenario_of(shelf, draft)
    return tables.present(tables.states_of(_played(scenario)), tables.first_states(scenario), app)


def act_out(shelf: Shelf, draft: Draft, event: DraftEvent) -> dict[str, Any]:
    """The call's `result`. For a write, also the `event` to add, which is known to work where it stands."""
    scenario = drafts.scenario_of(shelf, draft)
    world = _played(scenario)
    if (tool := scenario.tools.get(event.tool)) is None:
        raise InputError(f"There is no tool {event.tool}.")
    event.arguments = _referring(event.arguments, _makers(world))
    if not tool.writes:
        try:
            result = world.call(tool, tool.check(resolved(event.arguments, world.results)))
        except ToolError as error:
            raise InputError(str(error)) from None
        return {"result": to_text(result), "read": {"name": tool.name, "arguments": event.arguments}}
    stem = "reply" if event.tool == ANSWER else _NAMES[event.kind]
    event.id = next(name for n in itertools.count(1) if (name := f"{stem}-{n}") not in scenario.by_id)
    needed = [name for name in references(event.arguments) if name in scenario.by_id]
    if event.tool.endswith("__checkout"):
        needed += [
            each.id for each in scenario.events if each.kind == "oracle" and each.tool.endswith("_cart")
        ]
    event.after = list(dict.fromkeys([*event.after, *needed]))
    if event.kind == "oracle":
        event.facts = _suggested_facts(scenario, world, event)
    world = _played(drafts.scenario_of(shelf, draft.model_copy(update={"events": [*draft.events, event]})))
    if error_text := world.done[event.id].error:
        raise InputError(error_text)
    return {"result": to_text(world.results[event.id]), "event": event.model_dump()}


def save(shelf: Shelf, draft: Draft, *, replace: bool) -> dict[str, Any]:
    """The audit's `report`, and the file's `path` if that passed. `exists` asks before one is replaced."""
    name, scenario = drafts.file_name(draft.id), drafts.scenario_of(shelf, draft)
    try:
        plan = Plan(scenario)
    except ValueError as error:
        raise InputError(str(error)) from None
    if unclosed := [number for number, turn in enumerate(plan.turns, 1) if turn.closing is None]:
        raise InputError(f"Turn {unclosed[0]} has no reply to the user. Add one, to end it.")
    path = shelf.to_write(SCENARIOS) / name
    if path.exists() and not replace:
        return {"exists": name}
    with tempfile.TemporaryDirectory(dir=storage.scratch()) as folder:
        save_scenario(ScenarioTask.of(plan, ""), candidate := Path(folder, name))
        report = audit("claw", taskset=candidate)
        if not report["passed"]:
            return {"report": report}
        path.parent.mkdir(exist_ok=True)
        replace_file(path, [candidate.read_bytes()])
    return {"report": report, "path": str(path), "name": name}


def _played(scenario: Scenario) -> World:
    world = World(scenario, plays_oracle=True)
    world.advance(math.inf)
    return world


def _makers(world: World) -> dict[str, str]:
    """The ids that events have made, with those events. An agent's own would differ."""
    return {
        result: event_id
        for event_id, result in reversed(world.results.items())
        if isinstance(result, str) and len(result) == 12 and result.isalnum()
    }


def _referring(value: Any, makers: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _referring(item, makers) for name, item in value.items()}
    if isinstance(value, list):
        return [_referring(item, makers) for item in value]
    return f"{{{{{makers[value]}}}}}" if isinstance(value, str) and value in makers else value


def _suggested_facts(scenario: Scenario, world: World, event: DraftEvent) -> dict[str, dict[str, Any]]:
    suggester, texts = Suggester(world), wording.free_texts(scenario, event.tool, event.arguments)
    if event.tool == ANSWER:
        causes = (scenario.by_id[name] for name in event.after if name in scenario.by_id)
        turn = max((scenario.turns[cause.id] + cause.ends_turn for cause in causes), default=0)
        return {"content": suggester.for_reply(texts.get("content", ""), turn)}
    return {
        name: facts
        for name, text in texts.items()
        if text and not references(text) and (facts := suggester.for_argument(event.tool, name, text))
    }


def _warnings(scenario: Scenario, world: World) -> Iterator[str]:
    """Mostly of what the audit cannot see: a scenario that is sound, but unfair or too kind."""
    told = words(told_in(world))
    for event in scenario.events:
        if event.kind == "world" and not world.announces(scenario.tools[event.tool]):
            if any(child.kind == "oracle" for child in scenario.children[event.id]):
                yield f"The solution follows {event.id}, of which the agent is not told."
        elif event.kind == "oracle" and scenario.rules == "orchard":  # under Gaia2's, a judge reads the text
            for name, text in wording.free_texts(scenario, event.tool, event.arguments).items():
                if doubt := _doubt(scenario, event, name, text, told):
                    yield f"{event.id} {doubt}."
        elif event.tool == REQUEST and not str(event.arguments.get("content", "")).strip():
            yield f"{event.id} is empty."


def _doubt(scenario: Scenario, event: Event, name: str, text: str, told: str) -> str | None:
    if (facts := event.facts.get(name)) is None:
        is_unfair = words(text) not in told and name != "subject" and not references(text)
        return f"needs the very words of its {name}, which nobody gives the agent" if is_unfair else None
    if problem := problem_with(text, facts):
        return f"fails its own facts: its {name} {problem}"
    if event.ends_turn and [fact.text for fact in facts.must] in ([("yes",)], [("no",)]):
        return "is a yes or a no, which a guess gets right half of the time"
    if event.ends_turn and len(parts := [fact for fact in facts.must if fact.time is None]) > 1:
        return f"fails any answer that leaves out {' or '.join(map(str, parts))}. Keep only what is asked for"
    if facts.must or facts.asks or name == "subject":
        return None
    if event.ends_turn and not wants_an_answer(scenario, scenario.turns[event.id]):
        return None
    return "accepts any answer at all" if event.ends_turn else f"accepts any {name} at all"
