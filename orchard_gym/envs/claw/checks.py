"""For each of the built-in apps' writes: the read that shows whether it took effect, and how to tell."""

import posixpath
from collections.abc import Callable
from typing import Any, NamedTuple

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.common import given
from orchard_gym.envs.claw.apps.files import normal
from orchard_gym.envs.claw.clock import moment, parse_time, stamp


class Check(NamedTuple):
    """Attributes:
    method: A read of the write's own app, or else of the Files app.
    holds: Given that read's JSON, whether the write took effect.
    if_refused: Whether it did if the read is an error, as for a record that is gone.
    """

    method: str
    arguments: Record
    holds: Callable[[Any], object]
    if_refused: bool = False


def _has(record: Record, fields: Record) -> bool:
    return all(record[name] == value for name, value in fields.items())


def _among(records: list[Record], **fields: Any) -> bool:
    return any(_has(record, fields) for record in records)


def _gone(method: str, **arguments: Any) -> Check:
    return Check(method, arguments, lambda _: False, if_refused=True)


def _there(method: str, **arguments: Any) -> Check:
    return Check(method, arguments, lambda _: True)


def _order_is(status: str) -> Callable[[Record, float], Check]:
    return lambda a, _: _order(a, lambda order: order["status"] == status)


def _order(arguments: Record, holds: Callable[[Any], object]) -> Check:
    return Check("get_order_details", {"order_id": arguments["order_id"]}, holds)


def _has_address(arguments: Record) -> Callable[[Any], object]:
    return lambda record: record["address"].items() <= arguments.items()


def _time(text: str | None) -> str | None:
    return stamp(parse_time(text)) if text else None


def _sent(now: float, **fields: Any) -> Check:
    newest = {"folder_name": "SENT", "limit": 3}
    return Check("list_emails", newest, lambda page: _among(page["emails"], timestamp=stamp(now), **fields))


def _saved_in(folder: str) -> Check:
    return Check("ls", {"path": folder}, lambda paths: paths and paths != [normal(folder)])


def _said(conversation: Record, a: Record, now: float) -> bool:
    return _among(conversation["messages"], content=a["content"], timestamp=stamp(now))


def _in_conversation(a: Record, holds: Callable[[Any], object], limit: int = 1) -> Check:
    return Check("read_conversation", {"conversation_id": a["conversation_id"], "limit": limit}, holds)


def _edited_event(a: Record, now: float) -> Check:
    fields = given(**a | {name: _time(a[name]) for name in ("start_datetime", "end_datetime")})
    return Check("get_calendar_event", {"event_id": a["event_id"]}, lambda event: _has(event, fields))


def _edited_contact(a: Record, now: float) -> Check:
    def holds(contact: Record) -> bool:
        # An age may be given as text, and a gender or status in any case.
        return all(str(contact[name]).lower() == str(new).lower() for name, new in a["updates"].items())

    return Check("get_contact", {"contact_id": a["contact_id"]}, holds)


def _on_board(holds: Callable[[list[Record]], object]) -> Check:
    return Check("list_cards", {"limit": 200}, lambda page: holds(page["cards"]))


def _edited_card(a: Record, now: float) -> Check:
    fields = {name: value or None for name, value in given(**a).items()}
    return _on_board(lambda cards: _among(cards, **fields))


def _flat(a: Record, *, saved: bool) -> Check:
    return Check("get_apartment_details", a, lambda flat: flat["saved"] == saved)


def _in_cart(a: Record, lines: list[Record]) -> int:
    return next((line["quantity"] for line in lines if line["item_id"] == a["item_id"]), 0)


def _moved(a: Record, now: float) -> Check:
    source = normal(a["path1"])
    return Check("ls", {"path": posixpath.dirname(source)}, lambda paths: source not in paths)


