"""The calendar."""

from datetime import date, timedelta
from typing import Any

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import HOUR, stamp
from orchard_gym.envs.gui.office import display, fields
from orchard_gym.envs.gui.office.pages import calendar_grid as grid
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit, texts_of

CALENDAR = Section("calendar", "Calendar", "Calendar", "events")

_TEXTS = ("title", "location", "tag", "description")


@CALENDAR.get("")
def period_or_search(visit: Visit) -> View:
    events, day = _events(visit), _day(visit)
    if visit.q or visit.query.get("tag"):
        return _search(visit, events)
    view = visit.query.get("view") if visit.query.get("view") in ("day", "month") else "week"
    if view == "month":
        days, title = grid.month_days(day), display.month(day)
        before, after = grid.month_beside(day, -1), grid.month_beside(day, 1)
    else:
        days = [day] if view == "day" else grid.week_days(day)
        title = display.long_date(day) if view == "day" else _week_title(days[0], days[-1])
        before, after = day - timedelta(len(days)), day + timedelta(len(days))
    on = {each: grid.events_on(events, each) for each in days}
    hours = grid.hours_for(on)
    boxes = {} if view == "month" else {each: grid.boxes(on[each], each, hours) for each in days}
    values = {"view": view, "on": on, "hours": hours, "boxes": boxes, "before": before, "after": after}
    return _view(visit, "calendar/period", title, day, **values)


@CALENDAR.get("*")
def details(visit: Visit, key: str) -> View:
    event = visit.record("events", key)
    return _view(
        visit, "calendar/event", event["title"], display.day_of(event["start_datetime"]), event=event
    )


@CALENDAR.get("new")
def blank_form(visit: Visit) -> View:
    asked = visit.query.get("hour", "")
    start = grid.midnight(_day(visit)) + HOUR * (int(asked) if asked in map(str, range(24)) else 9)
    event = {"start_datetime": start, "end_datetime": start + HOUR, "attendees": []}
    return _form(visit, "New event", event, visit.link("/calendar", hour=None))


@CALENDAR.get("*/edit")
def filled_form(visit: Visit, key: str) -> View:
    return _form(visit, "Edit event", visit.record("events", key), visit.link(f"/calendar/{key}"))


@CALENDAR.post("new")
def add(visit: Visit) -> Saved:
    title, (start, end) = fields.required(visit, "title", "a title"), _times(visit)
    texts = {name: visit.text(name) or None for name in _TEXTS} | {"title": title}
    visit.call(
        "add_calendar_event",
        start_datetime=start,
        end_datetime=end,
        attendees=visit.names("attendees"),
        **texts,
    )
    return Saved(f"/calendar?date={start[:10]}", "Event added.")


@CALENDAR.post("*/edit")
def edit(visit: Visit, key: str) -> Saved:
    event = visit.record("events", key)
    changed = visit.changed(_shown(event))
    fields.required(visit, "title", "a title")
    updates: Record = {name: changed[name] for name in _TEXTS if name in changed}
    if "attendees" in changed:
        updates["attendees"] = visit.names("attendees")
    if moved := {name.partition("_")[0] for name in changed} & {"start", "end"}:
        # Both are given, or the tool would move the end with the start. The other keeps its seconds.
        for name, typed in zip(("start", "end"), _times(visit), strict=True):
            updates[f"{name}_datetime"] = typed if name in moved else stamp(event[f"{name}_datetime"])
    if updates:
        visit.call("edit_calendar_event", event_id=key, **updates)
    return Saved(f"/calendar/{key}", "Event saved.")


@CALENDAR.post("*/delete")
def delete(visit: Visit, key: str) -> Saved:
    visit.record("events", key)
    visit.call("delete_calendar_event", event_id=key)
    return Saved(visit.local("back", "/calendar"), "Event deleted.")


def _search(visit: Visit, events: list[Record]) -> View:
    tag, now = visit.query.get("tag"), visit.desk.now
    found = [
        event
        for event in events
        if (not tag or event["tag"] == tag) and visit.finds(*map(event.get, _TEXTS), *event["attendees"])
    ]
    ordered = [e for e in found if e["end_datetime"] > now] + [
        e for e in found[::-1] if e["end_datetime"] <= now
    ]
    title = "Search results" if visit.q else str(tag)
    return _view(visit, "calendar/search", title, _day(visit), page=visit.paged(ordered, 25))


def _view(visit: Visit, template: str, title: str, day: date, **values: Any) -> View:
    month = fields.parse_day(visit.query.get("month", "")) or day
    side = {
        "day": day,
        "month": month,
        "month_days": grid.month_days(month),
        "months": (grid.month_beside(month, -1), grid.month_beside(month, 1)),
        "tags": visit.call("get_all_tags"),
    }
    return View(template, title, side | values)


def _form(visit: Visit, title: str, event: Record, back: str) -> View:
    people = sorted(full_name(contact) for contact in visit.desk.contacts)
    day = display.day_of(event["start_datetime"])
    return _view(visit, "calendar/form", title, day, shown=_shown(event), people=people, back=back)


def _shown(event: Record) -> dict[str, str]:
    shown = texts_of(event, _TEXTS) | {"attendees": ", ".join(event["attendees"])}
    for name in ("start", "end"):
        shown[f"{name}_date"], shown[f"{name}_time"] = stamp(event[f"{name}_datetime"])[:16].split()
    return shown


def _times(visit: Visit) -> tuple[str, str]:
    start, end = fields.moment(visit, "start"), fields.moment(visit, "end")
    if start > end:
        raise ToolError("An event cannot end before it starts.")
    return start, end


def _events(visit: Visit) -> list[Record]:
    return sorted(visit.state["events"].values(), key=lambda event: event["start_datetime"])


def _day(visit: Visit) -> date:
    return fields.parse_day(visit.query.get("date", "")) or display.day_of(visit.desk.now)


def _week_title(first: date, last: date) -> str:
    start = str(first.day) if first.month == last.month else f"{first.day} {display.month(first).split()[0]}"
    return f"{start} – {last.day} {display.month(last)}"
