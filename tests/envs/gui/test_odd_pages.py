"""Pages that do unusual things. Whatever a click sets off, it is never a fault."""

import pytest

from orchard_gym.envs.gui.browser import clocks, watchdog

PAGES = {
    "/empty": (204, ""),
    "/file": lambda reply: reply.begin(200, {"Content-Type": "application/zip", "Content-Length": 0}),
    "/loop": lambda reply: reply.begin(302, {"Location": "/loop"}),
    "/locked": lambda reply: reply.begin(401, {"WWW-Authenticate": 'Basic realm="x"', "Content-Length": 0}),
    "/isolated": lambda reply: reply.begin(
        200,
        {
            "Content-Type": "text/html",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Embedder-Policy": "require-corp",
        },
    ),
    "/drop": lambda reply: None,
    "/again": "<script>setTimeout(() => location.reload(), 100)</script>",
    "/closes": "<script>window.close()</script>",
    "/asks": "<script>alert('Hello')</script>",
    "/picture": lambda reply: (
        reply.begin(200, {"Content-Type": "image/svg+xml"}),
        reply.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"><rect width="9" height="9"/></svg>'),
    )[0],
}
CONTROLS = [
    *(f"<a href={path}{target}>Go</a>" for path in PAGES for target in ("", " target=_blank")),
    "<a href=mailto:a@b.test>Go</a>",
    "<a href=mailto:a@b.test target=_blank>Go</a>",
    "<a href=/empty download>Go</a>",
    "<a href=#part>Go</a>",
    "<a href='javascript:void 0'>Go</a>",
    "<input type=file aria-label=Go>",
    "<input type=color aria-label=Go>",
    "<input type=week aria-label=Go style='width: 20px'>",
    "<input list=l aria-label=Go><datalist id=l><option>One</datalist>",
    *(
        f'<button onclick="{script}">Go</button>'
        for script in (
            "print()",
            "document.body.requestFullscreen()",
            "history.pushState(0, '', '/a'); history.back()",
            "history.back()",
            "location = '/empty'; stop()",
            "onbeforeunload = (event) => event.preventDefault(); location = '/picture'",
            "document.open()",
            "document.documentElement.remove()",
            "window.open().document.write('<p>New')",
            "window.open().close()",
            "window.open('/picture').resizeTo(150, 150)",
            "const { port1, port2 } = new MessageChannel(); (port1.onmessage = () => port2.postMessage(0))()",
            "new ResizeObserver(() => alert(1)).observe(this)",
            "const request = new XMLHttpRequest(); request.open('GET', '/empty', false); request.send()",
            "navigator.geolocation.getCurrentPosition(() => {}); Notification.requestPermission()",
            "debugger",
        )
    ),
]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "STALL_SECONDS", 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("control", "button"),
    [(control, "left") for control in CONTROLS]
    + [(control, "middle") for control in CONTROLS if control.startswith("<a") and "_blank" not in control],
)
@pytest.mark.parametrize("row", [{}, {"live": True}], ids=["virtual", "real"])
def test_the_episode_goes_on(visit, serve, control, button, row):
    server = serve(PAGES | {"/": control, "/end": "<script>setTimeout(() => solved = true, 200)</script>"})
    page = visit(row={"url": server.url, **row}, viewport=(200, 150))
    page.click("Go", button=button)
    assert not page.truncated, page.info["reason"]
    assert page.obs["image"].shape == (150, 200, 3)
    page.press("Escape")
    page.do("switch_tab", tab_index=0)
    page.do("goto_url", url=f"{server.url}/end")
    page.do("done")
    assert page.reward == 1, page.info["reason"]


def test_dialogs_without_end_fail_the_episode(visit):
    page = visit("<button onclick='solved = true; for (;;) alert(1)'>Go</button>")
    page.click("Go")
    page.do("done")
    assert (page.reward, page.info["is_success"]) == (0, False)


def test_an_answer_that_the_page_never_reads_does_not_stop_time(visit, monkeypatch):
    monkeypatch.setattr(clocks, "_REQUEST_SECONDS", 0.5)
    page = visit(
        """<button onclick="fetch('big.txt').then((reply) => window.kept = reply.body.getReader());
        setTimeout(() => this.textContent = 'Later', 300)">Go</button>""",
        {"big.txt": "x" * 8_000_000},
    )
    page.click("Go")
    assert page.names == ["Later"]


