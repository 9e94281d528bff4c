# ruff: noqa: F811
import threading
import time

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.calls import Result
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import ToolWrapper
from orchard_gym.envs.gui.browser import chromium
from orchard_gym.wrappers import SimulatedTimeLimit, ThinkingTime, WallClockLimit
from tests.envs.gui.driver import Driver
from tests.wrappers.pages import page, serve, task_file, warm_browser  # noqa: F401
from tests.wrappers.plays import play

pytestmark = pytest.mark.slow

TICKING = "<p id=n>0</p><script>ticks = 0; setInterval(() => n.textContent = ++ticks, 490)</script>"


class Refusing(ToolWrapper):
    def _on_call(self, call, proceed):
        return Result.error("No.") if call.name == "hover" else proceed(call)


def test_calls_waits_and_advances_add_up(page):
    driver = page(TICKING)
    base = driver.env.unwrapped
    assert base.elapsed_time() == 0
    driver.do("hover", point_2d=[5, 5])
    driver.do("wait", seconds=2)
    ticks = driver.js("ticks")
    driver.do("hover", point_2d="there")
    driver.step('<tool_call>{"name": </tool_call>')
    assert (base.elapsed_time(), driver.js("ticks")) == (3.5, ticks)
    before = driver.js("Date.now()")
    base.advance_time(600)
    assert base.elapsed_time() == 603.5
    assert driver.js("Date.now()") - before == pytest.approx(600_000, abs=60)
    assert driver.js("ticks") - ticks in (1224, 1225)
    driver.env.reset(seed=0)
    assert base.elapsed_time() == 0


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf"), "3"])
def test_time_only_goes_forward(page, seconds):
    with pytest.raises(InputError, match="seconds must be"):
        page().env.unwrapped.advance_time(seconds)


def test_a_call_that_a_wrapper_answers_takes_page_time_and_forks(page):
    driver = page(TICKING, lambda env: ThinkingTime(Refusing(env), 3))
    before = driver.js("Date.now()")
    assert driver.do("hover", point_2d=[5, 5]) == "Error: No."
    assert driver.js("Date.now()") - before == 3500
    with og.fork(driver.env) as branch:
        assert branch.unwrapped.elapsed_time() == 3.5
        action = og.call("wait", seconds=1)
        assert (branch.step(action)[0]["image"] == driver.env.step(action)[0]["image"]).all()


def test_time_passes_around_a_dialog(page):
    driver = page("<script>setTimeout(() => solved = confirm('Sure?'), 5000)</script>")
    for _ in range(2):
        driver.env.unwrapped.advance_time(30)
    driver.do("wait", seconds=0)
    driver.click("OK")
    assert driver.env.unwrapped.elapsed_time() == 60.5
    assert og.finish(driver.env)[1] == 1


def test_a_slow_thinker_finds_that_the_page_has_ended():
    with gym.make("Orchard/GUI-v0", taskset="miniwob") as env:
        assert play(env, "moving-items/1").reward == 1
        slow = play(ThinkingTime(env, 60), "moving-items/1")
    assert (slow.reward, len(slow.actions)) == (0, 1)
    assert slow.reason.startswith("The page gave")


def test_a_limit_on_simulated_time(page):
    driver = page("", lambda env: SimulatedTimeLimit(env, 1))
    driver.do("hover", point_2d=[5, 5])
    assert not driver.truncated
    driver.do("hover", point_2d=[5, 5])
    assert driver.info["limit"] == "simulated_time"


def test_thinking_stops_at_that_limit(page):
    html = "<script>solved = true; setTimeout(() => solved = false, 20000)</script>"
    driver = page(html, lambda env: ThinkingTime(SimulatedTimeLimit(env, 10, score_at_limit=True), 60))
    driver.do("hover", point_2d=[5, 5])
    assert (driver.reward, driver.info["limit"], driver.env.unwrapped.elapsed_time()) == (
        1,
        "simulated_time",
        10,
    )


def test_a_live_site_is_not_made_to_wait_twice(page, serve, monkeypatch):
    driver = page(row={"url": serve({"/": "<p>Hello"}).url + "/", "live": True})
    window, waits = driver.env.unwrapped._visit.browser.window, []
    monkeypatch.setattr(window, "wait", waits.append)
    time.sleep(0.3)
    driver.env.unwrapped.advance_time(0.3)
    driver.env.unwrapped.advance_time(100)
    assert waits[0] == 0
    assert 50 < waits[1] <= 100


# Each would take far longer than the limit, or fail the episode, if it were not interrupted.
STUCK = {
    "click": "<button onclick='solved = true; while (true);'>Go</button>",
    "timers": "<button onclick='solved = true; setInterval(() => { while (true); }, 10)'>Go</button>",
    "frame": """<button onclick='solved = true; setTimeout(() => new ResizeObserver(() => { while (true); })
        .observe(this), 100)'>Go</button>""",
    "load": "<a href='/slow' onclick='solved = true'>Go</a>",
    "request": "<button onclick='solved = true; fetch(\"/slow\")'>Go</button>",
}


def limited(env):
    return WallClockLimit(env, 1.5, score_at_limit=True)


def assert_interrupted_and_scored(driver, result):
    assert result == "Error: Interrupted: the time ran out."
    assert (driver.reward, driver.info["limit"], driver.info.get("fault")) == (1, "wall_clock", None)
    assert driver.obs in driver.env.observation_space
    assert driver.obs["image"].any()
    assert Driver(driver.env).names == ["Go"]


@pytest.mark.parametrize(
    ("trouble", "is_live"), [*((name, False) for name in STUCK), ("timers", True), ("load", True)]
)
def test_the_wall_clock_interrupts_a_call(page, serve, trouble, is_live):
    server = serve({"/": STUCK[trouble], "/slow": lambda handler: handler.server.stopping.wait(60) and None})
    other = page("<button>Other</button>")
    driver = page("", limited, row={"url": server.url + "/", "live": is_live})
    result = driver.click("Go")
    assert not chromium._running.frames._starts
    assert other.click("Other") == "Clicked."
    assert_interrupted_and_scored(driver, result)


def test_the_wall_clock_interrupts_a_real_wait(page, serve):
    server = serve({"/": "<button>Go</button><script>solved = true</script>"})
    driver = page("", limited, row={"url": server.url + "/", "live": True})
    assert_interrupted_and_scored(driver, driver.do("wait", seconds=60))


def test_the_wall_clock_interrupts_thinking_time(page):
    driver = page(f"{TICKING}<script>solved = true</script>", lambda env: ThinkingTime(limited(env), 1e6))
    assert driver.do("hover", point_2d=[5, 5]) == "Error: Skipped: the episode had ended."
    assert (driver.reward, driver.info["limit"]) == (1, "wall_clock")


def test_a_call_that_waits_for_another_envs_frame_is_interrupted(page):
    hung = page(STUCK["frame"], lambda env: WallClockLimit(env, 5))
    driver = page("<button>Go</button><script>solved = true</script>", limited)
    thread = threading.Thread(target=hung.click, args=["Go"])
    thread.start()
    while not driver.info.get("limit"):
        result = driver.do("wait", seconds=60)
    assert thread.is_alive()
    thread.join()
    assert_interrupted_and_scored(driver, result)
