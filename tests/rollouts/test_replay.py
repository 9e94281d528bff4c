import io
import shutil

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import orchard_gym as og
from examples.refunds import Refunds
from orchard_gym.core import png
from orchard_gym.rollouts.replaying import replay_traces
from orchard_gym.traces.folder import read_traces
from tests.helpers import REFUNDS, Counter, Screen, counter_tasks, read_rows, write_rows
from tests.rollouts.broken_envs import Unrepeatable


class Chatty(Unrepeatable):
    _text_repeats = False


def replay(folder):
    report = replay_traces(read_traces(folder), 2)
    details = [result["detail"] for result in report.pop("details")]
    return {name: count for name, count in report.items() if count and name != "episodes"}, details


def test_random_play_through_wrappers_repeats(tmp_path):
    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(Screen(), 3))
    og.evaluate(env, "random", repeats=3, out=tmp_path)
    assert replay(tmp_path) == ({"same": 12, "passed": True}, [])


def test_images_are_compared_by_their_pixels_whoever_encoded_them(tmp_path, monkeypatch):
    def by_pillow(image):
        Image.fromarray(image).save(buffer := io.BytesIO(), "PNG", compress_level=3)
        return buffer.getvalue()

    with monkeypatch.context() as patch:
        patch.setattr("orchard_gym.rollouts.episodes.encode_png", by_pillow)
        og.evaluate(Screen, "oracle", out=tmp_path)
    decoded, decode = [], png.decode
    monkeypatch.setattr(png, "decode", lambda data: decoded.append(data) or decode(data))
    assert replay(tmp_path) == ({"same": 4, "passed": True}, [])
    images = [{seen.image for seen in (trace.start, *trace.steps)} for trace in read_traces(tmp_path)]
    assert len(decoded) == sum(map(len, images))  # once an episode
    for file in (tmp_path / "images").iterdir():
        file.write_bytes(by_pillow(np.full((8, 8, 3), 99, np.uint8)))
    assert replay(tmp_path)[0] == {"different": 4}


@pytest.mark.parametrize(
    ("env", "counts"), [(Unrepeatable, {"different": 4}), (Chatty, {"same_outcome": 4, "passed": True})]
)
def test_other_output_counts_only_where_the_env_promises_the_same(tmp_path, env, counts):
    og.evaluate(env, "oracle", out=tmp_path)
    assert replay(tmp_path)[0] == counts


@pytest.mark.parametrize(
    ("change", "result", "detail"),
    [
        (lambda t: t["steps"][1].update(reward=0), "different", "step 2: reward was 0.0 and is now 1.0"),
        (lambda t: t["start"].update(image="a.png"), "different", 'step 0: image was "a.png" and is now'),
        (lambda t: t["steps"].pop(), "different", "it had 2 observations and now has 3"),
        (lambda t: t["tools"].pop(), "different", "tools was"),
        (lambda t: t.update(task_digest="0"), "different", "the task has changed"),
        (lambda t: t.update(task_id="gone"), "different", "Taskset custom has no task 'gone'"),
        (lambda t: t["steps"][0].update(action=og.call("fail", how="fault")), "fault", "The disk died."),
    ],
)
def test_a_difference_is_located(tmp_path, change, result, detail):
    og.evaluate(Screen, "oracle", limit=2, out=tmp_path)
    traces = read_rows(tmp_path / "episodes.jsonl")
    change(traces[0])
    counts, [found] = replay(write_rows(tmp_path / "changed.jsonl", traces))
    assert counts == {"same": 1, result: 1}
    assert found.startswith(detail)


def test_an_episode_with_a_fault_is_skipped(tmp_path):
    og.evaluate(Counter, lambda obs, info: og.call("fail", how="fault"), out=tmp_path)
    assert replay(tmp_path) == ({"skipped": 4, "passed": True}, [])


@pytest.mark.parametrize("taskset", ["tasks", "tasks/refunds.jsonl"])
def test_a_relative_taskset_replays_from_another_folder(tmp_path, monkeypatch, taskset):
    (tmp_path / "tasks").mkdir()
    shutil.copy(REFUNDS, tmp_path / "tasks")
    monkeypatch.chdir(tmp_path)
    og.evaluate(Refunds, "oracle", taskset=taskset, out="run")
    monkeypatch.chdir("run")
    assert replay(tmp_path / "run") == ({"same": 3, "passed": True}, [])


def test_an_env_made_from_an_object_cannot_be_replayed(tmp_path):
    og.evaluate(Counter, "noop", taskset=counter_tasks(), out=tmp_path)
    with pytest.raises(og.InputError, match="made with an object or a key"):
        replay(tmp_path)


made = []


def no_env(*arguments):
    made.append(arguments)


@pytest.mark.parametrize(
    "change",
    [
        {"id": f"{__name__}:no_env", "kwargs": {}},
        {"wrappers": [{"entry_point": f"{__name__}:no_env", "kwargs": {}}]},
        {"id": 7},
    ],
)
def test_a_trace_can_name_only_envs_and_wrappers(tmp_path, change):
    og.evaluate(Counter, "noop", limit=1, out=tmp_path)
    [trace] = read_rows(tmp_path / "episodes.jsonl")
    trace["env"] |= change
    with pytest.raises(og.InputError):
        replay(write_rows(tmp_path / "changed.jsonl", [trace]))
    assert made == []
