"""The to-do board."""

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.gui.office import fields
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit, texts_of

BOARD = Section("board", "Todo", "Board", "cards")
COLUMNS = {"todo": "To do", "doing": "Doing", "done": "Done"}

_FIELDS = ("title", "status", "due_date", "assignee", "description")


@BOARD.get("")
def columns(visit: Visit) -> View:
    return _view(visit, "Board", None)


@BOARD.get("new")
def blank_form(visit: Visit) -> View:
    return _view(visit, "New card", {"status": visit.query.get("status")})


@BOARD.get("*")
def filled_form(visit: Visit, key: str) -> View:
    return _view(visit, "Edit card", visit.record("cards", key))


@BOARD.post("new")
def add(visit: Visit) -> Saved:
    typed = _checked(visit, {name: visit.text(name) for name in _FIELDS})
    visit.call("add_card", **{name: text for name, text in typed.items() if text})
    return Saved("/board", "Card added.")


@BOARD.post("*")
def edit(visit: Visit, key: str) -> Saved:
    """A card that is dragged sends its new status alone."""
    if changed := visit.changed(texts_of(visit.record("cards", key), _FIELDS)):
        visit.call("update_card", card_id=key, **_checked(visit, changed))
    return Saved(visit.local("back", "/board"), "Card saved.")


@BOARD.post("*/delete")
def delete(visit: Visit, key: str) -> Saved:
    visit.record("cards", key)
    visit.call("delete_card", card_id=key)
    return Saved(visit.local("back", "/board"), "Card deleted.")


def _view(visit: Visit, title: str, opened: Record | None) -> View:
    cards = list(visit.state["cards"].values())
    people = {card["assignee"] for card in cards if card["assignee"]} | set(
        map(full_name, visit.desk.contacts)
    )
    values = {
        "columns": COLUMNS,
        "cards": [
            card for card in cards if visit.finds(card["title"], card["assignee"], card["description"])
        ],
        "opened": opened,
        "shown": texts_of(opened or {}, _FIELDS),
        "people": sorted(people),
    }
    return View("board", title, values)


def _checked(visit: Visit, typed: dict[str, str]) -> dict[str, str]:
    if "title" in typed:
        fields.required(visit, "title", "a title")
    if typed.get("status", "todo") not in COLUMNS:
        raise ToolError("Choose a column.")
    return typed | ({"due_date": fields.day(visit, "due_date", "due date")} if typed.get("due_date") else {})
