# ruff: noqa: F811
import collections
import random

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.wrappers import EventNoise, ScreenNoise, ToolNoise
from tests.envs.gui.driver import Driver
from tests.wrappers.pages import page, task_file, warm_browser  # noqa: F401
from tests.wrappers.plays import play

# A click on the box shows, and one on the button does not.
FORM = """<style>* { position: absolute; margin: 0; outline: 0 }
button { all: unset; margin-left: 15px }</style>
<input type=checkbox onclick='clicks++'><button onclick='clicks++'>Quiet</button>
<script>clicks = 0</script>"""
TICK, QUIET = og.call("click", point_2d=[6, 6]), og.call("click", point_2d=[20, 8])
LOOK = og.call("wait", seconds=0)


def troubled(page, kind, solution=TICK):
    row = {"solution": [solution, og.call("done")], "check": "clicks === 1"}
    return page(
        FORM, lambda env: ToolNoise(env, rate=1, kinds=[kind], level=3), row=row, viewport=(200, 100)
    ).env


def first_steps(env, action, seeds):
    """For each seed: the driver after the action, its result, and whether the screenshot changed."""
    for seed in range(seeds):
        driver = Driver(env, seed)
        before = driver.obs["image"]
        assert og.oracle_action(env) == action
        result = driver.step(action)
        yield driver, result, bool((driver.obs["image"] != before).any())


def finish_carefully(driver):
    while "reason" not in driver.info:
        driver.step(og.oracle_action(driver.env))
    return driver.reward


def test_the_screenshot_tells_whether_a_failed_input_ran(page):
    details = collections.Counter()
    for driver, result, has_changed in first_steps(troubled(page, "failure"), TICK, 12):
        assert result.startswith("Error: ")
        assert driver.js("clicks") == has_changed
        assert driver.env.unwrapped.elapsed_time() == 0.5
        details[driver.info["noise"][0]["detail"]] += 1
        assert finish_carefully(driver) == 1
    assert len(details) == 3


def test_an_input_that_does_not_show_is_never_left_in_doubt(page):
    for kind in ("failure", "misleading"):
        outcomes = set()
        for driver, result, has_changed in first_steps(troubled(page, kind, QUIET), QUIET, 6):
            assert not has_changed
            assert driver.js("clicks") == (result == "Clicked.")
            outcomes.add(result == "Clicked.")
            assert finish_carefully(driver) == 1
        assert outcomes == ({True, False} if kind == "failure" else {True})


def test_a_second_look_tells_a_stale_screenshot_from_a_dropped_input(page):
    ran = set()
    for driver, result, has_changed in first_steps(troubled(page, "misleading"), TICK, 8):
        assert (result, has_changed, og.oracle_action(driver.env)) == ("Clicked.", False, LOOK)
        before = driver.obs["image"]
        driver.step(LOOK)
        assert driver.js("clicks") == (driver.obs["image"] != before).any()
        ran.add(driver.js("clicks"))
        assert finish_carefully(driver) == 1
    assert ran == {0, 1}


def test_a_screenshot_that_breaks_off_is_whole_at_the_next_look(page):
    for driver, result, _ in first_steps(troubled(page, "incomplete"), TICK, 3):
        assert result == "Clicked."
        assert driver.obs["image"][50:].max() <= 128
        assert og.oracle_action(driver.env) == LOOK
        driver.do("screenshot")  # no such tool here, but any step brings one
        assert driver.obs["image"][50:].min() == 255
        assert finish_carefully(driver) == 1


def test_chatter_follows_the_result_and_done_is_spared(page):
    for driver, result, _ in first_steps(troubled(page, "redundant"), TICK, 2):
        first, *more = result.splitlines()
        assert first == "Clicked."
        assert len(more) >= 3
        assert (driver.do("done"), driver.reward) == ("Sent.", 1)


def test_which_calls_only_read():
    with gym.make("Orchard/GUI-v0") as env:
        calls = Call("screenshot"), Call("wait", {"seconds": 0}), Call("wait"), Call("click"), Call("done")
        assert [env.unwrapped._only_reads(call) for call in calls] == [True, True, False, False, False]


