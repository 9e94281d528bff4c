"""ARE refuses some event graphs that are sound here. This gives the nearest one that it takes."""

from dataclasses import replace

from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import Event, resolved


def fitted_for_are(plan: Plan) -> dict[str, Event]:
    """Each event by its id. Its timing may differ, and how it names what the world has made."""
    scenario, request = plan.scenario, plan.request.event_id
    # ARE runs what is due at the same time in the order of its ids. A second sets no deadline.
    events = [
        replace(e, delay=1.0)
        if e.kind == "oracle" and len(e.after) > 1 and not (e.delay or e.ends_turn)
        else e
        for e in scenario.events
    ]
    made = {  # ARE's ids are not ours
        result: f"{{{{{e.id}}}}}"
        for e in events
        if e.kind == "world"
        and isinstance(result := plan.results.get(e.id), str)
        and result not in resolved(e.arguments, plan.results).values()
    }
    due: dict[str, float] = {}
    for event in events:
        since = max((due[parent] for parent in event.after), default=scenario.start)
        due[event.id] = since + event.delay if event.at is None else max(event.at, since)
    openers = {0: request} | {scenario.turns[e.id] + 1: e.id for e in scenario.events if e.ends_turn}

    def fitted(event: Event) -> Event:
        turn, parents = scenario.turns[event.id], [scenario.by_id[parent] for parent in event.after]
        named = {k: made.get(v, v) if isinstance(v, str) else v for k, v in event.arguments.items()}
        event = replace(event, arguments=named)
        if event.kind == "world":
            # It needs exactly one parent, which is no write of the oracle's.
            if len(parents) == 1 and (parents[0].kind != "oracle" or parents[0].ends_turn):
                return event
            delay = max(due[event.id] - due[openers[turn]], 0)
            return replace(event, after=(openers[turn],), delay=delay, at=None)
        if event.ends_turn:
            # Nothing in its turn may be due after it.
            last = max((name for name in due if scenario.turns[name] == turn), key=due.__getitem__)
            if due[last] > due[event.id]:
                event = replace(event, after=(*event.after, last), delay=1.0, at=None, comparator=None)
        if event.kind == "oracle":
            # It needs parents, all in one turn.
            after = tuple(name for name in event.after if scenario.turns[name] == turn)
            return replace(event, after=after or event.after or (request,))
        return event

    return {event.id: fitted(event) for event in events}
