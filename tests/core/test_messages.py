import base64
import io
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import orchard_gym as og
from orchard_gym.core.messages import clip
from tests.helpers import Counter, Screen, add


def step(action, kind=Counter):
    env = kind()
    env.reset()
    obs, _, _, _, info = env.step(action)
    assert obs in env.observation_space
    return obs, info


def native(*amounts):
    calls = [{"id": f"c{n}", "function": {"name": "add", "arguments": f'{{"amount": {n}}}'}} for n in amounts]
    return json.dumps({"role": "assistant", "tool_calls": calls})


def test_native_calls_get_tool_messages():
    assert og.to_messages(*step(native(1, 2))) == [
        {"role": "tool", "tool_call_id": "c1", "content": "1"},
        {"role": "tool", "tool_call_id": "c2", "content": "3"},
    ]


def test_the_task_and_calls_written_as_text_get_one_user_message():
    assert og.to_messages(*Counter(tasks=1).reset()) == [{"role": "user", "content": "Count to 1."}]
    assert og.to_messages(*step(f"[{add(1)}, {add(2)}]")) == [
        {"role": "user", "content": "[add]\n1\n\n[add]\n3"}
    ]


@pytest.mark.parametrize(("action", "texts"), [(native(7), []), (add(7), [{"type": "text", "text": "7"}])])
def test_the_image_comes_last_in_a_user_message(action, texts):
    obs, info = step(action, Screen)
    last = og.to_messages(obs, info)[-1]
    assert (last["role"], last["content"][:-1]) == ("user", texts)
    png = base64.b64decode(last["content"][-1]["image_url"]["url"].removeprefix("data:image/png;base64,"))
    assert np.array_equal(Image.open(io.BytesIO(png)), obs["image"])


def test_an_image_is_sent_as_it_is_now():
    obs, info = step(add(7), Screen)
    pixels = obs["image"]
    for image in (pixels, pixels, pixels.reshape(4, 16, 3), pixels[:, ::2]):
        pixels[0, 0] += 1
        for shown in (pixels, image):
            url = og.to_messages({"image": shown}, info)[-1]["content"][-1]["image_url"]["url"]
            assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), shown)


@given(st.integers(0, 3000), st.integers(40, 1100))
def test_clip_keeps_head_and_tail_and_counts_the_rest(length, limit):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + length)))
    clipped = clip(text, limit)
    if length <= limit:
        assert clipped == text
    else:
        head, count, tail = re.split(r"\n\[\.\.\. (\d+) characters cut \.\.\.\]\n", clipped)
        assert len(clipped) <= limit and head and tail
        assert head + text[len(head) : len(head) + int(count)] + tail == text


@pytest.mark.parametrize("count", [1, 10, 511])
def test_long_results_fit_the_space_and_short_ones_stay_whole(count):
    calls = [og.call("echo", text="short"), *[og.call("echo", text="x", times=10**5)] * count]
    obs, info = step(f"[{', '.join(calls)}]")
    contents = [message["content"] for message in info["messages"]]
    assert (len(contents), contents[0]) == (count + 1, "short")
    assert "characters cut" in contents[1] and len(contents[1]) <= 32_768
    assert all(content in obs["text"] for content in contents)


def test_messages_can_always_be_sent():
    _, info = step(og.call("a\ud800"))
    assert info["messages"][0]["name"] == "a?"
    task = og.Task.model_construct(id="a", prompt="b\udcff", data={"log": []})
    assert Counter(taskset=og.Taskset([task])).reset()[0]["text"] == "b?"
