"""Messages and Chats, which are two of the same kind of app."""

from dataclasses import replace
from typing import Any, NamedTuple

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.verifier.mentions import fold
from orchard_gym.envs.gui.office.fields import required
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit

MESSAGES = Section("messages", "Messages", "Messages", "messages")
CHATS = replace(MESSAGES, slug="chats", app="Chats", label="Chats", search="chats")  # with the same routes


class _Listed(NamedTuple):
    """`message` is the latest one, or the latest that the search found."""

    conversation: Record
    message: Record | None


@MESSAGES.get("")
def inbox(visit: Visit) -> View:
    return _view(visit, "conversations/list", visit.section.label)


@MESSAGES.get("*")
def thread(visit: Visit, key: str) -> View:
    conversation = visit.record("conversations", key)
    return _view(visit, "conversations/thread", conversation["title"], conversation=conversation)


@MESSAGES.get("*/members")
def members(visit: Visit, key: str) -> View:
    conversation = visit.record("conversations", key)
    return _view(visit, "conversations/members", conversation["title"], conversation=conversation)


@MESSAGES.get("new")
def message_form(visit: Visit) -> View:
    return _view(visit, "conversations/new", "New message", is_group=False)


@MESSAGES.get("group")
def group_form(visit: Visit) -> View:
    return _view(visit, "conversations/new", "New group", is_group=True)


@MESSAGES.post("new")
def send_to_person(visit: Visit) -> Saved:
    if len(people := _people(visit, "to")) != 1:
        raise ToolError("Enter one person. To write to several at once, start a group.")
    return _opening(visit, visit.call("send_message", user_id=people[0], content=_content(visit)))


@MESSAGES.post("group")
def create_group(visit: Visit) -> Saved:
    people = [person for person in _people(visit, "to") if person != visit.state["current_user_id"]]
    key = visit.call("create_group_conversation", user_ids=people, title=visit.text("title") or None)
    return _opening(visit, key, "Group created.")


@MESSAGES.post("*/send")
def send(visit: Visit, key: str) -> Saved:
    people, me = visit.record("conversations", key)["participant_ids"], visit.state["current_user_id"]
    if me not in people:
        raise ToolError("You have left this conversation.")
    if len(people) > 2:
        visit.call("send_message_to_group_conversation", conversation_id=key, content=_content(visit))
        return _opening(visit, key)
    other = next((person for person in people if person != me), me)
    return _opening(visit, visit.call("send_message", user_id=other, content=_content(visit)))


@MESSAGES.post("*/rename")
def rename(visit: Visit, key: str) -> Saved:
    if visit.changed({"title": visit.record("conversations", key)["title"] or ""}):
        visit.call("change_conversation_title", conversation_id=key, title=required(visit, "title", "a name"))
    return Saved(visit.here, "Name saved.")


@MESSAGES.post("*/add")
def add_members(visit: Visit, key: str) -> Saved:
    present = visit.record("conversations", key)["participant_ids"]
    if not (people := [person for person in _people(visit, "to") if person not in present]):
        raise ToolError("Enter someone who is not in the conversation yet.")
    for person in people:
        visit.call("add_participant_to_conversation", conversation_id=key, user_id=person)
    return Saved(visit.here, "Added to the group.")


@MESSAGES.post("*/remove")
def remove_member(visit: Visit, key: str) -> Saved:
    if (person := visit.text("person")) not in visit.record("conversations", key)["participant_ids"]:
        raise ToolError("They are not in the conversation.")
    visit.call("remove_participant_from_conversation", conversation_id=key, user_id=person)
    return Saved(visit.here, "Removed from the group.")


def _view(visit: Visit, template: str, title: str, **values: Any) -> View:
    names, listed = visit.state["id_to_name"], []
    me, has_numbers = visit.state["current_user_id"], visit.state["mode"] == "PHONE_NUMBER"
    for each in sorted(visit.state["conversations"].values(), key=lambda c: -c["last_updated"]):
        found = next((m for m in reversed(each["messages"]) if visit.finds(m["content"])), None)
        people = each["participant_ids"]
        numbers = people if has_numbers else ()
        if found or visit.finds(each["title"], *map(names.get, people), *numbers):
            listed.append(_Listed(each, found or next(reversed(each["messages"]), None)))
    shared = {
        "others": sorted((name, key if has_numbers else "") for key, name in names.items() if key != me),
        "page": visit.paged(listed, 30),
        "names": names,
        "me": me,
        "has_numbers": has_numbers,
        "conversation": None,
    }
    return View(template, title, shared | values)


def _people(visit: Visit, field: str) -> list[str]:
    """The ids of the names typed. Where ids are phone numbers, a number will do."""
    known, people = {fold(name): key for name, key in visit.state["name_to_id"].items()}, []
    for typed in visit.names(field):
        is_number = any(map(str.isdigit, typed)) and set(typed) <= set("+0123456789 -().")
        if fold(typed) not in known and not (is_number and visit.state["mode"] == "PHONE_NUMBER"):
            raise ToolError(f"Nobody in {visit.section.label} is called “{typed}”. Enter a full name.")
        people.append(known.get(fold(typed), typed))
    return list(dict.fromkeys(people))


def _content(visit: Visit) -> str:
    return required(visit, "content", "a message")


def _opening(visit: Visit, key: str, notice: str = "") -> Saved:
    return Saved(f"/{visit.section.slug}/{key}", notice)
