import asyncio
import concurrent.futures
import contextlib
import gc
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import orchard_gym as og
from orchard_gym.envs.gui.browser import chromium, locate, watchdog
from orchard_gym.envs.gui.browser.contexts import Contexts
from tests.envs.gui.driver import Driver
from tests.helpers import wait_until

BUTTON = '<button onclick="this.textContent = Math.random(); solved = true">Go</button>'
CLICK = og.call("click", point_2d=[15, 15])


@pytest.fixture
def no_spare(monkeypatch):
    """So that the one new process is the new page's."""
    monkeypatch.setattr(Contexts, "start_spare", lambda self: None)
    chromium._stop()


def processes(page, kind):
    listed = page.env.unwrapped._visit.browser.window.channel.call("SystemInfo.getProcessInfo")
    return {process["id"] for process in listed["processInfo"] if process["type"] == kind}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def play(tasks, seed=0):
    with gym.make("Orchard/GUI-v0", taskset=tasks, viewport=(200, 100)) as env:
        env.reset(seed=seed)
        return env.step(CLICK)[0]["image"].tobytes(), og.finish(env)[1]


def test_envs_share_one_browser_and_work_in_threads_and_in_a_running_loop(task_file, visit):
    assert processes(visit(), "browser") == processes(visit(), "browser")
    tasks = task_file(BUTTON)

    async def in_a_loop():
        return play(tasks)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        results = list(pool.map(play, [tasks] * 12))
    assert set(results) == {asyncio.run(in_a_loop())}
    assert results[0][1] == 1


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_vector_workers_after_the_parent_has_used_the_browser(task_file, visit, context):
    parent, tasks = visit(BUTTON), task_file(BUTTON)
    options = {"taskset": tasks, "viewport": (200, 100), "vector_kwargs": {"context": context}}
    envs = gym.make_vec("orchard_gym:Orchard/GUI-v0", 2, "async", **options)
    try:
        envs.reset(seed=0)
        images = envs.step((CLICK, CLICK))[0]["image"]
    finally:
        envs.close()
    assert [image.tobytes() for image in images] == [play(tasks, seed)[0] for seed in (0, 1)]
    assert parent.step(CLICK) == "Clicked."


def test_a_crash_is_a_fault_of_the_episodes_that_it_held_only(visit):
    first, second, third = visit(BUTTON), visit(BUTTON), visit(BUTTON)
    os.kill(*processes(first, "browser"), signal.SIGKILL)
    third = Driver(third.env)
    first.step(CLICK)
    second.do("done")
    for page in (first, second):
        assert (page.reward, page.truncated, page.info["fault"]) == (0, True, "browser_lost")
        assert "is_success" not in page.info
    for page in (third, Driver(first.env)):
        page.step(CLICK, og.call("done"))
        assert page.reward == 1


def test_a_page_whose_process_is_killed_is_a_fault(visit, no_spare):
    other = visit(BUTTON)
    before = processes(other, "renderer")
    page = visit(BUTTON)
    os.kill(*processes(page, "renderer") - before, signal.SIGKILL)
    page.step(CLICK)
    assert page.info["fault"] == "browser_lost"
    assert other.step(CLICK) == "Clicked."


