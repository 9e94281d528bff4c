"""Compare a whole database with the one that a task asks for. Ids may differ, since no task names one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.gui.django_admin.shop import Record, Records

# The fields that tell a model's records apart. A model comes after those that it refers to.
_KEYS = {
    "contenttype": ("app_label", "model"),
    "permission": ("codename",),
    "publisher": ("name",),
    "author": ("name", "born"),
    "book": ("code",),
    "customer": ("email",),
    "order": ("number",),
    "orderline": ("order", "book"),
    "group": ("name",),
    "user": ("username",),
}
_REFERENCES = {name: name for name in ("publisher", "author", "book", "customer", "order")} | {
    "groups": "group"
}
_MAX_NAMED = 6
_MAX_VALUE = 120


@dataclass(frozen=True)
class Change:
    """Attributes:
    values: None deletes the record. Of a new one, the fields that are left out may hold anything.
    """

    model: str
    id: int
    values: Record | None


def applied(records: Records, changes: Sequence[Change]) -> Records:
    result = {model: dict(table) for model, table in records.items()}
    for change in changes:
        table = result[change.model]
        if change.values is None:
            del table[change.id]
        else:
            table[change.id] = table.get(change.id, {"id": change.id}) | change.values
    return result


def judge(before: Records, after: Records, changes: Sequence[Change]) -> Verdict:
    wanted = applied(before, changes)
    found = _differences(_renumbered(after, wanted, before), wanted, before)
    asked = {(change.model, change.id) for change in changes}
    named = list(found.values())
    if len(named) > _MAX_NAMED:
        named[_MAX_NAMED:] = [f"and {len(named) - _MAX_NAMED} more"]
    return Verdict(
        not found,
        progress=len(asked - found.keys()) / len(asked | found.keys()) if found else 1,
        reason="; ".join(named) or "the database is as asked",
    )


def _renumbered(actual: Records, wanted: Records, before: Records) -> Records:
    """With the ids that `wanted` has for the same records, so that one made anew counts as the old one."""
    result: Records = {}
    ids: dict[str, dict[int, int]] = {}
    for model in _KEYS:
        table = {
            number: {field: _pointed(field, value, ids) for field, value in record.items()}
            for number, record in actual[model].items()
        }
        ids[model] = _paired(model, table, wanted[model], before[model])
        result[model] = {ids[model][number]: record for number, record in table.items()}
    return result


def _pointed(field: str, value: Any, ids: dict[str, dict[int, int]]) -> Any:
    if field not in _REFERENCES:
        return value
    new = ids[_REFERENCES[field]]
    return sorted(new[each] for each in value) if isinstance(value, list) else new[value]


def _paired(
    model: str, actual: dict[int, Record], wanted: dict[int, Record], before: dict[int, Record]
) -> dict[int, int]:
    """By key, and else by id. A record that is neither wanted nor seeded gets a negative one."""
    free = {_key(model, record): number for number, record in wanted.items()}
    pairs = {
        number: free.pop(key) for number, record in actual.items() if (key := _key(model, record)) in free
    }
    unclaimed = (wanted.keys() | before.keys()) - set(pairs.values())
    return {number: pairs.get(number, number if number in unclaimed else -number) for number in actual}


def _key(model: str, record: Record) -> tuple[Any, ...]:
    return tuple(record[field] for field in _KEYS[model])


def _differences(actual: Records, wanted: Records, before: Records) -> dict[tuple[str, int], str]:
    known = {model: actual[model] | before[model] | wanted[model] for model in _KEYS}
    found = {}
    for model in _KEYS:
        for number in known[model]:
            has, wants, had = (records[model].get(number) for records in (actual, wanted, before))
            if has is None:
                flaw = "" if wants is None else "was deleted" if had else "was not added"
            elif wants is None:
                flaw = "was not deleted" if had else "was added unasked"
            else:
                wrong = [field for field in wants if field != "id" and has[field] != wants[field]]
                flaw = " and ".join(_wrong(field, has[field], wants[field], known) for field in wrong)
            if flaw:
                found[model, number] = f"{model} {_label(model, number, known)} {flaw}"
    return found


def _wrong(field: str, has: Any, wants: Any, known: Records) -> str:
    if field == "password":
        return "has the wrong password"
    if isinstance(wants, list):
        odd = {"lacks": [each for each in wants if each not in has]}
        odd["should not have"] = [each for each in has if each not in wants]
        parts = {verb: ", ".join(_shown(field, each, known) for each in some) for verb, some in odd.items()}
        return " and ".join(f"{verb} the {field} {some}" for verb, some in parts.items() if some)
    return f"has {field} {_shown(field, has, known)}, not {_shown(field, wants, known)}"


def _label(model: str, number: int, known: Records) -> str:
    return " ".join(_shown(field, known[model][number][field], known) for field in _KEYS[model])


def _shown(field: str, value: Any, known: Records) -> str:
    if field in _REFERENCES:
        return _label(_REFERENCES[field], value, known)
    text = json.dumps(int(value) if isinstance(value, bool) else value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}…"
