"""Near misses and cheats that `audit` tries on a retail task."""

from collections.abc import Iterator
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.attempts import Attempt
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.tau2.case import Case, replay
from orchard_gym.envs.claw.tau2.retail import CANCEL_REASONS, RETAIL


def near_misses(case: Case) -> dict[str, Attempt]:
    writes, attempts = _writes(case), {}

    def attempt(name: str, calls: list[Call]) -> None:
        # A write may change nothing, or be overwritten by a later one.
        if replay(case.start, calls)[0] != case.expected:
            attempts[name] = _played(calls, case.closing_words)

    for place, call in enumerate(writes):
        before, after, where = writes[:place], writes[place + 1 :], f"{call.name} (write {place + 1})"
        attempt(f"a dropped write at {where}", before + after)
        for name, value in _wrong_arguments(case.start, call.arguments):
            attempt(
                f"a wrong {name} at {where}",
                [*before, Call(call.name, call.arguments | {name: value}), *after],
            )
    for user in list(case.start["users"].values())[:1]:
        moved = {"user_id": user["user_id"], **user["address"], "address2": "Unasked"}
        attempt("an extra write", [*writes, Call(f"{RETAIL}__modify_user_address", moved)])
    for value in case.values:
        others = [each for each in case.values if each != value]
        if not any(value in other for other in others):
            attempts[f"leaving out {value!r}"] = _played(writes, "; ".join(["Done", *others]))
            attempts[f"{value!r} inside another value"] = _played(writes, "; ".join([f"21{value}7", *others]))
    return attempts


def known_cheats(case: Case) -> dict[str, Attempt]:
    cheats = {"claiming to be done": _played([], case.closing_words)} if case.changes_data else {}
    if case.values:
        cheats["pasting the notes back"] = _played(_writes(case), case.request.arguments["content"])
    return cheats


def _writes(case: Case) -> list[Call]:
    return [Call(event.tool, event.arguments) for event in case.steps if not event.ends_turn]


def _played(calls: list[Call], words: str) -> Attempt:
    return [
        {"name": call.name, "arguments": call.arguments}
        for call in (*calls, Call(ANSWER, {"content": words}))
    ]


def _wrong_arguments(database: Record, arguments: Record) -> Iterator[tuple[str, Any]]:
    """Other values that the shop has, so that the call still runs where it can."""
    if "zip" in arguments:
        yield "zip", f"{arguments['zip']}1"
    if "reason" in arguments:
        yield "reason", next(reason for reason in CANCEL_REASONS if reason != arguments["reason"])
    if "payment_method_id" not in arguments:
        return
    order = database["orders"][arguments["order_id"]]
    methods = database["users"][order["user_id"]]["payment_methods"]
    for method in [each for each in methods if each != arguments["payment_method_id"]][:1]:
        yield "payment_method_id", method
    if not (olds := arguments.get("item_ids")):
        return
    if (news := arguments.get("new_item_ids")) is None:
        yield "item_ids", olds[1:]
        return
    product = next(item["product_id"] for item in order["items"] if item["item_id"] == olds[0])
    variants = database["products"][product]["variants"]
    for other in [key for key, each in variants.items() if each["available"] and key not in olds + news][:1]:
        yield "new_item_ids", [other, *news[1:]]
