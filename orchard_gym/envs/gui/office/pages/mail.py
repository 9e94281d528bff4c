"""Mail."""

import base64
import re
from typing import Any

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.display import plural
from orchard_gym.envs.gui.office.fields import required
from orchard_gym.envs.gui.office.visit import Missing, Saved, Section, View, Visit

MAIL = Section("mail", "Emails", "Mail", "mail")
FOLDERS = {"INBOX": "Inbox", "SENT": "Sent", "DRAFT": "Drafts", "TRASH": "Trash"}


def address_book(desk: Desk) -> dict[str, str]:
    return {contact["email"]: full_name(contact) for contact in desk.contacts if contact["email"]}


@MAIL.get("")
def folder_or_search(visit: Visit) -> View:
    """A search goes through every folder but the trash, unless one is picked."""
    folder, names = _picked_folder(visit), address_book(visit.desk)
    found = [
        (name, email)
        for name, email in _all(visit)
        if name == folder or (not folder and name != "TRASH")
        if visit.finds(email["subject"], email["content"], *_people(email, names))
    ]
    found.sort(key=lambda pair: -pair[1]["timestamp"])
    title = "Search results" if visit.q else FOLDERS[folder]
    return _view(visit, "mail/list", title, folder=folder, page=visit.paged(found, 25))


@MAIL.get("*")
def message(visit: Visit, key: str) -> View:
    folder, _ = _find(visit, key)
    visit.call("get_email_by_id", email_id=key, folder_name=folder)  # marks it as read, and is no write
    _, email = _find(visit, key)
    thread = [e for _, e in _all(visit) if key == e["parent_id"] or e["email_id"] == email["parent_id"]]
    files = {name: _text_of(data) for name, data in (email["attachments"] or {}).items()}
    return _view(
        visit, "mail/message", email["subject"], folder=folder, email=email, thread=thread, files=files
    )


@MAIL.get("new")
def compose(visit: Visit) -> View:
    return _view(visit, "mail/compose", "New email", folder="")


@MAIL.post("new")
def send(visit: Visit) -> Saved:
    recipients, cc = _addresses(visit, "to"), _addresses(visit, "cc")
    visit.call(
        "send_email",
        recipients=recipients,
        cc=cc,
        subject=visit.text("subject"),
        content=visit.text("content"),
    )
    return Saved("/mail", "Email sent.")


@MAIL.post("*/reply")
def reply(visit: Visit, key: str) -> Saved:
    folder, content = _find(visit, key)[0], required(visit, "content", "your reply")
    visit.call("reply_to_email", email_id=key, folder_name=folder, content=content)
    return Saved(visit.local("back", "/mail"), "Reply sent.")


@MAIL.post("*/forward")
def forward(visit: Visit, key: str) -> Saved:
    visit.call(
        "forward_email", email_id=key, folder_name=_find(visit, key)[0], recipients=_addresses(visit, "to")
    )
    return Saved(visit.local("back", "/mail"), "Email forwarded.")


@MAIL.post("move")
def move(visit: Visit) -> Saved:
    """A row's own button deletes that row alone, whatever is ticked."""
    ticked = [name.removeprefix("pick-") for name in visit.form if name.startswith("pick-")]
    keys, target = ([key], "TRASH") if (key := visit.text("delete")) else (ticked, visit.text("folder"))
    if not keys or target not in FOLDERS:
        raise ToolError("Select at least one email first.")
    for key, folder in [(key, _find(visit, key)[0]) for key in keys]:
        if folder != target == "TRASH":
            visit.call("delete_email", email_id=key, folder_name=folder)
        elif folder != target:
            visit.call("move_email", email_id=key, source_folder_name=folder, dest_folder_name=target)
    return Saved(visit.local("back", visit.here), f"{plural(len(keys), 'email')} moved to {FOLDERS[target]}.")


def _view(visit: Visit, template: str, title: str, **values: Any) -> View:
    unread = sum(not email["is_read"] for email in visit.state["folders"]["INBOX"]["emails"])
    shared = {"folders": FOLDERS, "unread": unread, "names": address_book(visit.desk)}
    return View(template, title, shared | {"me": visit.state["user_email"]} | values)


def _picked_folder(visit: Visit) -> str:
    folder = visit.query.get("folder", "").upper()
    return folder if folder in FOLDERS else "" if visit.q else "INBOX"


def _all(visit: Visit) -> list[tuple[str, Record]]:
    return [(name, email) for name in FOLDERS for email in visit.state["folders"][name]["emails"]]


def _find(visit: Visit, key: str) -> tuple[str, Record]:
    for folder, email in _all(visit):
        if email["email_id"] == key:
            return folder, email
    raise Missing


def _people(email: Record, names: dict[str, str]) -> list[str]:
    addresses = [email["sender"], *email["recipients"], *(email["cc"] or ())]
    return addresses + [names.get(address, "") for address in addresses]


def _addresses(visit: Visit, field: str) -> list[str]:
    """Each is an address, `Name <address>`, or a contact's full name."""
    known = {name.casefold(): address for address, name in address_book(visit.desk).items()}
    return [
        known.get(each.casefold()) or re.sub("^[^<>]*<([^<>]+)>$", r"\1", each) for each in visit.names(field)
    ]


def _text_of(attachment: str) -> str:
    return base64.b64decode(attachment).decode(errors="replace")
