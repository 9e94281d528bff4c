import re

import gymnasium as gym
import moviepy
import numpy as np

import orchard_gym as og
from tests.helpers import Counter, add


def test_nothing_is_rendered_without_a_mode():
    env = Counter()
    env.reset()
    assert env.render() is None


def test_ansi_shows_this_episode_with_control_characters_spelled_out():
    env = Counter(tasks=1, render_mode="ansi")
    for _ in range(2):
        env.reset()
        env.step(og.call("echo", text="\x1b[2J\a"))
    og.finish(env)
    assert re.sub(r"\x1b\[\d+m", "", env.render()).splitlines() == [
        "Count to 1.",
        r'> {"name": "echo", "arguments": {"text": "\u001b[2J\u0007"}}',
        r"\x1b[2J\x07",
        "= The total is 0.",
    ]


def test_a_frame_shows_the_end_of_long_output():
    def frame(first, last):
        env = Counter(tasks=1, render_mode="rgb_array")
        env.reset()
        env.step(og.call("echo", text=first + "\n🍎\0" * 50 + last))
        return env.render()

    assert np.array_equal(frame("a", "z"), frame("b", "z"))
    assert not np.array_equal(frame("a", "y"), frame("a", "z"))


def test_record_video_writes_the_parents_frames_and_not_a_branchs(tmp_path):
    with gym.wrappers.RecordVideo(Counter(render_mode="rgb_array"), str(tmp_path / "videos")) as env:
        env.reset(seed=0)
        env.step(add(1))
        with og.fork(env) as branch:
            branch.step(add(1))
        og.finish(env)
        last = env.render()
    (file,) = (tmp_path / "videos").iterdir()
    with moviepy.VideoFileClip(file) as video:
        frames = list(video.iter_frames())
    assert [frame.shape for frame in frames] == [(544, 960, 3)] * 3
    assert np.argmin([np.abs(frame.astype(int) - last).mean() for frame in frames]) == 2
