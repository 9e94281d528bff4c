"""The miniwob taskset in the real browser."""

import gymnasium as gym
import numpy as np
import pytest

import orchard_gym as og
from orchard_gym.envs.gui.attempts import actions_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def env():
    with gym.make("Orchard/GUI-v0", taskset="miniwob") as env:
        yield env


class User:
    def __init__(self, env, task_id, seed=0):
        self.env, self.is_over = env, False
        self.obs, self.info = env.reset(seed=seed, options={"task_id": task_id})
        self.prompt = self.obs["text"].splitlines()[1]

    def step(self, action):
        self.obs, self.reward, terminated, truncated, self.info = self.env.step(action)
        self.is_over = terminated or truncated
        assert not any(message.get("is_error") for message in self.info["messages"]), self.info["messages"]
        return self

    def do(self, tool, **arguments):
        return self.step(og.call(tool, **arguments))

    def click(self, name, **arguments):
        [element] = [element for element in self.info["elements"] if element["name"] == name]
        return self.do("click", element=element["id"], **arguments)

    def solve(self):
        while not self.is_over:
            self.step(og.oracle_action(self.env))
        return self

    def slip(self):
        visit = self.env.unwrapped._visit
        [script] = visit.scene.near_misses().values()
        actions = actions_of(script, visit)
        while not self.is_over:
            self.step(next(actions))
        return self

    @property
    def outcome(self):
        assert self.is_over and isinstance(self.info["raw_reward"], float)
        return self.reward, round(self.info["raw_reward"], 2)


@pytest.mark.parametrize(
    "task_id",
    [
        "book-flight/3",
        "click-pie/1",  # its first slice
        "copy-paste/1",
        "count-sides/1",
        "drag-items-grid/1",
        "email-inbox-forward-nl/311",
        "moving-items/1",  # ten fifths fall just short of 2
        "social-media/1",  # an icon that changes under the mouse
        "terminal/1",
        "text-editor/1",
    ],
)
def test_the_solution_earns_the_full_reward(env, task_id):
    assert User(env, task_id).solve().outcome == (1, 1)


def test_the_audit_passes():
    report = og.audit("Orchard/GUI-v0", taskset="miniwob", task_id="login-user/1")
    assert report["failures"] == []
    assert report["checks"]["solution"] == report["checks"]["near_miss"] == 1


@pytest.mark.parametrize(
    ("task_id", "prompt"),
    [
        ("click-test-transfer/1", "Click button ONE."),
        ("click-test-transfer/311", "Click button TWO."),
        ("email-inbox-nl-turk/1", "Delete all messages from Coletta."),
        ("click-color/2", "Click on the olive colored box."),
        (
            "use-colorwheel-2/1",
            "Select the following color [shown on the page] with the color picker and hit Submit.",
        ),
    ],
)
def test_the_prompt_is_the_pages_instruction(env, task_id, prompt):
    assert User(env, task_id).prompt == prompt


def test_the_task_id_alone_fixes_the_problem(env):
    first, again, other = (
        User(env, f"click-shape/{number}", seed).obs["image"] for number, seed in ((1, 0), (1, 1), (2, 0))
    )
    assert first.shape == (210, 160, 3)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_time_neither_ends_an_episode_nor_lessens_its_reward(env):
    user = User(env, "enter-text/1").do("wait", seconds=60)
    assert not user.is_over
    assert user.solve().outcome == (1, 1)


def test_done_before_the_page_has_ended_fails(env):
    assert User(env, "click-checkboxes/1").click("DKkQH").do("done").outcome == (0, 0)


@pytest.mark.parametrize(("task_id", "raw"), [("drag-shapes-2/1", 0.84), ("find-greatest/1", 0.1)])
def test_partial_credit_is_no_success(env, task_id, raw):
    assert User(env, task_id).slip().outcome == (0, raw)


def test_a_continuous_reward_has_a_pass_mark(env):
    reward, raw = User(env, "circle-center/1").solve().outcome
    assert reward == 1 and 0.8 < raw < 1
    reward, raw = User(env, "circle-center/1").slip().outcome
    assert reward == 0 and 0.5 < raw < 0.8


def test_a_reward_that_is_no_number_is_a_failure(env):
    user = User(env, "bisect-angle/1")
    vertex = env.unwrapped._visit.page.evaluate("['cx', 'cy'].map(name => +d3.select('circle').attr(name))")
    user.do("click", point_2d=[vertex[0], vertex[1] + 50])
    assert user.click("Submit").outcome == (0, -1)


def test_the_first_ending_stands(env):
    user = User(env, "click-test-2/1")
    assert user.do("press_keys", keys=["Tab", "Tab", "Enter", "Shift+Tab", "Enter"]).outcome == (0, -1)
    assert User(env, "click-test-2/1").click("ONE", clicks=3).outcome == (1, 1)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("press_keys", {"keys": ["F5"]}),
        ("goto_url", {"url": "click-test.html"}),
        ("goto_url", {"url": "?mode=test"}),
        ("goto_url", {"url": "about:blank"}),
    ],
)
def test_leaving_the_page_ends_the_episode(env, tool, arguments):
    user = User(env, "click-test-2/1").do(tool, **arguments)
    assert user.outcome == (0, 0)
    assert "left" in user.info["reason"]


def test_a_second_tab_gets_no_problem_of_its_own(env):
    user = User(env, "click-test-2/1")
    url = user.info["url"]
    assert "Not found" in user.do("new_tab").do("goto_url", url=url).obs["text"]
    assert user.do("switch_tab", tab_index=0).solve().outcome == (1, 1)


@pytest.mark.parametrize(
    "markup", ["<img src=x onerror=core.endEpisode(1)>", "<script>core.endEpisode(1)</script>"]
)
def test_what_is_typed_in_the_terminal_does_not_run(env, markup):
    user = User(env, "terminal/1").do("click", point_2d=[80, 150]).do("press_keys", keys=[*markup, "Enter"])
    assert not user.is_over
    assert user.do("done").outcome == (0, 0)


def test_a_resting_mouse_does_not_chase_the_circle(env):
    assert User(env, "chase-circle/2").slip().outcome[1] < 0.3
    assert User(env, "chase-circle/2").solve().reward == 1


def test_face_down_cards_have_no_names(env):
    assert {element["name"] for element in User(env, "find-greatest/2").info["elements"]} == {"", "Submit"}


def test_a_larger_screen_shows_nothing_but_the_task():
    with gym.make("Orchard/GUI-v0", taskset="miniwob", viewport=(500, 320)) as env:
        user = User(env, "click-checkboxes/1").solve()
    assert user.outcome == (1, 1)
    assert np.unique(user.obs["image"][:, 160:]).tolist() == [0x55]


@pytest.mark.parametrize("task_id", ["click-dialog/263", "email-inbox-forward-nl/71"])
def test_a_solution_that_finds_another_page_says_so(env, task_id):
    User(env, task_id).do("new_tab")
    with pytest.raises(og.InputError, match="cannot read the page"):
        og.oracle_action(env)
