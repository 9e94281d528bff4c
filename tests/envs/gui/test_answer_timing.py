"""When a page gets the answer to a request does not depend on how fast the machine is."""

import threading
import time

import pytest

import orchard_gym as og
from orchard_gym.envs.gui.browser import clocks
from orchard_gym.envs.gui.browser.tab import Tab
from orchard_gym.envs.gui.browser.window import Window

pytestmark = pytest.mark.slow

ASKERS = {
    "fetch": "fetch('part.html').then(reply => reply.text()).then(then)",
    "xhr": "const x = new XMLHttpRequest(); x.open('GET', 'part.html'); x.onload = then; x.send()",
    "refused": "fetch('https://elsewhere.test/').catch(then)",
}


@pytest.fixture(autouse=True)
def slow_driver(monkeypatch):
    """As on a busy machine, any answer has time to arrive between one input and whatever follows it."""
    call = Tab.call

    def call_and_lag(tab, method, /, **params):
        answer = call(tab, method, **params)
        if method.startswith("Input.") or method == "Page.handleJavaScriptDialog":
            tab.channel.wait(lambda: False, 0.1)
        return answer

    monkeypatch.setattr(Tab, "call", call_and_lag)


@pytest.fixture(params=["files", "server"])
def site(request, visit, serve):
    def start(html):
        if request.param == "files":
            return visit(html, {"part.html": "part"})
        return visit(row={"url": serve({"/": html, "/part.html": "part"}).url})

    return start


@pytest.mark.parametrize("asker", ASKERS)
def test_a_request_that_a_click_makes_takes_ten_milliseconds(site, asker):
    page = site(f"""<button onclick="const start = Date.now(), then = () => took = Date.now() - start;
        {ASKERS[asker]}">Get</button>""")
    page.click("Get")
    assert page.js("took") == 10


def test_so_does_one_that_is_made_before_a_dialog(site):
    page = site(f"""<button onclick="const start = Date.now(), then = () => took = Date.now() - start;
        {ASKERS["fetch"]}; alert()">Get</button>""")
    page.click("Get")
    page.click("OK")
    assert page.js("took") == 10


def test_an_answer_that_is_held_while_the_agent_thinks_is_no_long_poll(visit, serve):
    has_thought = threading.Event()

    def slow_body(reply):
        reply.begin(200, {"Content-Type": "image/png"})  # a type that the browser does not read ahead in
        has_thought.wait(60)
        time.sleep(1.5)
        reply.wfile.write(b"part")

    html = """<button onmousedown="fetch('/part').then(reply => reply.text()).then(text => this.textContent = text)"
        onclick="alert()">Get</button>"""
    page = visit(row={"url": serve({"/": html, "/part": slow_body}).url})
    page.click("Get")
    time.sleep(clocks._REQUEST_SECONDS)
    has_thought.set()
    page.click("OK")
    assert page.names == ["part"]


def test_no_answer_arrives_between_the_keys_of_one_call(site):
    page = site("""<input autofocus oninput="seen += event.data; fetch('part.html').then(() => seen += '.')">
        <script>seen = ''</script>""")
    page.step(og.call("write", message="abc"))
    assert page.js("seen") == "abc..."


def test_a_page_that_blocks_on_a_request_is_answered_at_once(site, monkeypatch):
    page = site("""<button onclick="x = new XMLHttpRequest(); x.open('GET', 'part.html#top', false); x.send()">
        Get</button>""")
    monkeypatch.setattr(Window, "on_slow", lambda window, seconds: seconds < 20 or pytest.fail("It hangs."))
    page.click("Get")
    assert page.js("[x.responseText, x.responseURL.split('/').pop()]") == ["part", "part.html"]


def test_it_is_answered_in_the_end_if_a_redirect_hides_that_it_blocks(visit, serve):
    html = """<button onclick="x = new XMLHttpRequest(); x.open('GET', '/moved', false); x.send()">Get</button>"""
    pages = {"/": html, "/moved": lambda reply: reply.begin(302, {"Location": "/part#top"}), "/part": "part"}
    page = visit(row={"url": serve(pages).url})
    page.click("Get")
    assert page.js("x.responseText") == "part"


@pytest.mark.parametrize("script", ["", "<script src=next.js></script>"], ids=["style", "script"])
@pytest.mark.parametrize("delay", [485, 495, 499])
def test_a_page_that_comes_as_a_call_ends_is_shown(visit, delay, script):
    files = {
        "next.html": f"<link rel=stylesheet href=next.css>{script}<button>Next</button>",
        "next.css": "html { background: blue }",
        "next.js": "0",
    }
    page = visit(
        f"""<button onclick="setTimeout(() => location = 'next.html', {delay})">Go</button>""", files
    )
    assert page.click("Go") == "Clicked."
    assert page.names == ["Next"]
    assert page.obs["image"][200, 200].tolist() == [0, 0, 255]


def test_a_server_gets_a_request_although_no_time_passes_after_it(visit, serve):
    asked = threading.Event()
    html = """<button onmousedown="fetch('/part')" onclick="alert()">Get</button>"""
    server = serve({"/": html, "/part": lambda reply: asked.set() or "part"})
    page = visit(row={"url": server.url})
    page.click("Get")
    assert "OK" in page.names
    assert asked.wait(30)


@pytest.mark.parametrize("path, outcome", [("/moved", "part"), ("/broken", "TypeError")])
def test_a_held_redirect_or_failure_arrives_as_it_is(visit, serve, path, outcome):
    html = f"""<button onclick="fetch('{path}').then(reply => reply.text(), error => error.name)
        .then(text => this.textContent = text)">Get</button>"""
    pages = {"/moved": lambda reply: reply.begin(302, {"Location": "/part"}), "/broken": lambda reply: None}
    page = visit(row={"url": serve({"/": html, "/part": "part", **pages}).url})
    page.click("Get")
    assert page.names == [outcome]
