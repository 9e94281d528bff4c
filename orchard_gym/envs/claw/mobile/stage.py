"""`Stage`: where a family plants what its task is about, writes the request, and scripts the world."""

import base64
import random
import string
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from orchard_gym.envs.claw.app import Record, replaced
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import parse_time
from orchard_gym.envs.claw.mobile.universe import Universe
from orchard_gym.envs.claw.mobile.values import Clock, Day
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Event

T = TypeVar("T")
Told = str | int | float | Day | Clock


class Unfit(Exception):
    """These draws make no fair task, as with a tie for first place. The family is run again with others."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


class Stage:
    """The universe is shared: change it through these methods only.

    Attributes:
        ambiguous: True for every second task of a family.
        told: For each turn: the values that the user's message names. They are all that the solver is given.
    """

    def __init__(self, universe: Universe, rng: random.Random, *, ambiguous: bool) -> None:
        self.universe, self.rng, self.ambiguous = universe, rng, ambiguous
        self.now, self.today, self.user = universe.now, Day.of(universe.now), universe.user
        self.states: dict[str, Record] = dict(universe.states)
        self.planted: list[object] = []
        self.events: list[Event] = []
        self.told: list[dict[str, Told]] = [{}]
        self._anchor: tuple[str, ...] = ()

    # Looking and drawing.

    def table(self, app: str, name: str) -> list[Record]:
        return list(self.states[app][name].values())

    @property
    def people(self) -> list[Record]:
        return [contact for contact in self.table("Contacts", "contacts") if not contact["is_user"]]

    def person(self, name: str) -> Record:
        return next(contact for contact in self.people if full_name(contact) == name)

    def events_on(self, first: Day, days: int = 1) -> list[Record]:
        start, end = parse_time(first.at()), parse_time(first.plus(days).at())
        events = (
            event for event in self.table("Calendar", "events") if start <= event["start_datetime"] < end
        )
        return sorted(events, key=lambda event: event["start_datetime"])

    def pick(self, options: Sequence[T]) -> T:
        need(options)
        return self.rng.choice(options)

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        need(len(options) >= count)
        return self.rng.sample(options, count)

    def new_id(self) -> str:
        return f"{self.rng.getrandbits(48):012x}"

    # Planting.

    def put(self, app: str, *path: Any, value: Any) -> None:
        self.planted.append((app, path, value))
        self.states[app] = replaced(self.states[app], path, value)

    def add(self, app: str, table: str, id_field: str, **fields: Any) -> Record:
        """A record at a random place in its table, so that its position gives nothing away."""
        record = {id_field: self.new_id(), **fields}
        items = list(self.states[app][table].items())
        items.insert(self.rng.randint(0, len(items)), (record[id_field], record))
        self.planted.append((app, table, record))
        self.states[app] = self.states[app] | {table: dict(items)}
        return record

    def remove(self, app: str, table: str, key: str) -> None:
        self.planted.append((app, table, key))
        self.states[app] = self.states[app] | {
            table: {k: v for k, v in self.states[app][table].items() if k != key}
        }

    def add_event(self, title: str, day: Day, start: Clock, minutes: int = 60, **fields: Any) -> Record:
        """Also removes the events that it would overlap."""
        begin = parse_time(day.at(start))
        for other in self.events_on(day):
            if other["start_datetime"] < begin + 60 * minutes and other["end_datetime"] > begin:
                self.remove("Calendar", "events", other["event_id"])
        times = {"title": title, "start_datetime": begin, "end_datetime": begin + 60 * minutes}
        rest: Record = {
            "tag": "Personal",
            "description": None,
            "location": self.pick(self.universe.places),
            "attendees": [],
        }
        return self.add("Calendar", "events", "event_id", **(times | rest | fields))

    def add_card(
        self,
        title: str,
        status: str,
        due: str | None = None,
        assignee: str | None = None,
        about: str | None = None,
    ) -> Record:
        fields = {"title": title, "status": status, "due_date": due, "assignee": assignee}
        return self.add("Todo", "cards", "card_id", **fields, description=about)

    def add_email(
        self,
        sender: str,
        subject: str,
        content: str,
        *,
        ago: float,
        folder: str = "INBOX",
        attachments: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Record:
        """`ago` is in seconds; `attachments` holds each file's text by its name."""
        files = {name: base64.b64encode(text.encode()).decode() for name, text in (attachments or {}).items()}
        email: Record = {
            "email_id": self.new_id(),
            "sender": sender,
            "recipients": [self.user["email"]],
            "cc": [],
        }
        email |= {"subject": subject, "content": content, "parent_id": None, "attachments": files}
        email |= {"timestamp": self.now - ago, "is_read": self.rng.random() < 0.5, **fields}
        emails = sorted(
            [*self.states["Emails"]["folders"][folder]["emails"], email], key=lambda e: -e["timestamp"]
        )
        self.planted.append((folder, email))
        self.states["Emails"] = replaced(self.states["Emails"], ("folders", folder, "emails"), emails)
        return email

    def user_id(self, app: str, person: Record) -> str:
        return str(self.states[app]["name_to_id"][full_name(person)])

    def conversation(self, app: str, *people: Record, title: str | None = None) -> str:
        """The id of the conversation with one person, or of the group with a title; made if need be."""
        title = title or full_name(people[0])
        for conversation in self.table(app, "conversations"):
            if conversation["title"] == title:
                return str(conversation["conversation_id"])
        ids = [self.user_id(app, person) for person in (self.user, *people)]
        fields = {
            "title": title,
            "participant_ids": ids,
            "last_updated": self.now - 30 * 86400,
            "messages": [],
        }
        return str(self.add(app, "conversations", "conversation_id", **fields)["conversation_id"])

    def add_message(
        self, app: str, conversation_id: str, sender: Record, content: str, *, ago: float
    ) -> None:
        old = self.states[app]["conversations"][conversation_id]
        message: Record = {
            "message_id": self.new_id(),
            "sender_id": self.user_id(app, sender),
            "timestamp": self.now - ago,
        }
        messages = sorted([*old["messages"], message | {"content": content}], key=lambda m: m["timestamp"])
        new = old | {"messages": messages, "last_updated": messages[-1]["timestamp"]}
        self.put(app, "conversations", conversation_id, value=new)

    def add_file(self, path: str, text: str | None) -> None:
        """`None` makes a folder. The folders above it are made too."""
        if (parent := path.rpartition("/")[0]) and parent not in self.states["Files"]["files"]:
            self.add_file(parent, None)
        self.put("Files", "files", path, value=text)

    # Scripting.

    def request(self, *phrasings: str, **told: Told) -> None:
        """The user's message, in one of several phrasings. Each must name every value."""
        for phrasing in phrasings:
            if (
                named := {name for _, name, _, _ in string.Formatter().parse(phrasing) if name}
            ) != told.keys():
                raise ValueError(
                    f"{phrasing!r} names {sorted(named)}, but the solver is told {sorted(told)}."
                )
        if len(phrasings) < (3 if not self._anchor else 2) or not all(
            isinstance(v, Told) for v in told.values()
        ):
            raise ValueError("A request needs several phrasings, and only plain values.")
        self.told[-1] = told
        arguments = {"content": self.pick(phrasings).format(**told)}
        name = f"request-{len(self.told)}"
        self.events.append(
            Event(
                id=name,
                kind="user",
                tool=REQUEST,
                arguments=arguments,
                after=self._anchor,
                delay=20 * bool(self._anchor),
            )
        )
        self._anchor = self._anchor or (name,)

    def later(self, seconds: float, tool: str, /, **arguments: Any) -> str:
        """Have the world call a tool, this long after the turn began. Returns a reference to its result."""
        name = f"world-{len(self.events)}"
        self.events.append(
            Event(id=name, kind="world", tool=tool, arguments=arguments, after=self._anchor, delay=seconds)
        )
        return f"{{{{{name}}}}}"

    def next_turn(self) -> None:
        """What is scripted from here on follows the agent's next message to the user."""
        name = f"answer-{len(self.told)}"
        self.events.append(Event(id=name, kind="oracle", tool=ANSWER, after=(self.events[-1].id,)))
        self.told.append({})
        self._anchor = (name,)
