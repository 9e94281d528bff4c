import hashlib
import json
import random
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest

import orchard_gym as og
from tests.envs.gui.driver import Driver

RESTLESS = """<style>
  @keyframes spin { to { rotate: 360deg } } #spinner { animation: spin 1.3s infinite linear; width: 60px }
  button { transition: background 3s } button:hover { background: red }
</style>
<div id=spinner>Busy</div><input autofocus><p id=clock></p><p id=frames></p><p id=news></p>
<button onclick="this.textContent = [Math.random(), crypto.randomUUID(), event.timeStamp]">Roll</button>
<button onclick="fetch('part.html').then(reply => reply.text()).then(text => news.append(text, Date.now()))">Get</button>
<button onclick="news.append(confirm('Sure?'))">Ask</button><a href=index.html?again target=_blank>Tab</a>
<select><option>One<option>Two</select><input type=date><a href=index.html?next>Next</a>
<iframe height=40 srcdoc="<script>setInterval(() => document.write(Math.random()), 700)</script>"></iframe>
<div style="height: 900px"></div>
<script>
  setInterval(() => clock.textContent = `${new Date().toISOString()} ${performance.now()}`, 70);
  let count = 0;
  (function tick(time) { document.getElementById("frames").textContent = `${count++} ${time}`; requestAnimationFrame(tick) })();
</script>"""


def wander(tasks, seed, pause=0.0):
    draw, digests = random.Random(seed), []
    with gym.make("Orchard/GUI-v0", taskset=tasks, viewport=(640, 400)) as env:
        page = Driver(env, seed)
        for _ in range(14):
            time.sleep(pause)
            if page.info["elements"] and draw.random() < 0.8:
                page.do("click", element=draw.choice(page.info["elements"])["id"])
            else:
                page.step(draw.choice([og.call("write", message="é"), og.call("scroll", amount=0.1)]))
            digests.append(hashlib.sha256(page.obs["image"].tobytes() + repr(page.info).encode()).hexdigest())
    return digests


@pytest.mark.slow
def test_a_restless_page_repeats_however_long_the_agent_thinks_and_in_any_process(task_file):
    tasks = task_file(RESTLESS, {"part.html": "part"})
    first = wander(tasks, 1)
    assert len(set(first)) == len(first)
    assert wander(tasks, 1, pause=0.07) == first
    code = f"from {__name__} import *; print(json.dumps(wander({tasks!r}, 1)))"
    elsewhere = subprocess.run(
        ["env", "TZ=Asia/Tokyo", "LANG=de_DE", sys.executable, "-c", code], capture_output=True
    )
    assert json.loads(elsewhere.stdout) == first


def test_the_seed_fixes_a_pages_chance(visit):
    page = visit("<script>drawn = Math.random()</script>")
    drawn = [Driver(page.env, seed).js("drawn") for seed in (0, 1, 0)]
    assert drawn[0] == drawn[2] != drawn[1]
    page.press("F5")
    assert page.js("drawn") not in drawn


def test_an_episode_leaves_nothing_to_the_next(visit):
    page = visit(
        "<script>found = document.cookie + localStorage.length; document.cookie = localStorage.a = 'a=1'</script>"
    )
    page.press("F5")
    assert (page.js("found"), Driver(page.env).js("found")) == ("a=11", "0")


def test_a_fork_shows_the_same_and_goes_its_own_way(visit):
    page = visit(
        RESTLESS + "<script>onkeydown = (event) => window.solved = event.key == 'y'</script>",
        {"part.html": "p"},
    )
    for name in ("Roll", "Get", "Ask"):
        page.click(name)
    page.do("click", element=99)
    with og.fork(page.env) as branch:
        action = og.call("click", point_2d=page.point("OK"))
        page.step(action)
        assert np.array_equal(branch.step(action)[0]["image"], page.obs["image"])
        branch.step(og.call("press_keys", keys="y"))
        assert og.finish(page.env)[1] == 0
        page.env.close()
        with og.fork(branch) as twig:
            assert (og.finish(twig)[1], og.finish(branch)[1]) == (1, 1)


def test_a_fork_goes_on_with_the_solution(visit):
    solution = [og.call("press_keys", keys=key) for key in "abc"]
    page = visit("<input id=f autofocus>", row={"solution": solution, "check": "f.value == 'abc'"})
    page.step(og.oracle_action(page.env))
    with og.fork(page.env) as branch:
        assert [branch.step(og.oracle_action(branch))[1] for _ in range(3)] == [0, 0, 1]


def test_a_fork_that_shows_other_pixels_is_refused(visit, serve):
    server = serve({"/": lambda reply: f"Visit {len(reply.server.requests)}"})
    page = visit(row={"url": server.url})
    with pytest.raises(og.ForkError, match="other pixels"):
        og.fork(page.env)


def test_a_live_site_does_not_fork(visit, serve):
    with pytest.raises(og.ForkError, match="live site"):
        og.fork(visit(row={"url": serve({"/": "Same"}).url, "live": True}).env)


def test_forks_never_write_to_a_server_that_they_share(visit, serve):
    server = serve({"/": "<form method=post><button>Send</button></form>"})
    page = visit(row={"url": server.url})
    send = og.call("click", point_2d=page.point("Send"))
    with og.fork(page.env) as writer, og.fork(page.env) as reader:
        assert writer.step(send)[4]["fault"] == "site_unavailable"
        assert "POST /" not in server.requests
        page.step(send)
        assert server.requests.count("POST /") == 1
        assert og.finish(reader)[4]["fault"] == "site_unavailable"
    with pytest.raises(og.ForkError, match="written to this one's real server"):
        og.fork(page.env)


def test_a_branch_gets_no_credit_for_a_later_episodes_write(visit, serve):
    server = serve({"/": "<form method=post><button>Send</button></form>"})
    page = visit(row={"url": server.url})
    with og.fork(page.env) as branch:
        Driver(page.env).click("Send")
        assert og.finish(branch)[4]["fault"] == "site_unavailable"


def slow(reply):
    time.sleep(0.7)
    return "Slow"


def stream(reply):
    reply.begin(200, {"Content-Type": "text/event-stream"})
    reply.wfile.write(b"data: hello\n\n")
    reply.server.stopping.wait()


@pytest.mark.parametrize("row", [{}, {"live": True}])
@pytest.mark.parametrize("beside", ["", "new EventSource('/stream')", "fetch('/poll')"])
def test_a_step_waits_for_a_slow_answer_but_not_for_an_endless_one(visit, serve, beside, row):
    html = f"""<button onclick="setTimeout(async () => this.textContent = await (await fetch('/slow')).text(), 150)">
        Load</button><script>{beside}</script>"""
    server = serve({"/": html, "/slow": slow, "/stream": stream, "/poll": lambda reply: stream(reply)})
    page = visit(row={"url": server.url, **row})
    page.click("Load")
    assert page.names == ["Slow"]
