"""`Solver`: plays a staged task through the agent's own tools. What it does becomes the oracle."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from orchard_gym.core.calls import Call
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import Contacts, full_name
from orchard_gym.envs.claw.mobile.stage import Told, need
from orchard_gym.envs.claw.mobile.values import Clock, Day, place, says
from orchard_gym.envs.claw.oracle import CALL_SECONDS
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Comparator, Event, Scenario
from orchard_gym.envs.claw.verifier.facts import Fact, Facts
from orchard_gym.envs.claw.verifier.mentions import Text
from orchard_gym.envs.claw.world import Entry, World

_LAST_ID = re.compile(r".*\b([0-9a-f]{12})\b", re.DOTALL)


class News(NamedTuple):
    """A notification. `id` is the last id in it: of the email, conversation, event, listing or order."""

    app: str
    text: str
    id: str


class _Cause(NamedTuple):
    event: str
    delay: float = 0
    comparator: Comparator | None = None


class Solver:
    """It sees the world only through tools and notifications, so a task that it solves is solvable."""

    def __init__(self, draft: Scenario, told: list[dict[str, Told]]) -> None:
        self.events: list[Event] = []
        self._world, self._told = World(draft), told
        self._world.advance(0)
        self._heard = len(self._world.log)
        self._turn: list[str] = []
        self._turns = 1
        self._began = self._cause = _Cause(self._world.log[0].event_id)
        self._until: float | None = None  # the turn may not end sooner
        self._reads: list[Call] = []
        self._made: dict[str, str] = {}  # the ids that writes returned, with their events

    @property
    def now(self) -> float:
        """When the user first wrote, which the system prompt says."""
        return self._world.scenario.start

    @property
    def today(self) -> Day:
        return Day.of(self.now)

    # Calls.

    def read(self, tool: str, /, **arguments: Any) -> Any:
        result = self._run(tool, arguments, writes=False)
        self._reads.append(Call(tool, self._referring(arguments)))
        return result

    def write(
        self,
        tool: str,
        /,
        *,
        facts: Mapping[str, Facts] | None = None,
        ordered: bool = False,
        label: str | None = None,
        **arguments: Any,
    ) -> Any:
        """Args:
        facts: By argument. Free text without facts must be word for word.
        ordered: Whether the request demands that it follows all the turn's earlier writes.
        label: Lets the stage's events refer to the result as `{{label}}`.
        """
        result = self._run(tool, arguments, writes=True)
        earlier = [name for name in self._turn if ordered or (tool.endswith("checkout") and "cart" in name)]
        name = label or f"{tool.partition('__')[2]}-{len(self.events)}"
        self._record(name, tool, self._referring(arguments), earlier, facts or {})
        self._world.results[name] = result
        if isinstance(result, str) and result in self._world.minted:
            self._made.setdefault(result, name)
        return result

    def answer(self, content: str = "Done.", facts: Facts | None = None) -> dict[str, Any]:
        """End the turn, with any text unless there are `facts`. Returns what the user names next."""
        world, name = self._world, f"answer-{self._turns}"
        self._run(ANSWER, {"content": content}, writes=True)
        self.events.append(
            Event(
                id=name,
                kind="oracle",
                tool=ANSWER,
                arguments={"content": content},
                after=tuple(dict.fromkeys([self._cause.event, *self._turn])),
                at=self._until,
                comparator="GREATER_THAN" if self._until else None,
                facts={"content": self._with_the_users_words(self._against_bystanders(facts or Facts()))},
                reads=(*self._reads,),
            )
        )
        self._turn, self._reads, self._until = [], [], None
        if self._turns == len(self._told):
            return {}
        world.complete(name, world.log[-1], None)
        self._heard = len(world.log)
        world.advance(world.next_event(self._turns) - world.now)
        self._began = self._cause = _Cause(world.log[self._heard].event_id)
        self._turns += 1
        return self._told[self._turns - 1]

    def ask(self, content: str, *about: Fact | str) -> dict[str, Any]:
        """End the turn with a question that names what is unclear. Returns what the user's answer names."""
        must = tuple(dataclasses.replace(fact, only=False) for fact in says(*about).must)
        return self.answer(content, Facts(must=must, asks=True))

    # Time. Writes in a loop's body follow from its notification.

    def listen(self) -> Iterator[News]:
        """Each notification until the world has no more to say, with no deadline for reacting."""
        yield from self._notifications(math.inf, None)
        self._cause = self._began

    def watch(self, seconds: float) -> Iterator[News]:
        """Each notification in the first turn's first seconds, to be acted on at once.

        Unless the loop is left early, what follows is due when the time is up, as is the turn's end.
        """
        yield from self._notifications(self.now + seconds, "LESS_THAN")
        self.sleep_until(seconds)

    def sleep_until(self, seconds: float) -> None:
        """What follows is due this long after the turn began."""
        self._become(_Cause(self._began.event, seconds, "EQUAL"))

    def sleep(self, seconds: float) -> None:
        """What follows is due this long after the notification that is being acted on."""
        self._become(_Cause(self._cause.event, seconds, "EQUAL"))

    # What many families do.

    def pages(self, tool: str, name: str, /, **arguments: Any) -> list[Record]:
        """All items of a tool that pages."""
        items: list[Record] = []
        while True:
            page = self.read(tool, **arguments, **({"offset": len(items)} if items else {}))
            items += page[name]
            if len(items) >= page["total"]:
                return items

    def contact(self, name: str) -> Record:
        found = [c for c in self.read("Contacts__search_contacts", query=name) if full_name(c) == name]
        need(len(found) == 1)
        return found[0]  # type: ignore[no-any-return]

    def contacts(self) -> list[Record]:
        return [
            contact for contact in self.pages("Contacts__get_contacts", "contacts") if not contact["is_user"]
        ]

    def events_on(self, first: Day, days: int = 1) -> list[Record]:
        period = {"start_datetime": first.at(), "end_datetime": first.plus(days).at()}
        return self.pages("Calendar__get_calendar_events_from_to", "events", **period, limit=50)

    def upcoming(self, title: str) -> Record:
        """The one future event with this title."""
        found = self.read("Calendar__search_events", query=title)
        found = [
            event
            for event in found
            if event["title"] == title and Day.of(event["start_datetime"]) >= self.today
        ]
        need(len(found) == 1)
        return found[0]  # type: ignore[no-any-return]

    def message(self, app: str, name: str, content: str, facts: Facts, **options: Any) -> str:
        """Send a direct message to a person by their full name."""
        user_id = self.read(f"{app}__get_user_id", user_name=name)
        return str(
            self.write(
                f"{app}__send_message", user_id=user_id, content=content, facts={"content": facts}, **options
            )
        )

    def ride(
        self, start: str, end: str, service: str = "Default", time: str | None = None, **options: Any
    ) -> Record:
        """Book a cab. `home` stands for the user's address."""
        home = self.read("Contacts__get_current_user_details")["address"] if "home" in (start, end) else ""
        ends = {"start_location": start, "end_location": end}
        facts = {
            name: says(place(home, "home") if text == "home" else place(text)) for name, text in ends.items()
        }
        arguments: Record = {name: home if text == "home" else text for name, text in ends.items()}
        arguments |= {"service_type": service, **({"ride_time": time} if time else {})}
        return self.write("Cabs__order_ride", facts=facts, **arguments, **options)  # type: ignore[no-any-return]

    def _run(self, name: str, arguments: Record, *, writes: bool) -> Any:
        tool = self._world.scenario.agent_tools[name]
        if tool.writes != writes:
            raise ValueError(f"{name} is a {'write' if tool.writes else 'read'}.")
        result = self._world.call(tool, tool.check(arguments))
        self._world.advance(0 if name == ANSWER else CALL_SECONDS)
        return result

    def _referring(self, arguments: Record) -> Record:
        return {
            k: f"{{{{{self._made[v]}}}}}" if isinstance(v, str) and v in self._made else v
            for k, v in arguments.items()
        }

    def _record(
        self, name: str, tool: str, arguments: Record, earlier: list[str], facts: Mapping[str, Facts]
    ) -> None:
        cause = self._cause
        earlier += [event for event in self._turn if f"{{{{{event}}}}}" in arguments.values()]
        event = Event(
            id=name,
            kind="oracle",
            tool=tool,
            arguments=arguments,
            after=tuple(dict.fromkeys([cause.event, *earlier])),
            delay=cause.delay,
            comparator=cause.comparator,
            facts={name: self._with_the_users_words(each) for name, each in facts.items()},
            reads=(*self._reads,),
        )
        if earlier and cause.comparator:  # a delay would count from the last of those
            is_fixed = self._turns == 1
            at = self._world.done[cause.event].time + cause.delay if is_fixed else None
            event = dataclasses.replace(
                event, delay=0, at=at, comparator=cause.comparator if is_fixed else "LESS_THAN"
            )
        self.events.append(event)
        self._turn.append(name)
        self._reads = []

    def _become(self, cause: _Cause) -> None:
        if self._reads:  # they belong before the wait, so the last of them is an event of its own
            last = self._reads.pop()
            self._record(f"look-{len(self.events)}", last.name, last.arguments, [], {})
        self._cause = cause
        if cause.delay:
            due = self._world.done[cause.event].time + cause.delay
            self._world.advance(max(due - self._world.now, 0))
            self._until = max(due, self._until or 0) if self._turns == 1 else None

    def _notifications(self, end: float, comparator: Comparator | None) -> Iterator[News]:
        world = self._world
        while True:
            if self._heard == len(world.log):
                if (due := world.next_event(self._turns - 1)) <= world.now or due > end:
                    return self._become(self._cause._replace(delay=0))
                world.advance(due - world.now)
            entry, self._heard = world.log[self._heard], self._heard + 1
            if entry.actor == "world" and entry.time <= end and (text := world.notice_of(entry)):
                self._become(_Cause(entry.event_id, 0, comparator))
                yield News(text.partition(":")[0], text, match[1] if (match := _LAST_ID.match(text)) else "")

    def _against_bystanders(self, facts: Facts) -> Facts:
        """Where the answer picks people, naming any other contact is as wrong as naming a candidate."""
        if not facts.must_not or not (book := self._world.first_app(Contacts)):
            return facts
        names = [full_name(contact) for contact in book.state["contacts"].values() if not contact["is_user"]]
        if not any(text in names for fact in facts.must for text in fact.text):
            return facts
        known = {text for fact in (*facts.must, *facts.may, *facts.must_not) for text in fact.text}
        known |= {str(value) for turn in self._told for value in turn.values()}
        others = (Fact(text=(name,)) for name in names if name not in known)
        return dataclasses.replace(facts, must_not=(*facts.must_not, *others))

    def _with_the_users_words(self, facts: Facts) -> Facts:
        """A fair text may repeat the numbers, days and times of the request."""
        if not any(fact.only and fact.has_value for fact in facts.must):
            return facts
        requests: list[Entry] = [entry for entry in self._world.log if entry.tool == REQUEST]
        mentions = [mention for entry in requests for mention in Text(entry.arguments["content"]).numbers]
        may = [
            Fact(number=v, percent=percent) for m in mentions if not m.is_vague for v, percent in m.readings
        ]
        told = [value for turn in self._told[: self._turns] for value in turn.values()]
        may += [Fact(date=value) for value in told if isinstance(value, Day)]
        may += [Fact(time=value) for value in told if isinstance(value, Clock)]
        return dataclasses.replace(facts, may=(*facts.may, *dict.fromkeys(may)))
