"""Hypothesis strategies that damage sound input, in its structure or in its bytes."""

import copy
import functools
import json
import operator

from hypothesis import strategies as st

ODD = [None, True, 0, -1, 1.5, 1e308, 10**30, float("nan"), "", " ", "x", "\0", "\ud800", "[]", "{}", "[1"]
MARKS = [*(bytes([mark]) for mark in b'{}[]",:\\\n\r\0\xff0-'), b"\xef\xbb\xbf", b"null", b"[" * 2000]


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth - 1), [])


def places_in(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, item in items for place in ((*path, key), *places_in(item, (*path, key)))]


def at(value, path):
    return functools.reduce(operator.getitem, path, value)


@st.composite
def mutated(draw, sound, words=()):
    """After a few edits. Values mostly come from elsewhere in it, since those get past the first checks."""
    value = copy.deepcopy(sound)
    for _ in range(draw(st.integers(1, 3))):
        if not (places := places_in(value)):
            break
        *path, key = draw(st.sampled_from(places))
        holder = at(value, path)
        namesakes = [place for place in places if place[-1] == key]
        edit = draw(st.sampled_from(["namesake", "other", "word", "odd", "drop", "add", "text", "nest"]))
        if edit in ("namesake", "other"):
            source = draw(st.sampled_from(namesakes if edit == "namesake" else places))
            holder[key] = copy.deepcopy(at(value, source))
        elif edit in ("word", "odd"):
            holder[key] = copy.deepcopy(draw(st.sampled_from(words if edit == "word" and words else ODD)))
        elif edit == "drop":
            del holder[key]
        elif edit == "add" and isinstance(holder, list):
            holder.append(copy.deepcopy(holder[key]))
        elif edit == "add":
            source = draw(st.sampled_from(places))
            holder[str(source[-1])] = copy.deepcopy(at(value, source))
        elif edit == "text":
            holder[key] = json.dumps(holder[key])
        else:
            holder[key] = draw(st.sampled_from([[], {}, [holder[key]], {"a": holder[key]}, nested(110)]))
            holder[key] = copy.deepcopy(holder[key])
    return value


@st.composite
def spliced(draw, data):
    """With a run of bytes replaced, or with all that follows a point gone."""
    start = draw(st.integers(0, len(data)))
    end = start + draw(st.sampled_from([0, 1, 2, 20, len(data)]))
    return data[:start] + draw(st.sampled_from([b"", *MARKS]) | st.binary(max_size=3)) + data[end:]


@st.composite
def resaved(draw, text, encodings=("utf-8", "utf-8-sig", "utf-16")):
    """The same lines, as another editor or system saves them."""
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    gaps = st.sampled_from([end, end * 2, f"{end} \t{end}"])
    first, last = (draw(st.just("") | gaps) for _ in range(2))
    return (first + draw(gaps).join(text.removesuffix("\n").split("\n")) + last).encode(
        draw(st.sampled_from(encodings))
    )
