"""The miniwob taskset's tasks and what it serves, without a browser."""

import hashlib
import importlib.util
import pickle
import subprocess
import sys

import pytest

import orchard_gym as og
from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.miniwob.families import DESCRIPTIONS, FLAWED, PASS_MARKS
from orchard_gym.envs.gui.miniwob.package import html_folder
from orchard_gym.envs.gui.miniwob.solutions import SOLVERS
from orchard_gym.envs.gui.miniwob.taskset import MiniWoB

MINIWOB = MiniWoB()


def test_every_page_of_the_package_is_a_family():
    pages = {page.stem for page in html_folder().glob("miniwob/*.html")}
    assert len(pages) == 130
    assert set(DESCRIPTIONS) == pages >= {*SOLVERS, *PASS_MARKS, *FLAWED}


def test_the_tasks_are_frozen():
    sample = [MINIWOB.get(f"{family}/{number}") for family in sorted(DESCRIPTIONS) for number in (1, 311)]
    assert MINIWOB.name == "miniwob-v1"
    assert [len(MINIWOB.ids(split)) for split in ("train", "dev", "test")] == [39000, 1300, 1300]
    assert (
        hashlib.sha256(" ".join(task.digest for task in sample).encode()).hexdigest()[:16]
        == "e656df54c1389ff0"
    )
    assert pickle.loads(pickle.dumps(MINIWOB)).get(sample[0].id) == sample[0]


def test_tasks_without_a_solution_say_so():
    tasks = {family: MINIWOB.get(f"{family}/1") for family in DESCRIPTIONS}
    assert (
        {family for family, task in tasks.items() if "no-solution" in task.tags}
        == {family for family, task in tasks.items() if MINIWOB.scene(task).solution() is None}
        == {"draw-circle", "email-inbox-forward-nl-turk", "email-inbox-nl-turk", "hover-shape", "tic-tac-toe"}
    )
    assert tasks["hover-shape"].tags == ("timing", "hover-shape", "no-solution", "flawed-scoring")
    assert tasks["right-angle"].tags == ("geometry", "right-angle", "thresholded")


def test_the_package_is_not_imported():
    code = (
        "import sys; from orchard_gym.envs.gui.miniwob.taskset import MiniWoB; MiniWoB().get('click-test/1');"
        "print({'miniwob', 'selenium'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_without_the_package_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(og.InputError, match=r"pip install 'orchard-gym\[miniwob\]'"):
        MiniWoB()


@pytest.mark.parametrize("path", ["core/core.js", "%2e%2e/reward.py", "miniwob/", "%00", "a" * 5000])
def test_no_source_opens_by_its_address(path):
    scene = MINIWOB.scene(MINIWOB.get("click-test/1"))
    assert scene.respond(Request("GET", f"https://miniwob.test/{path}", is_typed=True)).status == 404
