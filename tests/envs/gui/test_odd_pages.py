"""Whatever a click sets off, the episode goes on or fails. It is never a fault."""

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


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("row", [{}, {"live": True}], ids=["virtual", "real"])
def test_the_episode_goes_on(visit, serve, control, row):
    server = serve(PAGES | {"/": control, "/end": "<script>setTimeout(() => solved = true, 200)</script>"})
    page = visit(row={"url": server.url, **row}, viewport=(200, 150))
    page.click("Go")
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
