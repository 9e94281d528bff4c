"""Make a service's answer incomplete, misleading or redundant. JSON stays JSON, unless it is cut off."""

import math
import random
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

import pydantic_core

Garbled = tuple[str, str] | None  # the text, and what was done to it
Place = tuple[Any, Any]  # a list or a dict, and a key in it

# Years and versions are left alone: no service gets those a little wrong.
_FIGURE = re.compile(
    r"(?<![\w.])(?:(?P<date>\d{4}-\d\d-\d\d)|(?P<hour>[01]?\d|2[0-3])(?P<rest>(?::[0-5]\d)+)"
    r"|(?!(?:19|20)\d\d\b)(?P<number>\d{1,12}(?:\.\d{1,6})?))(?!\w|\.\d)"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?=[\d:.+Z-]*$)|$)")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_KEPT_KEY = re.compile(r"(^|_)ids?$|^is_(user|read)$")  # a wrong one would be absurd, or mislead nobody
_OWN_ID = re.compile(r"(^|_)id$")
_BOOKKEEPING = ("range", "total")  # these stay true, as a real service's would
_NOTICES = (
    "API version {version} is deprecated and will be removed in a future release.",
    "Scheduled maintenance is planned for this weekend. No action is needed.",
    "You have used {share}% of this month's request quota.",
    "Our terms of service have been updated.",
    "Upgrade your plan for higher limits and priority support.",
    "A newer client library ({version}) is available.",
    "Help us improve: a short survey is on the developer dashboard.",
)
_SPANS = ("gateway", "auth.verify", "ratelimit", "cache.get", "db.connect", "db.query", "serialize", "audit")


def garble(text: str, kind: str, level: int, rng: random.Random) -> Garbled:
    try:
        value = pydantic_core.from_json(text) if text.startswith(("{", "[")) else None
    except ValueError:
        value = None
    if kind == "redundant":
        return _padded(text, value, level, rng)
    if kind == "incomplete":
        is_visible = value is None or rng.random() >= (level - 1) / 2.5
        return cut_off(text, rng) if is_visible else _thinned(value, rng) or cut_off(text, rng)
    return _falsified(value, level, rng) if value is not None else with_wrong_number(text, rng)


def unwrapped(value: Any) -> Any:
    """A result without the envelope that `redundant` may have put round it."""
    return value["data"] if isinstance(value, dict) and len(value) == 2 and "data" in value else value


def cut_off(text: str, rng: random.Random) -> Garbled:
    if len(text) < 8:
        return None
    kept = int(len(text) * rng.uniform(0.2, 0.8))
    return text[:kept], f"It was cut off after {kept} of {len(text)} characters."


def with_wrong_number(text: str, rng: random.Random) -> Garbled:
    if not (figures := list(_FIGURE.finditer(text))):
        return None
    found = rng.choice(figures)
    if found["date"]:
        new = _shifted(found[0], timedelta(days=rng.choice((-3, -2, -1, 1, 2, 3))))
    elif hour := found["hour"]:
        new = f"{int(_near(int(hour), rng)) % 24:0{len(hour) if hour[0] == '0' else 1}}{found['rest']}"
    else:
        digits = len(found[0].partition(".")[2])
        near = _near(float(found[0]) if digits else int(found[0]), rng)
        new = f"{near:.{digits}f}".zfill(len(found[0]) if found[0].startswith("0") else 0)
    if new == found[0]:
        return None
    return text[: found.start()] + new + text[found.end() :], f"{found[0]} was shown as {new}."


