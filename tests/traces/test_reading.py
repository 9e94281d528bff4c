"""A trace file gives every whole episode, or an error that names the line. The viewer agrees."""

import contextlib
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.rollouts.metrics import Score
from orchard_gym.traces.folder import EPISODES, RunFolder
from orchard_gym.traces.format import parse_trace
from orchard_gym.viewer.index import RunIndex
from tests import fuzzing
from tests.traces.test_format import VERSION_1

SOUND = json.loads(VERSION_1)
LINES = [VERSION_1.replace(b"count/1", b"count/%d" % number) for number in (1, 2, 3)]
WHOLE = b"".join(LINES)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    RunFolder(folder, {}).close()
    return folder / EPISODES


def read(file, data):
    file.write_bytes(data)
    return [trace.to_line() for trace in og.read_traces(file)]


def viewed(file):
    (index := RunIndex(file)).refresh(60)
    return [index.trace(row.key).to_line() for row in index.rows], index.notices


def resumed(file):
    with contextlib.closing(RunFolder(file.parent, {})) as folder:
        list(folder.resume(drop_faults=True))
        folder.add(parse_trace(VERSION_1, "new"))
    return [trace.to_line() for trace in og.read_traces(file)]


@settings(max_examples=40)  # each waits for the disk
@given(fuzzing.resaved(WHOLE.decode(), ["utf-8", "utf-8-sig"]))
@example(WHOLE.replace(b"\n", b"\r"))
def test_a_run_is_the_same_however_it_is_saved(file, data):
    assert read(file, data) == LINES
    assert viewed(file) == (LINES, [])
    assert resumed(file) == [*LINES, VERSION_1]


@settings(max_examples=60)
@given(st.text(max_size=5), st.floats(), st.booleans(), st.sampled_from([b"", b"\0" * 9]), st.data())
def test_whole_lines_before_a_torn_one_are_kept(file, text, number, is_ascii, zeros, data):
    last = json.dumps({"a": [text, number, None, True], **SOUND}, ensure_ascii=is_ascii).encode()
    cut = data.draw(st.integers(1, 80) | st.integers(1, len(last) - 1))
    assert read(file, WHOLE + last[:cut] + zeros) == LINES
    lines, [notice] = viewed(file)
    assert lines == LINES and "incomplete" in notice
    assert resumed(file) == [*LINES, VERSION_1]


@given(fuzzing.mutated(SOUND), st.sampled_from([b"", b"\n"]))
def test_a_changed_episode_is_refused_or_makes_the_round_trip(file, episode, end):
    try:
        first, second = read(file, VERSION_1 + json.dumps(episode).encode() + end)
    except og.InputError as error:
        assert str(error).startswith(f"{file}, line 2")
    else:
        assert first == VERSION_1 and parse_trace(second, "it").to_line() == second
        try:
            Score.of(parse_trace(second, "it"))
        except og.InputError as error:
            assert "tokens or a cost that are no numbers" in str(error)
    (index := RunIndex(file)).refresh(60)
    assert len(index.rows) + len(index.notices) == 2


@given(fuzzing.spliced(LINES[1]) | st.binary(max_size=20))
def test_a_damaged_line_is_never_passed_over(file, middle):
    try:
        lines = read(file, LINES[0] + middle + b"\n" + LINES[2])
    except og.InputError as error:
        assert re.match(rf"{re.escape(str(file))}, line [2-9]", str(error))
    else:
        is_blank = not middle.replace(b"\xef\xbb\xbf", b"").strip()
        assert (lines[0], lines[-1], len(lines)) == (LINES[0], LINES[2], 2 if is_blank else 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps([SOUND]).encode(), "is an array. The file must hold one episode a line"),
        (json.dumps([SOUND], indent=2).encode(), "one episode a line"),
        (json.dumps(SOUND, indent=2).encode(), "one episode a line"),
        (WHOLE.replace(b"\n", b""), "Extra data at column .* one episode a line"),
        (WHOLE.decode().encode("utf-16"), "Save the file as UTF-8"),
        (VERSION_1.strip().replace(b"Done", b"Caf\xe9"), "Save the file as UTF-8"),
        (VERSION_1.strip()[:-1] + b",}", "is not valid JSON: .* at column"),
        (b"task,reward", "is not valid JSON: Expecting value at column 1"),
        (b'{"a": ' * 100_000, "nested more deeply"),
    ],
    ids=range(9),
)
def test_what_no_kill_leaves_is_named_and_a_resume_keeps_it(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(og.InputError, match=f"{EPISODES}, line 1 .*{cause}"):
        resumed(file)
    assert file.read_bytes() == data
    assert re.search(cause, viewed(file)[1][0])
