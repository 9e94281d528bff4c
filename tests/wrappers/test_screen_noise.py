# ruff: noqa: F811
import json
import random

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageDraw

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.envs.gui.formats import FORMATS
from orchard_gym.envs.gui.noise import wording
from orchard_gym.envs.gui.row_scenes import CheckedScene
from orchard_gym.wrappers import ScreenNoise
from orchard_gym.wrappers.degrading import degraded
from tests.envs.gui.driver import Driver
from tests.wrappers.pages import page, serve, task_file, warm_browser  # noqa: F401
from tests.wrappers.plays import play

BUTTON = "<button onclick='solved = true'>Go</button>"
SOLVED = {"solution": [og.call("click", point_2d=[15, 15]), og.call("done")]}
# It notes all that a page can notice.
WATCHFUL = """
<style>#menu { display: none } #opener:hover + #menu { display: block }</style>
<input aria-label=Name value=Ada><button id=opener>Open</button><a id=menu href=#>Item</a>
<div id=tip popover>Tip</div><select aria-label=Size><option>S<option>M</select>
<div style="height: 900px"></div>
<script>
  noticed = [];
  for (const name in window) {
    if (/^on(?!device)/.test(name)) addEventListener(name.slice(2), ({ type }) => noticed.push(type), true);
  }
  new MutationObserver(() => noticed.push("mutation")).observe(document, { subtree: true, childList: true });
  opener = document.querySelector("#opener");
  opener.onclick = () => (tip.showPopover(), document.querySelector("input").select());
  state = () => [document.activeElement.value, String(getSelection()), opener.matches(":hover"),
    tip.matches(":popover-open"), scrollY, Date.now(), noticed.join()];
</script>"""


def noisy(*kinds, level=1):
    return lambda env: ScreenNoise(env, rate=1, kinds=kinds, level=level)


def dismiss(driver):
    """As the reference does. Returns the steps that it took."""
    for steps in range(4):
        if not driver.env.unwrapped._visit.browser.cover:
            return steps
        driver.step(og.oracle_action(driver.env))
    raise AssertionError("it does not go")


@pytest.mark.parametrize("kind", ["popup", "banner", "slow"])
def test_the_page_is_blocked_until_the_obstacle_is_gone(page, kind):
    clean = page(BUTTON)
    driver = page(BUTTON, noisy(kind, level=3), row=SOLVED)
    assert [entry["kind"] for entry in driver.info["noise"]] == [kind]
    assert "Go" not in driver.names
    driver.do("click", point_2d=clean.point("Go"))
    driver.press("Tab", "Enter")
    assert driver.js("window.solved") is None
    assert dismiss(driver) >= 1
    assert (driver.obs["image"] == clean.obs["image"]).all()
    driver.click("Go")
    assert og.finish(driver.env)[1] == 1


@pytest.mark.parametrize("kind", ["popup", "banner", "slow"])
def test_the_page_notices_nothing(page, kind):
    options = {"row": SOLVED, "action_format": "openai", "seed": 4}
    clean, driver = page(WATCHFUL, **options), page(WATCHFUL, noisy(kind, level=3), **options)
    dismiss(driver)
    for each in (clean, driver):
        each.do("click", point_2d=clean.point("Open"))
    assert driver.info["noise"]
    assert "Item" in clean.names
    assert clean.js("state()")[:4] == ["Ada", "Ada", True, True]
    blocked = [
        og.call("click", point_2d=[20, 18], clicks=2),
        og.call("write", message="Bo"),
        og.call("type_text", text="é" * 400),
        og.call("press_keys", keys=["ctrl+a", "Delete", "Escape"]),
        og.call("scroll"),
        og.call("drag", start_point_2d=[20, 18], end_point_2d=[3, 200]),
        og.call("select_option", option="M", point_2d=clean.point("Size")),
    ]
    for action in blocked:
        if driver.env.unwrapped._visit.browser.cover:
            driver.step(action)
    if kind == "slow":  # what a wait lasts beyond the load is the page's
        while driver.env.unwrapped._visit.browser.cover:
            driver.do("wait", seconds=0.5)
    dismiss(driver)
    assert driver.js("state()") == clean.js("state()")
    assert (driver.obs["image"] == clean.obs["image"]).all()


