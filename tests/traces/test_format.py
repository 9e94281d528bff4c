import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import orchard_gym as og
from orchard_gym.rollouts.metrics import Score
from orchard_gym.traces.folder import read_traces
from orchard_gym.traces.format import NOT_STORED, parse_trace, storable
from tests.helpers import Counter, Screen, add, read_rows

# Never edit this line: every later release must read it.
VERSION_1 = (
    b'{"version": 1, "env": {"id": "tests.helpers:Counter", "kwargs": {"split": "test"}, "wrappers": []}, '
    b'"taskset": "custom", "task_id": "count/1", "task_digest": "0123456789abcdef", "tags": ["odd"], '
    b'"seed": 42, "repeat": 0, "agent": {"name": "react", "model": "m", "model_args": {}}, '
    b'"system_prompt": "Count.", "tools": [{"type": "function", "function": {"name": "submit"}}], '
    b'"start": {"messages": [{"role": "user", "content": "Count to 1."}], "image": "images/ab.png", '
    b'"info": {}}, "steps": [{"messages": [{"role": "tool", "content": "1", "name": "add", '
    b'"tool_call_id": "og_1_0", "is_error": false}], "info": {}, '
    b'"action": "{\\"name\\": \\"add\\", \\"arguments\\": {\\"amount\\": 1}}", "reward": 0.0, '
    b'"terminated": false, "truncated": false, "agent_seconds": 0.5, "env_seconds": 0.25, '
    b'"model": {"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.125, "token_ids": [4, 5], '
    b'"logprobs": [-0.5, -1.0]}}, {"messages": [], "info": {"is_success": true}, "reward": 1.0, '
    b'"terminated": true, "truncated": false, "agent_seconds": 0.0, "env_seconds": 0.25}], '
    b'"reward": 1.0, "is_success": true, "progress": 1.0, "reason": "Done.", "seconds": 1.0}\n'
)


def test_version_1_loads():
    trace = parse_trace(VERSION_1, "line")
    assert Score.of(trace) == Score("count/1", ("odd",), True, None, None, 1.0, 1, 9, 2, 0.125, 1.0, 0.5)
    assert [step.action for step in trace.steps] == [add(1), None]
    assert trace.to_line() == VERSION_1


def test_a_later_releases_fields_are_kept():
    content = json.loads(VERSION_1) | {"noise": [1]}
    content["steps"][0]["value"] = 0.5
    assert json.loads(parse_trace(json.dumps(content).encode(), "line").to_line()) == content


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (VERSION_1.replace(b'"version": 1', b'"version": 2'), "has version 2, but this release reads 1"),
        (VERSION_1.replace(b'"seed": 42', b'"seed": "x"'), "seed"),
        (b"{}\n", "has no version"),
        (b'{"version": "1"}\n', 'has no version number such as 1, but "1"'),
        (b"[1]\n", "has no version"),
        (VERSION_1[:50] + b"\n", "is not valid JSON"),
        (b"\xff\n", "is not valid JSON"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named(tmp_path, line, problem):
    (tmp_path / "episodes.jsonl").write_bytes(VERSION_1 + line + VERSION_1)
    with pytest.raises(og.InputError, match=f"episodes.jsonl, line 2.*{problem}"):
        list(read_traces(tmp_path))


def test_any_text_makes_the_round_trip(tmp_path):
    action = 'a\n\r\u2028\0"é\ud800'
    og.evaluate(Counter, lambda obs, info: action, limit=1, max_steps=1, out=tmp_path)
    [trace] = read_traces(tmp_path)
    assert (trace.version, trace.steps[0].action) == (1, action)
    assert trace.to_line() == (tmp_path / "episodes.jsonl").read_bytes()


def test_an_episode_is_stored_whole(tmp_path):
    og.evaluate(Counter, "oracle", limit=1, out=tmp_path)
    [trace] = read_rows(tmp_path / "episodes.jsonl")
    assert trace["env"] == {"id": "tests.helpers:Counter", "kwargs": {"split": "test"}, "wrappers": []}
    assert trace["task_digest"] == og.get_tasks(Counter())[0].digest
    assert (trace["system_prompt"], trace["tools"]) == (Counter.system_prompt, og.get_tools(Counter()))
    assert trace["start"] == {"messages": [{"role": "user", "content": "Count to 1."}], "info": {}}
    assert [
        (s["action"], s["messages"][0]["content"], s["reward"], s["terminated"]) for s in trace["steps"]
    ] == [
        (add(1), "1", 0, False),
        (og.call("submit"), "Submitted.", 1, True),
    ]
    assert (trace["reward"], trace["is_success"], trace["reason"]) == (1, True, "The total is 1.")


def test_each_image_is_stored_once_under_its_hash(tmp_path):
    og.evaluate(Screen, "oracle", limit=2, repeats=2, concurrency=2, out=tmp_path)
    files = list((tmp_path / "images").iterdir())
    assert len(files) == 3
    assert all(file.name == f"{hashlib.sha256(file.read_bytes()).hexdigest()}.png" for file in files)
    trace = next(trace for trace in read_traces(tmp_path) if trace.task_id == "count/2")
    for seen, total in zip([trace.start, *trace.steps], [0, 1, 2, 2], strict=True):
        assert np.array_equal(Image.open(tmp_path / seen.image), np.full((8, 8, 3), total))


def test_keys_and_objects_are_not_stored():
    kept = {"api_key_env": "MY_KEY", "max_tokens": 5, "per_token": 0.5, "secret": None, "sizes": [1, 2]}
    hidden = {"api_key": "k", "HF_TOKEN": "k", "api_keys": ["k"], "secrets": {"a": "k"}, "client": object()}
    assert storable({"judge": kept | hidden}) == {"judge": kept | dict.fromkeys(hidden, NOT_STORED)}
    assert storable(("http://me:p@ss@127.0.0.1/v1", Path("/a"), np.int64(3))) == [
        "http://127.0.0.1/v1",
        "/a",
        3,
    ]
