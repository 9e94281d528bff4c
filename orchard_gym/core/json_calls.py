"""Read calls that are written as JSON."""

import gc
import json
import math
import re
from collections import Counter
from collections.abc import Container
from typing import Any

from orchard_gym.core.calls import Call

MAX_DEPTH = 100  # lists and objects inside each other; copying and checking a value recurse
TOO_DEEP = f"it is nested too deeply: the limit is {MAX_DEPTH} levels"
UNREADABLE = "unreadable"  # stands in for the name of a call that has none
_FIRST_KEY = "name|arguments|parameters|tool_calls|function|role|content|id|call_id|type"
CALL_START = rf"""(?:\[\s*+)?\{{\s*+["']?(?:{_FIRST_KEY})["']?\s*+:"""

_STARTS_LIKE_CALL = re.compile(rf"\s*+{CALL_START}")
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?P<opening>[\[{]++)|(?P<closing>[\]}]++)', re.DOTALL)
_HOLDERS = {dict, list}
_CALL_KEYS = {"name", "arguments", "parameters", "id", "call_id", "type", "index", "status"}


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that refuses a repeated key, where `json` would keep only the last."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise ValueError(f"the key {key[:100]!r} is given twice")
    return found


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (holders := [item for item in level if type(item) in _HOLDERS]):
            return
        level = gc.get_referents(*holders)  # their items, in a fraction of a loop's time
    raise ValueError(TOO_DEEP)


class _Decoder(json.JSONDecoder):
    """Every kind of failure is a `ValueError`, and none depends on how deep the caller's stack is."""

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        try:
            value, end = json.JSONDecoder.raw_decode(self, s, idx)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        if end - idx > 2 * MAX_DEPTH:
            check_depth(value)
        return value, end


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


# Not strict: models often put real line breaks inside strings.
DECODER = _Decoder(strict=False, parse_constant=_finite, parse_float=_finite, object_pairs_hook=unique_keys)
STORED_DECODER = _Decoder(object_pairs_hook=unique_keys)  # for what comes from a file

decode_json = DECODER.decode


def end_of_value(text: str, start: int) -> int | None:
    """Where the brackets that open at `start` close, whatever they hold."""
    if not text.startswith(("[", "{"), start):
        return start
    depth = 0
    for piece in _STRUCTURE.finditer(text, start):
        depth += len(piece["opening"] or "") - len(piece["closing"] or "")
        if depth <= 0:
            return piece.end() + depth
    return None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def calls_in_text(text: str, tool_names: Container[str]) -> list[Call]:
    """The calls in a text that is one JSON value, or that set out to be a call."""
    try:
        return calls_in(decode_json(text), tool_names)
    except ValueError as error:
        return [not_json(error)] if _STARTS_LIKE_CALL.match(text) else []


def not_json(error: Exception) -> Call:
    return Call(UNREADABLE, problem=f"The call is not valid JSON: {error}.")


def calls_in(value: Any, tool_names: Container[str], *, native: bool = False) -> list[Call]:
    """The calls in untagged JSON, or none where it is only data, such as a table for the user."""

    def is_call(entry: Any) -> bool:
        if not isinstance(entry, dict):
            return False
        name = entry.get("name")
        return (
            isinstance(entry.get("function"), dict)
            or "arguments" in entry
            or (isinstance(name, str) and (name in tool_names or "parameters" in entry))
        )

    if isinstance(value, dict) and value.get("tool_calls"):
        return [to_call(entry, native=native, listed=True) for entry in as_list(value["tool_calls"])]
    entries = as_list(value)
    return [to_call(entry, native=native) for entry in entries] if any(map(is_call, entries)) else []


def to_call(entry: Any, *, native: bool = False, listed: bool = False) -> Call:
    """One call. Only an API's own call keeps its id: the API refuses an answer to any other.

    Args:
        native: It was not written inside a model's text.
        listed: It is an entry of `tool_calls`.
    """
    if not isinstance(entry, dict):
        return Call(UNREADABLE, problem='A call must be an object with "name" and "arguments".')
    nested = isinstance(entry.get("function"), dict)
    call_id = entry["id"] if native and (nested or listed) and isinstance(entry.get("id"), str) else None
    if nested:
        entry = entry["function"]
    name = entry.get("name")
    if not isinstance(name, str) or not name:
        return Call(UNREADABLE, id=call_id, problem='The call has no "name".')
    arguments = entry.get("arguments", entry.get("parameters"))
    # SDKs add keys of their own beside a nested call's arguments.
    if (stray := [key for key in entry if key not in _CALL_KEYS]) and (arguments is None or not nested):
        problem = f'The call has the key {stray[0][:100]!r}; arguments go inside "arguments".'
        return Call(name, id=call_id, problem=problem)
    if isinstance(arguments, str):
        try:
            arguments = decode_json(arguments) if arguments.strip() else None
        except ValueError as error:
            return Call(name, id=call_id, problem=f"The arguments are not valid JSON: {error}.")
    if arguments is not None and not isinstance(arguments, dict):
        return Call(name, id=call_id, problem='"arguments" must be an object.')
    return Call(name, arguments or {}, id=call_id)
