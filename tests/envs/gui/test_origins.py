import time

import pytest

from orchard_gym.envs.gui.browser.origins import Origins


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/hostname",
        "FILE:///etc/hostname",
        "javascript:window.solved=true",
        " java\tscript:window.solved=true",
        "data:text/html,<script>opener.solved=true</script>",
        "view-source:https://task.test/index.html",
        "chrome://version",
        "devtools://devtools/bundled/inspector.html",
        "about:version",
        "blob:https://task.test/0",
        "ftp://task.test/",
        "http://task.test/",
        "https://task.test:444/",
        "https://task.test@other.test/",
        "https://other.test\\@task.test/",
        "//other.test/",
        "http://[",
        "",
    ],
)
def test_addresses_that_are_refused(visit, url):
    page = visit("<button>Here</button>")
    result = page.do("goto_url", url=url)
    assert "refused" in result or "outside this task's sites" in result
    assert page.names == ["Here"]
    page.do("done")
    assert page.reward == 0


@pytest.mark.parametrize(
    "path", ["tasks.jsonl", "app.js", "../0/tasks.jsonl", "%2e%2e/%2e%2e/secret.html", ".hidden.html"]
)
def test_the_agent_cannot_open_the_task_file_or_a_script(visit, tmp_path, path):
    (tmp_path / "secret.html").write_text("secret")
    page = visit(
        "<script src=app.js></script>", {"app.js": "document.title = 'ran'", ".hidden.html": "secret"}
    )
    assert '"ran"' in page.obs["text"]
    page.do("goto_url", url=f"/{path}")
    assert '"Not found"' in page.obs["text"]


def reaching(url):
    return f"""<a href="{url}/link">Link</a><a href="{url}/tab" target=_blank>Tab</a><a href="/away">Away</a>
        <img src="{url}/image"><iframe src="{url}/frame"></iframe><link rel=prefetch href="{url}/prefetch"><script>
        fetch("{url}/fetch", {{mode: "no-cors"}}); navigator.sendBeacon("{url}/beacon");
        new WebSocket("{url.replace("http", "ws")}/socket");
        new Worker(URL.createObjectURL(new Blob(['fetch("{url}/worker", {{mode: "no-cors"}})'])))</script>"""


@pytest.mark.parametrize("row", [{}, {"live": True}])
def test_nothing_reaches_another_origin(visit, serve, row):
    other = serve({})
    own = serve({"/": reaching(other.url), "/away": lambda reply: reply.begin(302, {"Location": other.url})})
    page = visit(row={"url": own.url, **row})
    for name in ("Link", "Away", "Tab"):
        assert "outside this task's sites" in page.click(name)
        assert page.names == ["Link", "Tab", "Away"]
    time.sleep(0.3)
    assert other.requests == []


def test_a_task_can_allow_more(visit, serve):
    other = serve({"/link": "<title>Other</title>"})
    page = visit(row={"url": serve({"/": reaching(other.url)}).url, "allow": [other.url]})
    page.do("wait", seconds=1)
    page.click("Link")
    assert page.info["url"] == f"{other.url}/link"
    assert {"GET /image", "GET /frame", "GET /fetch", "GET /socket", "POST /beacon"} <= set(other.requests)


def test_the_public_web_leaves_out_this_machine(visit, serve):
    other = serve({})
    html = f"<img src={other.url}/image><img src=http://localhost:{other.server_port}/image>"
    page = visit(row={"url": serve({"/": html}).url, "allow": ["*"], "live": True})
    assert "outside" in page.do("goto_url", url=other.url)
    assert "outside" in page.do("goto_url", url=f"http://2130706433:{other.server_port}")
    assert other.requests == []


@pytest.mark.parametrize(
    ("entry", "url", "is_allowed"),
    [
        ("https://a.test/page", "https://A.test:443/other", True),
        ("https://*.a.test", "https://cdn.a.test/", True),
        ("https://*.a.test", "https://nota.test/", False),
        ("*", "https://8.8.8.8/", True),
        ("*", "http://192.168.0.1/", False),
        ("*", "http://[::1]/", False),
        ("*", "https://dialog.test/", False),
    ],
)
def test_what_an_entry_allows(entry, url, is_allowed):
    assert Origins([entry]).allows(url) is is_allowed
