"""The address book."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Offset, Optional, Table, keyed_by, one_of, page

_CHOICES = {
    "gender": ("Female", "Male", "Other", "Unknown"),
    "status": ("Student", "Employed", "Unemployed", "Retired", "Unknown"),
}


class _Contact(TypedDict):
    contact_id: str
    first_name: str
    last_name: str
    is_user: Annotated[bool, Field(default=False)]
    gender: Annotated[str, Field(default="Unknown")]
    age: Optional[int]
    nationality: Optional[str]
    city_living: Optional[str]
    country: Optional[str]
    status: Annotated[str, Field(default="Unknown")]
    job: Optional[str]
    description: Optional[str]
    phone: Optional[str]
    email: Optional[str]
    address: Optional[str]


_EDITABLE = [name for name in _Contact.__annotations__ if name not in ("contact_id", "is_user")]


def full_name(contact: Record) -> str:
    return f"{contact['first_name']} {contact['last_name']}"


class Contacts(SharedApp):
    class _Saved(TypedDict):
        contacts: Annotated[Table[_Contact], keyed_by("contact_id")]
        view_limit: Annotated[int, Field(default=10, ge=1)]

    # Some fields follow from others, so filling them in unasked is no invention.
    _compared = {  # noqa: RUF012
        "contact": dict.fromkeys(("first_name", "last_name", "city_living", "email", "phone"), Compare.NAME)
        | dict.fromkeys(("gender", "status", "country", "nationality"), Compare.NAME_IF_GIVEN)
        | {"job": Compare.TEXT, "address": Compare.TEXT, "description": Compare.TEXT_IF_GIVEN}
    }

    @read()
    def get_contacts(self, offset: Offset = 0) -> Record:
        """A page of contacts."""
        return page("contacts", list(self.state["contacts"].values()), offset, self.state["view_limit"])

    @read()
    def get_contact(self, contact_id: str) -> Record:
        """One contact."""
        return self._get("contacts", contact_id, "contact")

    @read()
    def get_current_user_details(self) -> Record:
        """The user's own contact."""
        for contact in self.state["contacts"].values():
            if contact["is_user"]:
                return contact  # type: ignore[no-any-return]
        raise ToolError("The user has no contact of their own.")

    @read()
    def search_contacts(self, query: str) -> list[Record]:
        """Contacts whose name, phone or email address holds the query. Other fields are not searched."""
        query = query.lower()
        return [
            c
            for c in self.state["contacts"].values()
            if query
            in f"{c['first_name']} {c['last_name']}\0{c['last_name']} {c['first_name']}\0"
            f"{c['phone'] or ''}\0{c['email'] or ''}".lower()
        ]

    @write()
    def add_new_contact(
        self,
        first_name: str,
        last_name: str,
        gender: str | None = None,
        age: int | None = None,
        nationality: str | None = None,
        city_living: str | None = None,
        country: str | None = None,
        status: str | None = None,
        job: str | None = None,
        description: str | None = None,
        phone: str | None = None,
        email: str | None = None,
        address: str | None = None,
    ) -> str:
        """Add a contact, and get its id.

        Args:
            gender: Female, Male, Other or Unknown.
            status: Student, Employed, Unemployed, Retired or Unknown.
        """
        values = (first_name, last_name, gender, age, nationality, city_living, country, status, job)
        fields = dict(zip(_EDITABLE, (*values, description, phone, email, address), strict=True))
        first, last = first_name.strip().lower(), last_name.strip().lower()
        if not first and not last:
            raise ToolError("A contact needs a name.")
        for other in self.state["contacts"].values():
            if other["last_name"].lower() == last and other["first_name"].lower() == first:
                raise ToolError(
                    f"{full_name(other)} is already a contact, with the id {other['contact_id']}."
                )
        checked, contact_id = _checked(fields), self.new_id()
        self._save_contact(contact_id, {"contact_id": contact_id, "is_user": False, **checked})
        return contact_id

    @write()
    def edit_contact(self, contact_id: str, updates: dict[str, Any]) -> str:
        """Change some fields of a contact.

        Args:
            updates: New values by field name, such as {"job": "Baker"}.
        """
        self._save_contact(contact_id, self.get_contact(contact_id) | _checked(updates))
        return f"Contact {contact_id} was updated."

    @write()
    def delete_contact(self, contact_id: str) -> str:
        """Delete a contact."""
        self.get_contact(contact_id)
        self._save_contact(contact_id, None)
        return f"Contact {contact_id} was deleted."

    def _save_contact(self, contact_id: str, contact: Record | None) -> None:
        self._store("contacts", contact_id, contact, "contact")

    def _comparable(self, record: Record) -> Record:
        fields = {name: None if value == "Unknown" else value for name, value in record.items()}
        return fields | {"phone": "".join(filter(str.isdigit, record["phone"] or ""))}


def _checked(fields: Record) -> Record:
    checked = {}
    for name, value in fields.items():
        if name not in _EDITABLE:
            raise ToolError(f"A contact has no field {name!r} to set. Use {', '.join(_EDITABLE)}.")
        if name == "age":
            value = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 4 else value
            if value is not None and (type(value) is not int or not 1 <= value <= 100):
                raise ToolError("age must be a whole number from 1 to 100.")
        elif not isinstance(value, str) and (value is not None or name.endswith("_name")):
            raise ToolError(f"{name} must be text.")
        checked[name] = one_of(value or "Unknown", _CHOICES[name], name) if name in _CHOICES else value
    return checked