# By the write's method. Each is given its checked arguments, and the time at which it was called.
CHECKS: dict[str, Callable[[Record, float], Check]] = {
    "send_email": lambda a, now: _sent(now, subject=a["subject"], content=a["content"]),
    "reply_to_email": lambda a, now: _sent(now, parent_id=a["email_id"], content=a["content"]),
    "forward_email": lambda a, now: _sent(now, parent_id=a["email_id"], recipients=a["recipients"]),
    "move_email": lambda a, _: _there(
        "get_email_by_id", email_id=a["email_id"], folder_name=a["dest_folder_name"]
    ),
    "delete_email": lambda a, _: _there("get_email_by_id", email_id=a["email_id"], folder_name="TRASH"),
    "download_attachments": lambda a, _: _saved_in(a["path_to_save"]),
    "send_message": lambda a, now: Check(
        "list_conversations_by_participant",
        {"user_id": a["user_id"], "limit_recent_messages_per_conversation": 10},
        lambda page: any(_said(each, a, now) for each in page["conversations"]),
    ),
    "send_message_to_group_conversation": lambda a, now: _in_conversation(a, lambda c: _said(c, a, now), 10),
    "create_group_conversation": lambda a, _: Check(
        "get_existing_conversation_ids", {"user_ids": a["user_ids"]}, bool
    ),
    "add_participant_to_conversation": lambda a, _: _in_conversation(
        a, lambda c: a["user_id"] in c["participants"]
    ),
    "remove_participant_from_conversation": lambda a, _: _in_conversation(
        a, lambda c: a["user_id"] not in c["participants"]
    ),
    "change_conversation_title": lambda a, _: _in_conversation(a, lambda c: c["title"] == a["title"]),
    "download_attachment": lambda a, _: _saved_in(a["download_path"]),
    "add_calendar_event": lambda a, now: Check(
        "search_events",
        {"query": a["title"]},
        lambda events: _among(
            events, title=a["title"], start_datetime=_time(a["start_datetime"]) or stamp(now)
        ),
    ),
    "edit_calendar_event": _edited_event,
    "delete_calendar_event": lambda a, _: _gone("get_calendar_event", **a),
    "add_new_contact": lambda a, _: Check(
        "search_contacts",
        {"query": f"{a['first_name']} {a['last_name']}"},
        lambda contacts: _among(contacts, first_name=a["first_name"], last_name=a["last_name"]),
    ),
    "edit_contact": _edited_contact,
    "delete_contact": lambda a, _: _gone("get_contact", **a),
    "add_reminder": lambda a, _: Check(
        "list_reminders",
        {},
        lambda found: _among(found, title=a["title"], due_datetime=_time(a["due_datetime"])),
    ),
    "delete_reminder": lambda a, _: Check("list_reminders", {}, lambda found: not _among(found, **a)),
    "add_card": lambda a, _: Check(
        "search_cards",
        {"query": a["title"]},
        lambda cards: _among(cards, title=a["title"], status=a["status"], assignee=a["assignee"]),
    ),
    "update_card": _edited_card,
    "delete_card": lambda a, _: _on_board(lambda cards: not _among(cards, **a)),
    "create_note": lambda a, _: Check(
        "search_notes", {"query": a["title"]}, lambda notes: _among(notes, **a)
    ),
    "update_note": lambda a, _: Check(
        "get_note", {"note_id": a["note_id"]}, lambda note: _has(note, given(**a))
    ),
    "delete_note": lambda a, _: _gone("get_note", **a),
    "save_apartment": lambda a, _: _flat(a, saved=True),
    "remove_saved_apartment": lambda a, _: _flat(a, saved=False),
    "add_to_cart": lambda a, _: Check("list_cart", {}, lambda lines: _in_cart(a, lines) >= a["quantity"]),
    "remove_from_cart": lambda a, _: Check("list_cart", {}, lambda lines: not _in_cart(a, lines)),
    "checkout": lambda _, now: Check(
        "list_orders", {}, lambda found: _among(found, order_date=moment(now).isoformat())
    ),
    "cancel_order": lambda a, _: Check(
        "get_order_details", a, lambda order: order["order_status"] == "cancelled"
    ),
    "order_ride": lambda *_: _there("get_current_ride_status"),
    "user_cancel_ride": lambda *_: _gone("get_current_ride_status"),
    "open": lambda a, _: _there("info", path=a["path"]),
    "mkdir": lambda a, _: _there("info", path=a["path"]),
    "makedirs": lambda a, _: _there("info", path=a["path"]),
    "mv": _moved,
    "rm": lambda a, _: _gone("info", path=a["path"]),
    "cancel_pending_order": _order_is("cancelled"),
    "modify_pending_order_items": _order_is("pending (item modified)"),
    "exchange_delivered_order_items": _order_is("exchange requested"),
    "return_delivered_order_items": _order_is("return requested"),
    "modify_pending_order_payment": lambda a, _: _order(a, lambda order: order["payment_history"][1:]),
    "modify_pending_order_address": lambda a, _: _order(a, _has_address(a)),
    "modify_user_address": lambda a, _: Check("get_user_details", {"user_id": a["user_id"]}, _has_address(a)),
}
