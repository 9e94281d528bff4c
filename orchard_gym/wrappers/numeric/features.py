"""Numbers for the episode so far and for each choice. Names are hashed, so no vocabulary is needed."""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from orchard_gym.wrappers.numeric.menus import Choice, Draft, mark_of
from orchard_gym.wrappers.numeric.parameters import Signature, name_parts
from orchard_gym.wrappers.numeric.sight import Sight
from orchard_gym.wrappers.numeric.values import Record, Shown, spaced, stem, words

# Saved policies depend on these sizes, on the columns, and on every feature's name.
STATE_SIZE = 256
CHOICE_SIZE = 128
_OFFERED, _IN_REQUEST, _OVERLAP, _RECORD_OVERLAP, _USED, _SAME_NAME, _LEFT, _TOP, _FIRST_HASHED = range(9)
_MAX_WORDS = 200

# A column, or a name that is hashed to one; and its weight.
Feature = tuple[int | str, float]
Vector = NDArray[np.float32]


def of_history(sight: Sight) -> Vector:
    """The part of the state that changes only when the env is stepped."""
    features: list[Feature] = [(f"step {min(sight.steps, 10)}", 1)]
    features += _bag("request", list(sight.request_stems))
    features += [(f"call -{ago} {name}", 1 / ago) for ago, name in enumerate(sight.calls[:-4:-1], 1)]
    features += [(f"called {name}", min(count, 2) / 2) for name, count in Counter(sight.calls).items()]
    for message in sight.latest:
        features.append(("error" if message.get("is_error") else f"heard {message['role']}", 1))
        if message["role"] != "user":
            features += _bag("latest", words(message["content"][:1000]))
    return _table([features], 1, STATE_SIZE, 0)


def of_state(history: Vector, draft: Draft) -> Vector:
    names = [f"tool {draft.tool}", f"field {draft.field}", f"paged {draft.skipped > 0}"]
    names += [f"filling {each.name}" for each in draft.asked[:1]]
    names += [f"filled {parameter.name}" for parameter, _ in draft.arguments]
    return (history + _table([[(name, 1) for name in names]], 1, STATE_SIZE, 0)).clip(-1, 1)


def of_choices(choices: Sequence[Choice], draft: Draft, sight: Sight, rows: int) -> Vector:
    """A row for each choice and zeros for the rest, flattened."""
    return _table((_of_choice(each, draft, sight) for each in choices), rows, CHOICE_SIZE, _FIRST_HASHED)


def _of_choice(choice: Choice, draft: Draft, sight: Sight) -> Iterator[Feature]:
    yield _OFFERED, 1
    yield f"kind {choice.kind}", 1
    if choice.kind == "tool":
        yield from _of_tool(choice.subject, sight)
    elif choice.kind == "element":
        element = choice.subject
        yield f"role {element['role']}", 1
        yield from _of_text(element["name"], sight)
        yield _LEFT, math.tanh(element["box"][0] / 1000)
        yield _TOP, math.tanh(element["box"][1] / 1000)
    elif choice.kind == "value":
        yield from _of_value(choice.subject, sight)
    else:
        yield f"{draft.tool} {choice.label}", 1
        if choice.kind != "run":
            yield f"label {choice.label}", 1
    if choice.kind == "field":
        yield _SAME_NAME, name_parts(choice.subject) == name_parts(draft.asked[0].name)
    if choice.kind in ("field", "parameter"):
        yield _OVERLAP, _share(name_parts(choice.label.removeprefix("from ")), sight)
    if choice.kind in ("element", "value"):
        yield _USED, min(sight.used[str(draft.tool), mark_of(choice)], 1)


def _of_tool(tool: Signature, sight: Sight) -> Iterator[Feature]:
    yield f"tool {tool.name}", 1
    yield f"called {tool.name} {min(sight.calls.count(tool.name), 2)}", 1
    yield f"{tool.name} after {sight.calls[-1:]}", 1
    yield _USED, tool.name in sight.calls
    yield _OVERLAP, _share(name_parts(tool.name), sight)
    if tool.asked and (group := sight.shown.get(tool.asked[0].name)):
        # Tells a policy that works through a list how much of it is left.
        left = sum((tool.name, str(value)) not in sight.used for value in group)
        yield _SAME_NAME, 1
        yield f"{tool.name} left {min(left, 4)}", 1


def _of_value(shown: Shown, sight: Sight) -> Iterator[Feature]:
    yield f"shape {shown.shape}", 1
    yield from _of_text(str(shown.value), sight)
    if shown.field in ("schema", "listed commands"):
        yield f"exactly {shown.value}", 1
    if shown.record is not None:
        yield from _of_record(shown.record, sight)


def _of_text(text: str, sight: Sight) -> Iterator[Feature]:
    own = words(text)
    yield _OVERLAP, _share(own, sight)
    yield from _bag("word", own, 0.5)
    tokens = spaced(text)
    if tokens.strip() and (start := sight.request.find(tokens)) >= 0:
        yield _IN_REQUEST, 1
        end = start + len(tokens)
        before, after = (
            sight.request[max(start - 80, 0) : start].split(),
            sight.request[end : end + 80].split(),
        )
        yield from ((f"before {far} {each}", 1 / far) for far, each in enumerate(before[:-3:-1], 1))
        yield from ((f"after {far} {each}", 1 / far) for far, each in enumerate(after[:2], 1))


def _of_record(record: Record, sight: Sight) -> Iterator[Feature]:
    """What stood beside a value: the fields that the request names, and those that hold one word."""
    yield f"place {min(record.place, 3)}", 1
    yield "place last", record.place == record.among - 1
    named = {field: tokens for field, tokens in record.texts if len(tokens) > 4 and tokens in sight.request}
    yield _RECORD_OVERLAP, min(max((each.count(" ") - 1 for each in named.values()), default=0), 3) / 3
    yield from ((f"named {field}", 1) for field in named)
    for field, value in record.fields.items():
        if isinstance(value, bool) or (isinstance(value, str) and value.isalpha()):
            yield f"beside {field} {value}", 1


def _share(own: Sequence[str], sight: Sight) -> float:
    return sum(stem(word) in sight.request_stems for word in own) / len(own) if own else 0


def _bag(kind: str, found: Sequence[str], length: float = 1) -> list[Feature]:
    distinct = list(dict.fromkeys(found))[:_MAX_WORDS]
    return [(f"{kind} {word}", length / math.sqrt(len(distinct))) for word in distinct]


@functools.lru_cache(maxsize=2**15)
def _hashed(name: str) -> tuple[int, int]:
    """A number and a sign, the same in every process."""
    code = zlib.crc32(name.encode(errors="surrogatepass")) * 2654435761 % 2**32  # CRC alone is linear
    return code >> 9, 1 if code & 256 else -1


def _table(rows: Iterable[Iterable[Feature]], height: int, width: int, first_hashed: int) -> Vector:
    cells: dict[int, float] = {}
    for row, features in enumerate(rows):
        for column, weight in features:
            if isinstance(column, str):
                code, sign = _hashed(column)
                column, weight = first_hashed + code % (width - first_hashed), sign * weight
            cell = row * width + column
            cells[cell] = cells.get(cell, 0) + weight
    table = np.zeros(height * width, np.float32)
    table[list(cells)] = np.fromiter(cells.values(), np.float32, len(cells)).clip(-1, 1)
    return table
