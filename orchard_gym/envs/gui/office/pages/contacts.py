"""The address book."""

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.verifier.mentions import fold
from orchard_gym.envs.gui.office import fields
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit, texts_of

CONTACTS = Section("contacts", "Contacts", "Contacts", "contacts")

_FIELDS = (
    *("first_name", "last_name", "email", "phone", "address", "city_living", "country"),
    *("job", "status", "gender", "age", "nationality", "description"),
)
_SEARCHED = ("first_name", "last_name", "email", "phone", "job", "city_living")


@CONTACTS.get("")
def directory(visit: Visit) -> View:
    found = [contact for contact in visit.desk.contacts if visit.finds(*map(contact.get, _SEARCHED))]
    found.sort(key=lambda contact: fold(full_name(contact)))
    return View(
        "contacts/list", "Search results" if visit.q else "Contacts", {"page": visit.paged(found, 50)}
    )


@CONTACTS.get("*")
def details(visit: Visit, key: str) -> View:
    contact = visit.record("contacts", key)
    return View("contacts/contact", full_name(contact), {"contact": contact})


@CONTACTS.get("new")
def blank_form(visit: Visit) -> View:
    return View("contacts/form", "New contact", {"shown": texts_of({}, _FIELDS), "back": "/contacts"})


@CONTACTS.get("*/edit")
def filled_form(visit: Visit, key: str) -> View:
    contact = visit.record("contacts", key)
    values = {"shown": texts_of(contact, _FIELDS), "back": visit.link(f"/contacts/{key}")}
    return View("contacts/form", f"Edit {full_name(contact)}", values)


@CONTACTS.post("new")
def add(visit: Visit) -> Saved:
    key = visit.call("add_new_contact", **_values(visit, {name: visit.text(name) for name in _FIELDS}))
    return Saved(f"/contacts/{key}", "Contact added.")


@CONTACTS.post("*/edit")
def edit(visit: Visit, key: str) -> Saved:
    if changed := visit.changed(texts_of(visit.record("contacts", key), _FIELDS)):
        visit.call("edit_contact", contact_id=key, updates=_values(visit, changed))
    return Saved(f"/contacts/{key}", "Contact saved.")


@CONTACTS.post("*/delete")
def delete(visit: Visit, key: str) -> Saved:
    visit.record("contacts", key)
    visit.call("delete_contact", contact_id=key)
    return Saved("/contacts", "Contact deleted.")


def _values(visit: Visit, typed: dict[str, str]) -> Record:
    if not visit.text("first_name") and not visit.text("last_name"):
        raise ToolError("A contact needs a name.")
    values: Record = {name: text if name.endswith("_name") else text or None for name, text in typed.items()}
    return values | ({"age": fields.number(visit, "age", 100)} if typed.get("age") else {})