def test_the_context_that_was_started_ahead_may_be_lost_too(visit):
    page = visit(BUTTON)
    wait_until(lambda: len(processes(page, "renderer")) > 1)
    for pid in processes(page, "renderer"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert Driver(page.env).step(CLICK) == "Clicked."


def test_a_fork_is_not_given_a_context_that_died_while_it_waited(visit, request):
    start_spare = Contexts.start_spare
    request.getfixturevalue("no_spare")
    page = visit(BUTTON)
    window, own = page.env.unwrapped._visit.browser.window, processes(page, "renderer")
    start_spare(window.contexts)
    wait_until(lambda: processes(page, "renderer") - own)
    os.kill(*processes(page, "renderer") - own, signal.SIGKILL)
    wait_until(lambda: not window.channel.chromium.spare, 20)
    with og.fork(page.env) as branch:
        branch.step(CLICK)
        assert og.finish(branch)[1] == 1


def test_a_browser_that_can_start_no_page_is_replaced(visit, no_spare):
    page = visit(BUTTON)
    zygote = psutil.Process(max(processes(page, "renderer"))).parent()
    assert "--type=zygote" in " ".join(zygote.cmdline())
    zygote.kill()
    wait_until(lambda: not is_running(zygote.pid))
    other = visit(BUTTON)
    other.step(CLICK, og.call("done"))
    assert other.reward == 1


def test_no_network_process_can_die_unnoticed(visit):
    """A page would then lack a script, and its episode be scored all the same."""
    listed = visit(BUTTON).env.unwrapped._visit.browser.window.channel.call("SystemInfo.getProcessInfo")
    assert {process["type"] for process in listed["processInfo"]} <= {"browser", "renderer", "GPU"}


@pytest.mark.slow
def test_a_busy_neighbour_fails_nobody(visit, serve, monkeypatch):
    monkeypatch.setattr(watchdog, "HANG_CPU_SECONDS", 0.5)
    busy = "<script>setInterval(() => { for (let n = 0; n < 3e7; n++); }, 1)</script>"
    slow = {"/": "<a href=/next>Next</a>", "/next": "<link rel=stylesheet href=/css><button>Here</button>"}
    server = serve(slow | {"/busy": busy, "/css": lambda reply: time.sleep(8) or (200, "")})
    visit(row={"url": f"{server.url}/busy", "live": True})
    for page in (visit(row={"url": server.url, "live": live}) for live in (True, False)):
        page.click("Next")
        assert (page.terminated, page.truncated) == (False, False)
        page.do("wait", seconds=1)
        assert page.names == ["Here"]


def test_a_frozen_browser_is_replaced(visit, monkeypatch):
    monkeypatch.setattr(watchdog, "_SILENT_SECONDS", 2)
    page = visit(BUTTON)
    os.kill(*processes(page, "browser"), signal.SIGSTOP)
    page.step(CLICK)
    assert page.info["fault"] == "browser_lost"
    assert Driver(page.env).step(CLICK) == "Clicked."


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "for (;;);",
        "setTimeout(() => { for (;;) console.log(1) }, 300)",
        "new ResizeObserver(() => { for (;;); }).observe(this)",  # inside a frame, which the others wait for
    ],
)
def test_a_page_that_hangs_fails_its_own_episode_only(visit, no_spare, monkeypatch, script):
    monkeypatch.setattr(watchdog, "HANG_CPU_SECONDS", 1)
    other = visit(BUTTON)
    before = processes(other, "renderer")
    page = visit(f'<button onclick="solved = true; {script}">Hang</button>')
    (hung,) = processes(page, "renderer") - before
    with concurrent.futures.ThreadPoolExecutor() as pool:
        hanging = pool.submit(page.step, CLICK)
        while not hanging.done():
            assert other.step(CLICK) == "Clicked."
        hanging.result()
    assert (page.reward, page.terminated, page.info["is_success"]) == (0, True, False)
    assert page.info["reason"] == "The page stopped responding."
    wait_until(lambda: not is_running(hung))
    assert other.step(CLICK) == Driver(page.env).do("click", point_2d=[300, 300]) == "Clicked."


def test_a_page_that_hangs_as_it_loads_is_a_fault(visit, monkeypatch):
    monkeypatch.setattr(watchdog, "HANG_CPU_SECONDS", 1)
    with pytest.raises(og.Fault, match="stopped responding"):
        visit("<script>for (;;);</script>")


def test_a_page_that_opens_tabs_without_end(visit):
    page = visit("<button onclick=\"for (let n = 0; n < 30; n++) window.open('about:blank')\">Go</button>")
    page.step(CLICK)
    assert "15 (active)" in page.obs["text"]
    assert "At most 16" in page.do("new_tab")


