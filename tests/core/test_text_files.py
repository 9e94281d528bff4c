"""The window over a file changes nothing, and each limit holds exactly."""

import json
import re
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.core import text_files
from orchard_gym.core.text_files import json_rows, read_json, read_text
from tests import fuzzing

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=4,
)
rows = st.lists(st.fixed_dictionaries({"a": values}), min_size=1, max_size=3)
windows = st.fixed_dictionaries({"_CHUNK": st.integers(4, 9), "_AHEAD": st.integers(1, 9)})
styles = st.fixed_dictionaries({"indent": st.sampled_from([None, 1]), "ensure_ascii": st.booleans()})


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "f.json"


def outcome(file):
    try:
        return list(json_rows(file))
    except og.InputError as error:
        return str(error).partition("; found")[0]


@given(rows, styles, st.booleans(), windows, st.data())
def test_rows_are_the_same_in_any_form_and_through_any_window(file, rows, style, is_array, window, data):
    text = "\n".join(json.dumps(each, **style) for each in ([rows] if is_array else rows))
    file.write_bytes(data.draw(fuzzing.resaved(text)))
    with mock.patch.multiple(text_files, **window):
        narrow = outcome(file)
    assert narrow == outcome(file) and [row for _, row in narrow] == rows


@given(rows, styles, windows, st.data())
def test_a_syntax_error_is_where_pythons_parser_finds_it(file, rows, style, window, data):
    text = json.dumps([{"a": rows}], **style)
    cut = data.draw(st.integers(text.index(":"), text.rindex("}")))
    file.write_text(text := text[:cut] + data.draw(st.sampled_from(["", "?" + text[cut:]])), "utf-8")
    with mock.patch.multiple(text_files, **window):
        found = outcome(file)
    try:
        expected = json.loads(text)
    except json.JSONDecodeError as error:
        assert found.startswith(f"{file}, line {error.lineno}, column {error.colno}: not valid JSON")
    else:
        assert [row for _, row in found] == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", " is empty"),
        (b'{}\n{"key": "s3cret"}', ", line 2, column 1: not valid JSON (Expecting the end of the file)"),
        (b'{"key":\r s3cret}', ", line 2, column 2: not valid JSON (Expecting value)"),
        (b'{"a": 1, "a": 2}', ", line 1: not readable: the key 'a' is given twice"),
        (b'\n\r\n{"a": "\xe9"}', ", line 3: not UTF-8 text. Save it as UTF-8"),
        (b"[" * 101 + b"]" * 101, ", line 1: not readable: it is nested too deeply: the limit is 100 levels"),
        (b"[" * 10**6, ", line 1: not readable: it is nested too deeply: the limit is 100 levels"),
    ],
    ids=range(7),
)
def test_errors_name_the_place_and_quote_no_value(file, data, message):
    file.write_bytes(data)
    with pytest.raises(og.InputError) as caught:
        read_json(file)
    assert str(caught.value) == f"{file}{message}."


@pytest.mark.parametrize("window", [{"_CHUNK": 4, "_AHEAD": 1}, {"_CHUNK": 9999, "_AHEAD": 9999}])
def test_the_size_limit_is_on_a_row_and_not_on_the_file(file, window):
    fits, too_long = {"a": "x" * 291}, {"a": "x" * 292}
    with mock.patch.multiple(text_files, MAX_VALUE=300, **window):
        file.write_text(json.dumps([fits] * 5))
        assert [row for _, row in json_rows(file)] == [fits] * 5
        for last in (json.dumps(too_long), '{"a": "' + "x" * 9000):
            file.write_text(f"{json.dumps(fits)}\n{last}")
            assert re.search("line 2: the value .* is longer than the limit of 300 char", outcome(file))


def test_the_deepest_value_and_the_longest_text_are_read(file):
    file.write_text(json.dumps(fuzzing.nested(100)))
    assert read_json(file) == fuzzing.nested(100)
    with mock.patch.multiple(text_files, MAX_TEXT_FILE=200):
        assert len(read_text(file)) == 200
        file.write_text("x" * 201)
        with pytest.raises(og.InputError, match=r"f\.json is longer than the limit of 200 characters"):
            read_text(file)


def test_an_array_is_never_held_whole(file):
    file.write_text(json.dumps([{"a": "x" * 1000}] * 2000))
    tracemalloc.start()
    try:
        with mock.patch.multiple(text_files, _CHUNK=10_000, _AHEAD=10_000):
            assert sum(1 for _ in json_rows(file)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