def test_neither_a_check_nor_a_judge_sees_one(page, monkeypatch):
    watched = []
    monkeypatch.setattr(CheckedScene, "watch", lambda self, png: watched.append(png))
    check = "document.documentElement.children.length === 2"
    driver = page(BUTTON, noisy("popup"), row={"check": check})
    assert driver.js(check) is False
    driver.do("done")
    assert driver.reward == 1
    assert len(watched) == 2
    assert watched[0] == watched[1]


def test_it_lies_over_a_modal_dialog_under_a_strict_policy(page):
    html = f"""<dialog>{BUTTON}</dialog><script>document.querySelector("dialog").showModal()</script>
        <meta http-equiv=Content-Security-Policy
            content="style-src 'none'; require-trusted-types-for 'script'">"""
    driver = page(html, noisy("popup"), page_text="tree")
    assert '\ndialog "' in driver.obs["text"]
    assert "Go" not in driver.names
    driver.do("click", element=driver.element("Close")["id"])
    assert driver.names == ["Go"]


def test_escape_closes_only_an_easy_popup(page):
    for level, closes in ((1, True), (2, False)):
        driver = page(BUTTON, noisy("popup", level=level))
        driver.press("Escape")
        assert ("Go" in driver.names) == closes


def test_a_decoy_leads_to_a_second_pane(page):
    driver = page(BUTTON, noisy("popup", level=3), row=SOLVED)
    seeds = (Driver(driver.env, seed) for seed in range(20))
    driver = next(each for each in seeds if {*wording.DECOYS} & {*each.names})
    driver.click(*{*wording.DECOYS} & {*driver.names})
    assert driver.names == ["Back", "Close"]
    assert dismiss(driver) == 1


def test_it_outlasts_a_reload_and_stays_in_its_tab(page):
    driver = page(BUTTON, noisy("banner"))
    names = driver.names
    driver.press("F5")
    assert driver.names == names
    driver.do("new_tab")
    assert (driver.names, driver.info["noise"]) == ([], [])
    driver.do("close_tab")
    assert driver.names == names


def test_none_comes_in_the_middle_of_a_gesture_or_over_a_dialog(page):
    html = "<button onclick='alert(1)'>Go</button>"
    driver = page(html, noisy("popup"), row=SOLVED, action_format="anthropic")
    dismiss(driver)
    driver.step(og.call("hover", point_2d=driver.point("Go")), og.call("mouse_button", is_down=True))
    assert driver.names == ["Go"]
    driver.do("mouse_button", is_down=False)
    assert (driver.names, driver.info["noise"]) == (["OK"], [])


@pytest.mark.parametrize("viewport", [(100, 100), (160, 210)])
def test_they_vary_and_fit_small_screens(page, viewport):
    env, shown = page(BUTTON, noisy("popup", "banner", level=3), row=SOLVED, viewport=viewport).env, set()
    for seed in range(10):
        driver = Driver(env, seed)
        if driver.info["noise"]:
            shown.add(driver.obs["image"].tobytes())
            assert all(min(element["box"][2:]) >= 12 for element in driver.info["elements"])
            assert 1 <= dismiss(driver) <= 2
    assert len(shown) >= 8


@pytest.mark.parametrize(
    "options",
    [
        {"coordinates": "normalized"},
        {"coordinates": "resized"},
        *({"action_format": name} for name in FORMATS),
    ],
    ids=lambda options: next(iter(options.values())),
)
def test_the_reference_gets_over_them_in_any_units(options):
    with gym.make("Orchard/GUI-v0", **options) as env:
        done = play(noisy("popup", "banner", "slow", level=3)(env), "fill-form/1")
    assert done.reward == 1
    assert len(done.noise) >= 5