def stacked(env, rate=1):
    return ToolNoise(ScreenNoise(env, rate=rate, level=3), rate=rate, level=3)


@pytest.mark.parametrize(
    ("taskset", "always", "more"),
    [
        ("starter", ["hover-menu/1", "rename-in-prompt/1", "copy-from-tab/311"], 2),
        ("miniwob", ["chase-circle/1", "simon-says/1", "number-checkboxes/1", "drag-cube/1"], 6),
        ("django-admin", ["edit-book/1"], 0),
        ("office", ["maybe-sold-out/315"], 0),
    ],
)
def test_the_reference_wins_under_all_of_it(taskset, always, more):
    with gym.make("Orchard/GUI-v0", taskset=taskset, split="test") as env:
        drawn = random.Random(0).sample(range(len(tasks := og.get_tasks(env))), more)
        ids = [*always, *(tasks[at].id for at in drawn if "no-solution" not in tasks[at].tags)]
        sources = set()
        for seed, task_id in enumerate(ids):
            done = play(stacked(env, 0.3 if seed % 3 == 2 else 1), task_id, seed)
            assert done.reward == 1, (task_id, done.reason)
            sources |= {entry["source"] for entry in done.noise}
    assert sources == {"tool", "screen"}


def test_the_clean_actions_fail_when_replayed_blindly():
    with gym.make("Orchard/GUI-v0") as env:
        clean = play(env, "fill-form/1")
        assert (clean.reward, play(stacked(env), "fill-form/1", actions=clean.actions).reward) == (1, 0)


def test_a_tight_step_limit_leaves_less_noise():
    with gym.make("Orchard/GUI-v0", taskset="miniwob", max_steps=22) as env:
        assert play(stacked(env), "book-flight/1").reward == 1


def test_the_audit_passes_under_obstacles():
    with ScreenNoise(
        gym.make("Orchard/GUI-v0", taskset="miniwob", task_id="click-option/1"), rate=1, level=3
    ) as env:
        assert og.audit(env, limit=1)["failures"] == []


def test_a_fork_goes_on_alike_from_a_false_screenshot():
    with stacked(gym.make("Orchard/GUI-v0")) as env:
        _, info = env.reset(seed=0, options={"task_id": "fill-form/1"})
        for kind in ("misleading", "incomplete"):
            while kind not in [entry["kind"] for entry in info["noise"]]:
                info = env.step(og.oracle_action(env))[4]
            with og.fork(env) as branch:
                assert og.oracle_action(branch) == og.oracle_action(env) == LOOK
                theirs, ours = branch.step(LOOK), env.step(LOOK)
            assert (theirs[0]["image"] == ours[0]["image"]).all()
            assert theirs[1:] == ours[1:]


def test_only_office_has_an_inbox_and_real_questions():
    with gym.make("Orchard/GUI-v0") as starter, gym.make("Orchard/GUI-v0", taskset="office") as office:
        with pytest.raises(InputError, match="it has no mail"):
            EventNoise(starter)
        assert [env.unwrapped._talk.real_questions for env in (starter, office)] == ["", "in `done`"]


def test_mail_arrives_untold_and_shows_at_the_next_load():
    with EventNoise(
        gym.make("Orchard/GUI-v0", taskset="office", task_id="corrected-quote/315"), rate=0.5, kinds=["mail"]
    ) as env:
        driver = Driver(env)
        driver.do("goto_url", url="/mail")
        driver.do("wait", seconds=10)
        subject = driver.info["noise"][-1]["detail"].partition(" wrote: ")[2]
        assert subject not in driver.obs["text"] + driver.js("document.body.innerText")
        driver.press("F5")
        assert subject in driver.js("document.body.innerText")
        with og.fork(env) as branch:
            assert subject in branch.unwrapped._visit.page.evaluate("document.body.innerText")
        assert finish_carefully(driver) == 1
