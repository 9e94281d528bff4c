"""The calendar."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import (
    Count,
    Epoch,
    Many,
    Offset,
    Optional,
    Table,
    Time,
    given,
    keyed_by,
    page,
)
from orchard_gym.envs.claw.apps.contacts import Contacts, full_name
from orchard_gym.envs.claw.clock import DAY, HOUR, parse_period, parse_time, stamp, weekday

_KIND = "calendar event"


class _Event(TypedDict):
    event_id: str
    title: Annotated[str, Field(default="Event")]
    start_datetime: Epoch
    end_datetime: Epoch
    tag: Optional[str]
    description: Optional[str]
    location: Optional[str]
    attendees: Many[str]


def _shown(event: Record) -> Record:
    start, end = event["start_datetime"], event["end_datetime"]
    return event | {"start_datetime": stamp(start), "end_datetime": stamp(end), "weekday": weekday(start)}


def _start(event: Record) -> float:
    return event["start_datetime"]  # type: ignore[no-any-return]


def _check_order(start: float, end: float) -> None:
    if start > end:
        raise ToolError(f"The start, {stamp(start)}, is after the end, {stamp(end)}.")


class Calendar(SharedApp):
    class _Saved(TypedDict):
        events: Annotated[Table[_Event], keyed_by("event_id")]

    _compared = {  # noqa: RUF012
        _KIND: {"title": Compare.TEXT, "tag": Compare.NAME_IF_GIVEN, "attendees": Compare.NAME}
        | dict.fromkeys(("description", "location"), Compare.TEXT_IF_GIVEN)
    }
    _replaceable = frozenset({_KIND})

    @read()
    def get_calendar_event(self, event_id: str) -> Record:
        """One event."""
        return _shown(self._get("events", event_id, "event"))

    @read()
    def get_calendar_events_from_to(
        self, start_datetime: Time, end_datetime: Time, offset: Offset = 0, limit: Count = 10
    ) -> Record:
        """A page of the events that overlap a period, earliest first."""
        return page(
            "events", self._between(*parse_period(start_datetime, end_datetime)), offset, limit, _shown
        )

    @read()
    def read_today_calendar_events(self) -> Record:
        """Today's events."""
        events = self._between(midnight := self.now // DAY * DAY, midnight + DAY)
        return page("events", events, 0, len(events), _shown)

    @read()
    def get_all_tags(self) -> list[str]:
        """The tags that events have."""
        return sorted({event["tag"] for event in self.state["events"].values() if event["tag"]})

    @read()
    def get_calendar_events_by_tag(self, tag: str) -> list[Record]:
        """All events with a tag, earliest first."""
        events = (e for e in self.state["events"].values() if (e["tag"] or "").lower() == tag.lower())
        return list(map(_shown, sorted(events, key=_start)))

    @read()
    def search_events(self, query: str) -> list[Record]:
        """All events whose title, description, location or attendees hold the query, earliest first."""
        query = query.lower()
        events = (
            e
            for e in self.state["events"].values()
            if query
            in "\0".join([e["title"], e["description"] or "", e["location"] or "", *e["attendees"]]).lower()
        )
        return list(map(_shown, sorted(events, key=_start)))

    @write()
    def add_calendar_event(
        self,
        title: str = "Event",
        start_datetime: Time | None = None,
        end_datetime: Time | None = None,
        tag: str | None = None,
        description: str | None = None,
        location: str | None = None,
        attendees: list[str] | None = None,
    ) -> str:
        """Add an event, and get its id. By default it starts now and lasts an hour.

        Args:
            attendees: Full names. They are told of the event, and of any change to it.
        """
        start = parse_time(start_datetime) if start_datetime else self.now
        end = parse_time(end_datetime) if end_datetime else start + HOUR
        _check_order(start, end)
        event_id = self.new_id()
        times = {"event_id": event_id, "title": title, "start_datetime": start, "end_datetime": end}
        rest = {"tag": tag, "description": description, "location": location, "attendees": attendees or []}
        self._save_event(event_id, times | rest)
        return event_id

    @write()
    def delete_calendar_event(self, event_id: str) -> str:
        """Delete an event."""
        self._get("events", event_id, "event")
        self._save_event(event_id, None)
        return f"Event {event_id} was deleted."

    @write(by="world", notice="{who_add} added an event, with the id {result}")
    def add_calendar_event_by_attendee(
        self,
        who_add: str,
        title: str = "Event",
        start_datetime: str | None = None,
        end_datetime: str | None = None,
        tag: str | None = None,
        description: str | None = None,
        location: str | None = None,
        attendees: list[str] | None = None,
    ) -> str:
        origin = f"Event created by {who_add}"
        description = f"{origin}: {description}" if description else origin
        everyone = list(dict.fromkeys([*(attendees or ()), who_add]))
        return self.add_calendar_event(
            f"{origin}: {title}", start_datetime, end_datetime, tag, description, location, everyone
        )

    @write(by="world", notice="{who_delete} deleted the event with the id {event_id}")
    def delete_calendar_event_by_attendee(self, event_id: str, who_delete: str) -> str:
        event = self._get("events", event_id, "event")
        if who_delete not in {*event["attendees"], *self._others(event)}:
            raise ToolError(f"{who_delete} does not attend event {event_id}.")
        return self.delete_calendar_event(event_id)

    def _between(self, start: float, end: float) -> list[Record]:
        events = self.state["events"].values()
        return sorted(
            (e for e in events if e["start_datetime"] < end and e["end_datetime"] > start), key=_start
        )

    def _save_event(self, event_id: str, event: Record | None) -> None:
        versions = filter(None, (self.state["events"].get(event_id), event))
        self._store("events", event_id, event, _KIND, seen=any(map(self._others, versions)))

    def _others(self, event: Record) -> frozenset[str]:
        """The attendees but for the user, by name even where an email address was given."""
        names = set(event["attendees"])
        if names and (book := self._world.first_app(Contacts)):
            by_address = any("@" in name for name in names)
            for contact in book.state["contacts"].values():
                if contact["is_user"]:
                    names -= {full_name(contact), contact["email"]}
                elif by_address and contact["email"] in names:
                    names = names - {contact["email"]} | {full_name(contact)}
        return frozenset(names)

    def _comparable(self, record: Record) -> Record:
        times = {name: stamp(record[name]) for name in ("start_datetime", "end_datetime")}
        return record | times | {"attendees": self._others(record)}


class EditableCalendar(Calendar):
    @write()
    def edit_calendar_event(
        self,
        event_id: str,
        title: str | None = None,
        start_datetime: Time | None = None,
        end_datetime: Time | None = None,
        tag: str | None = None,
        description: str | None = None,
        location: str | None = None,
        attendees: list[str] | None = None,
    ) -> str:
        """Change some fields of an event. Given a start and no end, it keeps its length.

        Args:
            attendees: The whole new list of full names.
        """
        event = self._get("events", event_id, "event")
        start = parse_time(start_datetime) if start_datetime else event["start_datetime"]
        end = parse_time(end_datetime) if end_datetime else start + event["end_datetime"] - _start(event)
        _check_order(start, end)
        fields = given(title=title, tag=tag, description=description, location=location, attendees=attendees)
        self._save_event(event_id, event | fields | {"start_datetime": start, "end_datetime": end})
        return f"Event {event_id} was updated."
