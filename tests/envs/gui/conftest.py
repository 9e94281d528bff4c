import contextlib
import itertools

import gymnasium as gym
import pytest

from orchard_gym.envs.gui.browser import chromium
from tests.envs.gui.driver import Driver, Server
from tests.helpers import write_rows


def keep_browser_warm():
    """Counts as a user, so that the browser is not started anew for each test."""
    user = Driver.__new__(Driver)
    chromium._users.add(user)
    yield
    chromium.release(user)


warm_browser = pytest.fixture(keep_browser_warm, scope="package", autouse=True, name="warm_browser")


@pytest.fixture
def task_file(tmp_path):
    numbers = itertools.count()

    def write(html="", files=None, **row):
        (folder := tmp_path / str(next(numbers))).mkdir()
        for name, text in {"index.html": f"<!doctype html>{html}", **(files or {})}.items():
            (folder / name).write_text(text, encoding="utf-8")
        row = {"id": "page/1", "prompt": "Do it.", "url": "index.html", "check": "window.solved"} | row
        return str(write_rows(folder / "tasks.jsonl", [row]))

    return write


@pytest.fixture
def visit(task_file):
    """Opens a page. `row` adds to its task, and other arguments go to the env."""
    with contextlib.ExitStack() as stack:

        def start(html="", files=None, row=None, **options):
            options = {"viewport": (640, 400), "max_steps": None} | options
            env = gym.make("Orchard/GUI-v0", taskset=task_file(html, files, **row or {}), **options)
            return Driver(stack.enter_context(env))

        yield start


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(pages):
            server = Server(pages)
            stack.callback(server.stop)
            return server

        yield start
