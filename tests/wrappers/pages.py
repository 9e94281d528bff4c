"""Fixtures for wrappers around pages of the tests' own."""

import contextlib

import gymnasium as gym
import pytest

from tests.envs.gui.conftest import keep_browser_warm, serve, task_file  # noqa: F401
from tests.envs.gui.driver import Driver

warm_browser = pytest.fixture(keep_browser_warm, scope="module", autouse=True, name="warm_browser")


@pytest.fixture
def page(task_file):  # noqa: F811
    """Opens a page in an env that `wrap` has wrapped."""
    with contextlib.ExitStack() as stack:

        def start(html="", wrap=lambda env: env, *, row=None, files=None, seed=0, **options):
            options = {"viewport": (640, 400), "max_steps": None} | options
            env = gym.make("Orchard/GUI-v0", taskset=task_file(html, files, **row or {}), **options)
            return Driver(stack.enter_context(wrap(env)), seed)

        yield start