def test_contexts_are_given_back_also_by_an_env_that_is_dropped(visit, no_spare, task_file):
    page = visit()
    before = processes(page, "renderer")
    dropped = gym.make("Orchard/GUI-v0", taskset=task_file())
    for _ in range(3):
        dropped.reset()
    del dropped
    gc.collect()
    page = Driver(page.env)
    wait_until(lambda: len(processes(page, "renderer")) <= len(before))
    assert len(set(chromium._running.routes.values())) == 1


@pytest.mark.parametrize(
    "ending", ["env.close(); print(flush=True); input()", "pass", "os.kill(os.getpid(), 9)"]
)
def test_the_browser_ends_with_its_last_env_or_its_process(task_file, ending):
    code = f"""import os, gymnasium as gym, orchard_gym
env = gym.make("Orchard/GUI-v0", taskset={task_file()!r}); env.reset()
listed = env.unwrapped._visit.browser.window.channel.call("SystemInfo.getProcessInfo")["processInfo"]
print(*(process["id"] for process in listed), flush=True); {ending}"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=-1, stdout=-1, stderr=subprocess.DEVNULL
    ) as child:
        pids = child.stdout.readline().split()
        assert len(pids) > 1
        wait_until(lambda: not any(is_running(int(pid)) for pid in pids))


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho 'libnss3.so: cannot open shared object file' >&2\n")
    path.chmod(0o755)
    return str(path)


def test_where_the_browser_is_looked_for(tmp_path, monkeypatch):
    monkeypatch.delenv("ORCHARD_BROWSER", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(og.Fault, match="playwright install") as raised:
        locate.find_browser()
    assert raised.value.code == "browser_unavailable"
    for better in (
        "bin/google-chrome",
        "chromium-1260/chrome-linux64/chrome",
        "bin/chromium-headless-shell",
        "chromium_headless_shell-999/chrome-linux/headless_shell",
        "chromium_headless_shell-1260/chrome-headless-shell-linux64/chrome-headless-shell",
    ):
        assert program(tmp_path / better) == locate.find_browser()
    monkeypatch.setenv("ORCHARD_BROWSER", "google-chrome")
    assert locate.find_browser() == str(tmp_path / "bin/google-chrome")
    monkeypatch.setenv("ORCHARD_BROWSER", "/no/such/browser")
    with pytest.raises(og.Fault, match="ORCHARD_BROWSER is '/no/such/browser'"):
        locate.find_browser()


@pytest.fixture
def use_browser(monkeypatch):
    def use(path):
        chromium._stop()
        monkeypatch.setenv("ORCHARD_BROWSER", path)

    yield use
    chromium._stop()


def test_a_browser_that_does_not_start_is_quoted(visit, use_browser, tmp_path):
    use_browser(program(tmp_path / "broken"))
    with pytest.raises(og.Fault, match=r"libnss3\.so") as raised:
        visit()
    assert raised.value.code == "browser_unavailable"


@pytest.mark.slow
def test_a_full_chromium_runs_in_real_time(visit, use_browser):
    use_browser(shutil.which("chromium") or pytest.skip("a full Chromium is not installed"))
    page = visit(
        """<select id=s aria-label=S><option>A<option>B</select><a href=other.html target=_blank>Tab</a>
        <button onclick="confirm('Sure?') && setTimeout(() => this.textContent = new Date().getFullYear(), 300)">Ask</button>""",
        {"other.html": "<body bgcolor=red>"},
        row={"check": "s.value == 'B'"},
    )
    assert page.env.unwrapped._visit.browser.window.runs_by_itself
    for name in ("S", "B", "Ask", "OK"):
        page.click(name)
    assert page.names == ["S", "Tab", "2025"]
    page.click("Tab")
    assert np.array_equal(page.obs["image"], np.broadcast_to([255, 0, 0], (400, 640, 3)))
    with og.fork(page.env) as branch:
        assert og.finish(branch)[1] == 1
