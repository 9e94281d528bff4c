import os

import pytest
from playwright.sync_api import expect, sync_playwright

from orchard_gym.envs.gui.browser.locate import find_browser
from tests.viewer.stage import Viewer

expect.set_options(timeout=60_000)


@pytest.fixture
def viewer(tmp_path):
    (tmp_path / "runs").mkdir()
    with Viewer(tmp_path / "runs") as running:
        yield running


# Not for the session: Playwright holds this thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-sandbox"] if os.getuid() == 0 else []
        launched = playwright.chromium.launch(executable_path=find_browser(), args=flags)
        yield launched
        launched.close()


@pytest.fixture
def page(browser, viewer):
    """Signed in. Any script error, blocked content or request to another server fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(60_000)
    opened, troubles = context.new_page(), []
    opened.on("pageerror", lambda error: troubles.append(error.stack))
    opened.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    opened.on("console", lambda line: "Policy" in line.text and troubles.append(line.text))
    opened.on("request", lambda request: viewer.address in request.url or troubles.append(request.url))
    opened.goto(viewer.server.url)
    expect(opened.locator("h1")).to_be_visible()
    opened.visit = lambda place: (opened.goto("about:blank"), opened.goto(f"{viewer.address}/#/{place}"))
    yield opened
    context.close()
    assert troubles == []
