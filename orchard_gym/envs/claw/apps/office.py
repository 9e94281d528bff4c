"""Reminders, a to-do board and notes."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Compare, Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import (
    Count,
    Epoch,
    Offset,
    Optional,
    Table,
    Time,
    given,
    keyed_by,
    page,
)
from orchard_gym.envs.claw.clock import parse_time, stamp

Status = Literal["todo", "doing", "done"]
Date = Annotated[str, Field(description="YYYY-MM-DD")]
_TITLED = {"title": Compare.TEXT, "description": Compare.TEXT_IF_GIVEN}


class _Reminder(TypedDict):
    reminder_id: str
    title: str
    due_datetime: Epoch
    description: Optional[str]


class Reminders(SharedApp):
    class _Saved(TypedDict):
        reminders: Annotated[Table[_Reminder], keyed_by("reminder_id")]

    _compared = {"reminder": _TITLED}  # noqa: RUF012
    _replaceable = frozenset({"reminder"})

    @read()
    def list_reminders(self) -> list[Record]:
        """All reminders, earliest first."""
        return list(
            map(self._comparable, sorted(self.state["reminders"].values(), key=lambda r: r["due_datetime"]))
        )

    @write()
    def add_reminder(self, title: str, due_datetime: Time, description: str | None = None) -> str:
        """Add a reminder, and get its id. It gives a notification when it is due."""
        if (due := parse_time(due_datetime)) <= self.now:
            raise ToolError(f"{due_datetime} is past: it is {stamp(self.now)}.")
        key = self.new_id()
        reminder = {"reminder_id": key, "title": title, "due_datetime": due, "description": description}
        self._store("reminders", key, reminder, "reminder")
        return key

    @write()
    def delete_reminder(self, reminder_id: str) -> None:
        """Delete a reminder."""
        self._get("reminders", reminder_id, "reminder")
        self._store("reminders", reminder_id, None, "reminder")

    def _alarms(self) -> Iterable[tuple[float, str]]:
        return ((r["due_datetime"], f"{r['title']} is due") for r in self.state["reminders"].values())

    def _comparable(self, record: Record) -> Record:
        return record | {"due_datetime": stamp(record["due_datetime"])}


class _Card(TypedDict):
    card_id: str
    title: str
    status: Status
    due_date: Optional[str]
    assignee: Optional[str]
    description: Optional[str]


def _shown_card(card: Record) -> Record:
    """In one order of fields, which would otherwise tell where a card came from."""
    return {name: card[name] for name in _Card.__annotations__}


class Todo(SharedApp):
    class _Saved(TypedDict):
        cards: Annotated[Table[_Card], keyed_by("card_id")]

    _compared = {"card": _TITLED | {"assignee": Compare.NAME}}  # noqa: RUF012
    _replaceable = frozenset({"card"})

    @read()
    def list_cards(self, status: Status | None = None, offset: Offset = 0, limit: Count = 20) -> Record:
        """A page of the board's cards, or of one column."""
        cards = [card for card in self.state["cards"].values() if status in (None, card["status"])]
        return page("cards", cards, offset, limit, _shown_card)

    @read()
    def search_cards(self, query: str) -> list[Record]:
        """The cards whose title, assignee or description holds the query."""
        return list(map(_shown_card, _search(self.state["cards"], query, "title", "assignee", "description")))

    @write(by=("agent", "world"), notice="New card, with the id {result}")
    def add_card(
        self,
        title: str,
        status: Status = "todo",
        due_date: Date | None = None,
        assignee: str | None = None,
        description: str | None = None,
    ) -> str:
        """Add a card, and get its id.

        Args:
            assignee: A full name. They are told of the card, and of any change to it.
        """
        due, key = _date(due_date), self.new_id()
        self._save_card(
            key,
            dict(zip(_Card.__annotations__, (key, title, status, due, assignee, description), strict=True)),
        )
        return key

    @write(by=("agent", "world"), notice="The card {card_id} was changed")
    def update_card(
        self,
        card_id: str,
        title: str | None = None,
        status: Status | None = None,
        due_date: Date | None = None,
        assignee: str | None = None,
        description: str | None = None,
    ) -> None:
        """Change some fields of a card. An empty text clears a field."""
        fields = given(
            title=title, status=status, due_date=_date(due_date), assignee=assignee, description=description
        )
        cleared = {name: None for name, value in fields.items() if value == "" and name != "title"}
        self._save_card(card_id, self._get("cards", card_id, "card") | fields | cleared)

    @write()
    def delete_card(self, card_id: str) -> None:
        """Delete a card."""
        self._get("cards", card_id, "card")
        self._save_card(card_id, None)

    def _save_card(self, key: str, card: Record | None) -> None:
        versions = filter(None, (self.state["cards"].get(key), card))
        self._store("cards", key, card, "card", seen=any(version["assignee"] for version in versions))


class _Note(TypedDict):
    note_id: str
    title: str
    content: str
    folder: Optional[str]


class Notes(SharedApp):
    class _Saved(TypedDict):
        notes: Annotated[Table[_Note], keyed_by("note_id")]

    _compared = {"note": {"title": Compare.TEXT, "content": Compare.TEXT, "folder": Compare.NAME_IF_GIVEN}}  # noqa: RUF012
    _replaceable = frozenset({"note"})

    @read()
    def list_notes(self, offset: Offset = 0, limit: Count = 20) -> Record:
        """A page of the notes' ids, titles and folders."""
        notes = list(self.state["notes"].values())
        return page(
            "notes", notes, offset, limit, lambda note: {n: note[n] for n in ("note_id", "title", "folder")}
        )

    @read()
    def get_note(self, note_id: str) -> Record:
        """One note."""
        return self._get("notes", note_id, "note")

    @read()
    def search_notes(self, query: str) -> list[Record]:
        """The notes whose title, text or folder holds the query."""
        return _search(self.state["notes"], query, "title", "content", "folder")

    @write()
    def create_note(self, title: str, content: str = "", folder: str | None = None) -> str:
        """Create a note, and get its id."""
        key = self.new_id()
        self._store(
            "notes", key, {"note_id": key, "title": title, "content": content, "folder": folder}, "note"
        )
        return key

    @write()
    def update_note(
        self, note_id: str, title: str | None = None, content: str | None = None, folder: str | None = None
    ) -> None:
        """Replace a note's title, its whole text, or its folder."""
        self._store(
            "notes",
            note_id,
            self.get_note(note_id) | given(title=title, content=content, folder=folder),
            "note",
        )

    @write()
    def delete_note(self, note_id: str) -> None:
        """Delete a note."""
        self.get_note(note_id)
        self._store("notes", note_id, None, "note")


def _date(text: str | None) -> str | None:
    return text and stamp(parse_time(text))[:10]


def _search(table: dict[str, Record], query: str, *fields: str) -> list[Record]:
    return [r for r in table.values() if any(query.lower() in (r[name] or "").lower() for name in fields)]