@pytest.mark.parametrize(
    "html",
    [
        "<label>Colour <input type=color></label>",
        "<button onclick=\"Object.assign(document.createElement('input'), {type: 'color'}).click()\">Go</button>",
        "<iframe sandbox style='border: 0; margin: -8px' srcdoc='<select><option>One<option>Two</select>'></iframe>",
        "<div><template shadowrootmode=closed><select><option>One<option>Two</select></template></div>",
    ],
)
def test_a_pop_up_of_the_browsers_own_stalls_nothing(visit, html):
    page = visit(html + "<script>onkeydown = () => window.heard = true</script>")
    assert page.do("click", point_2d=[15, 15]) == "Clicked."
    assert (page.truncated, page.js("window.heard")) == (False, None)


@pytest.mark.parametrize(
    "script",
    [
        "document.cookie = `a=1; expires=${new Date(Date.now() + 864e5).toUTCString()}`; document.cookie && finish()",
        "const start = Date.now(); while (new Date() - start < 20); finish()",
        "requestIdleCallback((idle) => idle.timeRemaining() && finish())",
        "document.startViewTransition(finish)",
        "crypto.subtle.digest('SHA-256', new Uint8Array(3e7)).then(finish)",
        """Object.assign(indexedDB.open('d'), { onupgradeneeded() { this.result.createObjectStore('s') },
        onsuccess() { this.result.transaction('s', 'readwrite').objectStore('s').put(1, 1).transaction.oncomplete = finish } })""",
        """const box = document.body.appendChild(document.createElement('p')); box.style.transition = 'opacity .2s';
        box.ontransitionend = finish; requestAnimationFrame(() => requestAnimationFrame(() => box.style.opacity = 0))""",
    ],
)
def test_what_a_click_starts_is_finished_in_the_same_step(visit, script):
    page = visit(
        f"<button id=b>Go</button><script>finish = () => b.textContent = 'Done'; b.onclick = () => {{ {script} }}</script>"
    )
    page.click("Go")
    assert page.names == ["Done"]


def test_slow_animations_follow_the_pages_clock(visit):
    page = visit("""<style>@keyframes fade { to { opacity: 0 } } @keyframes show { from { opacity: 0 } }</style>
        <button style="animation: fade .3s 5s forwards">Toast</button><script>
        setTimeout(() => document.body.insertAdjacentHTML("beforeend", '<button style="animation: show .3s">Late</button>'), 3000)
        </script>""")
    assert page.names == ["Toast"]
    page.do("wait", seconds=5)
    assert page.names == ["Late"]


@pytest.mark.parametrize(
    "around",
    [
        "{}<script>class Event {{}}; class Node {{}}; class Map {{}}; const innerWidth = 1, innerHeight = 1</script>",
        "<form>{}<input name=labels hidden></form>",
        "<div popover id=p>{}</div><script>p.showPopover()</script>",
        "<label>{}</label>",
        "<style>select {{ opacity: 0 }}</style>{}",
        "<script>onload = () => (document.open(), document.write(`<!doctype html>{}`), document.close())</script>",
    ],
)
def test_a_select_works_whatever_is_around_it(visit, around):
    select = """<select aria-label=S onchange="window.chosen = this.value"><option>A<option>B<option>C
        <optgroup hidden><option>Hidden</select>"""
    page = visit(around.format(select), page_text="tree")
    page.click("S")
    assert page.names == ["S", "A", "B", "C"]
    page.click("B")
    assert (page.names, page.js("chosen")) == (["S"], "B")
    page.press("space", "Down", "Enter")
    assert (page.names, page.js("chosen")) == (["S"], "C")


def test_links_with_no_box_and_a_scaled_frame(visit):
    page = visit("""<a href=#a><img alt=Float width=20 height=20 style="float: left"></a>
        <a href=#b style="display: contents"><b>Boxless</b></a><iframe style="scale: .5"
        srcdoc="<button style='margin: 90px' onclick='top.solved = true'>Small</button>"></iframe>""")
    assert page.names == ["Float", "Boxless", "Small"]
    page.click("Small")
    assert page.js("solved")


def test_a_page_in_quirks_mode_scrolls(visit):
    html = "<style>html, body { overflow-x: hidden }</style><div style='height: 900px'></div><button>End</button>"
    page = visit(files={"index.html": html})
    page.do("scroll", amount=5)
    assert page.names == ["End"]
