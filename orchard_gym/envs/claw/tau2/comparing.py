"""Where two databases differ in meaning. Both must have grown from the same one."""

import json
from typing import Any

from orchard_gym.envs.claw.app import Record

_NOUNS = {"orders": "order", "users": "customer"}


def differences(start: Record, wanted: Record, given: Record) -> dict[str, str]:
    """By record that the reference or the agent changed: what is wrong with it, or nothing."""
    found = {}
    for table, noun in _NOUNS.items():
        for key, first in start[table].items():
            if wanted[table][key] is first is given[table][key]:
                continue
            before, ours, theirs = (_meaning(each[table][key], first) for each in (start, wanted, given))
            wrong = [
                f"{name} is {_shown(theirs.get(name))}, not {_shown(ours.get(name))}"
                for name in ours | theirs
                if ours.get(name) != theirs.get(name)
            ]
            if wrong and theirs == before:
                changed = (name for name in ours if ours[name] != before.get(name))
                found[f"{noun} {key}"] = f"is unchanged, but needs a new {', '.join(changed)}"
            elif wrong:
                found[f"{noun} {key}"] = f"{'was to stay as it was' if ours == before else 'differs'} "
                found[f"{noun} {key}"] += f"({'; '.join(wrong)})"
            elif ours != before:
                found[f"{noun} {key}"] = ""
    return found


def _meaning(record: Record, first: Record) -> Record:
    """Without what depends on the order of a call's lists. The tools sort the other lists themselves."""
    fields = {name: value for name, value in record.items() if value is not None}
    if "items" not in record:
        balances = {
            f"balance of {key}": each.get("balance") for key, each in record["payment_methods"].items()
        }
        return {"address": record["address"]} | balances
    # An item's id fixes its price and options, which the record takes from whichever swap was listed last.
    pairs = zip(first["items"], record["items"], strict=True)
    fields["items"] = sorted(
        f"{old['item_id']} → {new['item_id']}" for old, new in pairs if old["item_id"] != new["item_id"]
    )
    fields["payment_history"] = sorted(map(_transaction, record["payment_history"]))
    return fields


def _transaction(entry: Record) -> str:
    """In cents, since a sum of floats depends on their order."""
    amount = round(entry["amount"], 2)
    return f"{entry['transaction_type'] if amount else 'nothing'} {amount:.2f} {entry['payment_method_id']}"


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 300 else f"{text[:300]}…"
