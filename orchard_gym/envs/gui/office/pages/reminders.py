"""Reminders."""

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.clock import stamp
from orchard_gym.envs.gui.office import fields
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit

REMINDERS = Section("reminders", "Reminders", "Reminders", "reminders")


@REMINDERS.get("")
def agenda(visit: Visit) -> View:
    found = [
        each for each in visit.state["reminders"].values() if visit.finds(each["title"], each["description"])
    ]
    return View("reminders", "Reminders", {"reminders": sorted(found, key=lambda each: each["due_datetime"])})


@REMINDERS.post("new")
def add(visit: Visit) -> Saved:
    title, due = fields.required(visit, "title", "a title"), fields.moment(visit, "due")
    if due <= stamp(visit.desk.now):
        raise ToolError("That time has passed. Choose one in the future.")
    visit.call("add_reminder", title=title, due_datetime=due, description=visit.text("description") or None)
    return Saved("/reminders", "Reminder added.")


@REMINDERS.post("*/delete")
def delete(visit: Visit, key: str) -> Saved:
    visit.record("reminders", key)
    visit.call("delete_reminder", reminder_id=key)
    return Saved(visit.here, "Reminder deleted.")
