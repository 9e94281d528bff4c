"""Notes."""

from typing import Any

from orchard_gym.envs.claw.verifier.mentions import fold
from orchard_gym.envs.gui.office.fields import required
from orchard_gym.envs.gui.office.visit import Saved, Section, View, Visit, texts_of

NOTES = Section("notes", "Notes", "Notes", "notes")

_FIELDS = ("title", "folder", "content")


@NOTES.get("")
def shelf(visit: Visit) -> View:
    return _view(visit, "notes/list", "Notes")


@NOTES.get("*")
def details(visit: Visit, key: str) -> View:
    note = visit.record("notes", key)
    return _view(visit, "notes/note", note["title"], note=note)


@NOTES.get("new")
def blank_form(visit: Visit) -> View:
    return _view(visit, "notes/form", "New note", shown=texts_of({}, _FIELDS), back=visit.link("/notes"))


@NOTES.get("*/edit")
def filled_form(visit: Visit, key: str) -> View:
    note, back = visit.record("notes", key), visit.link(f"/notes/{key}")
    return _view(visit, "notes/form", "Edit note", shown=texts_of(note, _FIELDS), back=back)


@NOTES.post("new")
def add(visit: Visit) -> Saved:
    title, folder = required(visit, "title", "a title"), visit.text("folder") or None
    key = visit.call("create_note", title=title, content=visit.text("content"), folder=folder)
    return Saved(f"/notes/{key}", "Note added.")


@NOTES.post("*/edit")
def edit(visit: Visit, key: str) -> Saved:
    changed = visit.changed(texts_of(visit.record("notes", key), _FIELDS))
    required(visit, "title", "a title")
    if changed:
        visit.call("update_note", note_id=key, **changed)
    return Saved(f"/notes/{key}", "Note saved.")


@NOTES.post("*/delete")
def delete(visit: Visit, key: str) -> Saved:
    visit.record("notes", key)
    visit.call("delete_note", note_id=key)
    return Saved("/notes", "Note deleted.")


def _view(visit: Visit, template: str, title: str, **values: Any) -> View:
    notes, folder = (
        sorted(visit.state["notes"].values(), key=lambda n: fold(n["title"])),
        visit.query.get("folder"),
    )
    shared = {
        "notes": [
            n for n in notes if (not folder or n["folder"] == folder) and visit.finds(*map(n.get, _FIELDS))
        ],
        "folders": sorted({note["folder"] for note in notes if note["folder"]}),
    }
    return View(template, title, shared | values)