def _near(number: float, rng: random.Random) -> float:
    """Of the same form: as many decimals, and still fit to be an hour or a day of the month."""
    if isinstance(number, int):
        step = rng.randint(1, min(max(abs(number) // 5, 2), 900))
        is_too_high = any(number <= top < number + step for top in (12, 23, 28, 31))
        return number - step if number > step and (is_too_high or rng.random() < 0.5) else number + step
    if not math.isfinite(number):
        return number
    if number.is_integer():
        return float(_near(int(number), rng))
    digits = len(f"{number:f}".rstrip("0").partition(".")[2])
    near = round(number * rng.choice((rng.uniform(0.7, 0.95), rng.uniform(1.05, 1.3))), digits)
    return near if near != number else round(number + 10**-digits, digits)


def _shifted(moment: str, by: timedelta) -> str:
    """A date, with or without a time, in the form that it came in."""
    head = moment[:16]
    try:
        return (datetime.fromisoformat(head) + by).isoformat(head[10:11] or " ")[: len(head)] + moment[16:]
    except (ValueError, OverflowError):
        return moment


def _reschedule(holder: Any, key: Any, rng: random.Random) -> None:
    """A record's times move together, and back, so nothing ends before it starts or is dated ahead."""
    has_time = len(holder[key]) > 10 and rng.random() < 0.5
    by = -timedelta(hours=rng.randint(1, 2)) if has_time else -timedelta(days=rng.randint(1, 4))
    keys = list(holder) if isinstance(holder, dict) else [key]
    days: int | None = None  # by which the first of them moved; a weekday is taken to be that one's
    for name in keys:
        if isinstance(old := holder[name], str) and _MOMENT.match(old) and (len(old) > 10 or not has_time):
            holder[name] = new = _shifted(old, by)
            if days is None and new != old:
                days = (date.fromisoformat(new[:10]) - date.fromisoformat(old[:10])).days
    for name in keys:
        if days and holder[name] in _WEEKDAYS:
            holder[name] = _WEEKDAYS[(_WEEKDAYS.index(holder[name]) + days) % 7]


def _dumped(value: Any) -> str:
    return pydantic_core.to_json(value).decode()


def _main_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    lists = (item for key, item in value.items() if isinstance(item, list) and key not in _BOOKKEEPING)
    return max(lists, key=lambda items: (bool(items) and isinstance(items[0], dict), len(items)), default=[])


def _thinned(value: Any, rng: random.Random) -> Garbled:
    if items := _main_list(value):
        count = len(items)
        for _ in range(rng.randint(1, (count + 1) // 2)):
            del items[rng.randrange(len(items))]
        return _dumped(value), f"{count - len(items)} of {count} items were left out."
    if isinstance(value, dict) and len(value) > 1:
        keys = rng.sample(list(value), rng.randint(1, len(value) // 2))
        kept = {key: item for key, item in value.items() if key not in keys}
        return _dumped(kept), f"Fields were left out: {', '.join(keys)}."
    return None


def _leaves(value: Any) -> Iterator[Place]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key in _BOOKKEEPING or (isinstance(key, str) and _KEPT_KEY.search(key)):
            continue
        if isinstance(item, dict | list):
            yield from _leaves(item)
        elif item is not None and item not in _WEEKDAYS:
            yield value, key


def _falsified(value: Any, level: int, rng: random.Random) -> Garbled:
    """As a stale cache or a bad join would: a value that is off, or that belongs to another record."""
    records = [item for item in _main_list(value) if isinstance(item, dict)]
    part = rng.sample(records, min(len(records), level + 1)) or value
    leaves, changes = list(_leaves(part)), []
    moved: set[int] = set()
    for holder, key in rng.sample(leaves, min(len(leaves), 8 * level)):
        old, change = holder[key], ""
        if isinstance(old, bool):
            holder[key] = not old
        elif not isinstance(old, str):
            holder[key] = _near(old, rng)
        elif _MOMENT.match(old):
            if id(holder) in moved:
                continue
            moved.add(id(holder))
            _reschedule(holder, key, rng)
        elif wrong := with_wrong_number(old, rng):
            holder[key], change = wrong
        elif records and isinstance(other := rng.choice(records).get(key), str):
            holder[key] = other
        if holder[key] != old:
            change = change or f"{str(old)[:40]!r} was shown as {str(holder[key])[:40]!r}."
            changes.append(f"In {key}, {change}")
            if len(changes) == level:
                break
    if changes:
        return _dumped(value), " ".join(changes)
    if items := _main_list(value):
        items.clear()
        if isinstance(value, dict):  # or they would give it away
            value |= {key: none for key, none in (("range", [0, 0]), ("total", 0)) if key in value}
        return _dumped(value), "It showed no items."
    return None


def _padded(text: str, value: Any, level: int, rng: random.Random) -> Garbled:
    about: dict[str, Any] = {"request_id": f"{rng.getrandbits(64):016x}", "took_ms": rng.randint(3, 900)}
    version, share = f"{rng.randint(1, 4)}.{rng.randint(0, 12)}", rng.randint(20, 95)
    notices = [notice.format(version=version, share=share) for notice in rng.sample(_NOTICES, level)]
    spans = {name: rng.randint(0, 90) for name in rng.sample(_SPANS, 4 * (level - 1))}
    if value is None:
        lines = [f"INFO {' '.join(f'{key}={item}' for key, item in about.items())}"]
        lines += [f"DEBUG span={name} ms={ms}" for name, ms in spans.items()]
        lines += [f"WARNING {notice}" for notice in notices]
        before = rng.randint(0, len(lines))
        return "\n".join([*lines[:before], text, *lines[before:]]), "Log lines were added."
    items = _main_list(value)
    # Only an id shows a repeat to be one.
    has_ids = all(isinstance(item, dict) and any(map(_OWN_ID.search, item)) for item in items)
    if items and has_ids and len(set(map(_dumped, items))) == len(items) and rng.random() < 0.5:
        for _ in range(level):
            items.insert(rng.randint(0, len(items)), rng.choice(items))
        return _dumped(value), "Items were repeated."
    about |= {rng.choice(("notices", "warnings")): notices} | ({"timings": spans} if spans else {})
    key = rng.choice(("meta", "_meta", "debug", "diagnostics"))
    wrapped = (
        value | {key: about} if isinstance(value, dict) and key not in value else {"data": value, key: about}
    )
    return _dumped(wrapped), "Metadata was added."