def test_a_fork_goes_on_alike_from_under_an_obstacle():
    with ScreenNoise(gym.make("Orchard/GUI-v0", taskset="miniwob"), rate=1, level=3) as env:
        _, info = env.reset(seed=1, options={"task_id": "login-user/1"})
        kinds = set()
        while "reason" not in info:
            kinds |= {entry["kind"] for entry in info["noise"]}
            with og.fork(env) as branch:
                action = og.oracle_action(env)
                assert og.oracle_action(branch) == action
                theirs, ours = branch.step(action), env.step(action)
            assert (theirs[0]["image"] == ours[0]["image"]).all()
            assert theirs[1:] == ours[1:]
            info = ours[4]
    assert info["is_success"]
    assert len(kinds) >= 3


def test_a_page_that_runs_against_the_clock_gets_only_poor_images():
    with ScreenNoise(gym.make("Orchard/GUI-v0", taskset="miniwob"), rate=1, level=3) as env:
        done = play(env, "button-delay/1")
    assert done.reward == 1
    assert [entry["kind"] for entry in done.noise] == ["image"] * len(done.infos)


def test_a_live_site_is_covered_too(page, serve):
    row = SOLVED | {"url": serve({"/": BUTTON}).url + "/", "live": True}
    env = page("", noisy("popup", "banner", "slow", level=2), row=row).env
    plays = [play(env, seed=seed) for seed in range(3)]
    assert [(done.reward, len(done.noise)) for done in plays] == [(1, 2)] * 3


def test_a_rate_of_zero_changes_nothing():
    with gym.make("Orchard/GUI-v0") as env:
        clean, wrapped = play(env, "fill-form/1"), play(ScreenNoise(env, rate=0), "fill-form/1")
    assert (wrapped.actions, wrapped.texts, wrapped.noise) == (clean.actions, clean.texts, [])


class Plain(og.ToolEnv):
    def __init__(self):
        super().__init__(taskset=og.Taskset([og.Task(id="look/1", prompt="Look.")]))

    def verify(self, task):
        return og.Verdict(True)


class Camera(Plain):
    def __init__(self):
        super().__init__()
        self.photo = text_image()
        self.observation_space["photo"] = gym.spaces.Box(0, 255, self.photo.shape, np.uint8)

    def _observe(self, obs, info):
        obs["photo"] = self.photo


def text_image():
    image = Image.new("RGB", (160, 40), "white")
    ImageDraw.Draw(image).text((5, 12), "Total due: 1,384.06", fill="black")
    return np.array(image)


def test_an_env_with_no_screen_is_refused():
    with pytest.raises(InputError, match="makes no sense for Plain: it has no screen"):
        ScreenNoise(Plain())
    with pytest.raises(InputError, match=r"popup noise needs a browser's page\. It can do: image"):
        ScreenNoise(Camera(), kinds=["popup"])


def test_any_image_is_degraded_at_the_rate():
    env = ScreenNoise(Camera(), rate=0.3)
    seen = [env.reset(seed=seed) for seed in range(200)]
    changed = [bool((obs["photo"] != text_image()).any()) for obs, _ in seen]
    assert changed == [bool(info["noise"]) for _, info in seen]
    assert 40 < sum(changed) < 80
    assert (env.unwrapped.photo == text_image()).all()
    assert json.dumps(seen[0][1]) == json.dumps(env.reset(seed=0)[1])


def test_degrading_grows_with_the_level_and_moves_nothing():
    image, losses = text_image(), []
    for level in (1, 2, 3):
        copies = [degraded(image, level, random.Random(seed))[0] for seed in range(40)]
        losses.append(np.mean([np.abs(copy - image.astype(int)).mean() for copy in copies]))
        for copy in copies:
            likeness = {
                shift: np.corrcoef(np.roll(copy, shift, (0, 1)).ravel(), image.ravel())[0, 1]
                for shift in [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
            }
            assert likeness[0, 0] == max(likeness.values()) > 0.7
    assert 0 < losses[0] < losses[1] < losses[2]


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 1), (1, 1, 3), (9, 7, 4)])
def test_degrading_keeps_any_shape(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for seed in range(30):
        copy, _ = degraded(image, 3, random.Random(seed))
        assert (copy.shape, copy.dtype) == (shape, np.uint8)
        assert (np.atleast_3d(copy)[..., 3:] == np.atleast_3d(image)[..., 3:]).all()
