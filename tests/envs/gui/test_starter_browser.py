"""The starter taskset in the real browser. Other routes go by what an agent is shown."""

import datetime

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.gui.starter.families import FAMILIES
from orchard_gym.envs.gui.starter.taskset import draw_exercise


@pytest.fixture(scope="module")
def env():
    with gym.make("Orchard/GUI-v0", viewport=(800, 600)) as env:
        yield env


class User:
    def __init__(self, env, task_id):
        self.env = env
        self.exercise, self.look = draw_exercise(task_id)
        self.goal = self.exercise.goal
        self.info = env.reset(options={"task_id": task_id})[1]

    @property
    def names(self):
        return [element["name"] for element in self.info["elements"]]

    def find(self, name):
        """By its whole name, or else by the start of it."""
        elements = sorted(self.info["elements"], key=lambda element: element["name"] != name)
        return next(element for element in elements if element["name"].startswith(name))

    def do(self, tool, name=None, **arguments):
        arguments |= {"element": self.find(name)["id"]} if name else {}
        self.info = self.env.step(og.call(tool, **arguments))[4]
        assert not self.info["messages"][0]["is_error"], self.info["messages"]

    def click(self, *names):
        for name in names:
            self.do("click", name)

    def fill(self, name, text):
        self.click(name)
        self.do("write", message=text)

    def press(self, *keys, **options):
        self.do("press_keys", keys=list(keys), **options)

    def finish(self):
        info = self.env.step(og.call("done", response="Done."))[4]
        return info["is_success"] or info["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_solution_works_on_a_small_screen(env, family):
    env.reset(options={"task_id": f"{family}/312"})
    terminated = truncated = False
    while not (terminated or truncated):
        _, reward, terminated, truncated, info = env.step(og.oracle_action(env))
        assert not any(message.get("is_error") for message in info["messages"]), info["messages"]
    assert reward == 1, info["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("task_id", ["press-button/1", "confirm-delete/1"])
def test_the_audit_passes(task_id):
    report = og.audit("Orchard/GUI-v0", task_id=task_id)
    assert report["failures"] == []
    assert report["checks"]["near_miss"] == 2


@pytest.mark.parametrize("family", ["press-button", "choose-option", "flip-switch"])
def test_an_easy_target_is_listed_by_the_name_in_the_prompt(env, family):
    user = User(env, f"{family}/2")
    assert user.names.count(user.exercise.prompt.split('"')[1]) == 1


def test_exploring_and_undoing_a_slip_cost_nothing(env):
    user = User(env, "flip-switch/3")
    other = next(field.key for field in user.exercise.fields if field.key not in user.goal)
    user.click(other, user.look.sections[0])
    user.do("go_back")
    user.click(other, *user.goal)
    user.do("goto_url", url=user.look.url + "nowhere")
    assert user.finish() is True


def test_a_form_that_is_refused_keeps_its_values_and_a_double_click_sends_it_once(env):
    user = User(env, "framed-form/1")
    for name in ("Time", "Party size"):
        user.do("select_option", name, option=user.goal[name])
    user.click("Reserve")
    user.fill("Name", user.goal["Name"])
    user.do("click", "Reserve", clicks=2)
    assert user.finish() is True


def test_a_cancelled_dialog_forgets_its_changes(env):
    user = User(env, "edit-in-modal/1")
    (role_key, role), (right_key, _) = user.goal.items()
    person, right = role_key.partition(": ")[0], right_key.partition(": ")[2]
    user.click(f"Edit {person}", right)
    user.press("Escape")
    user.click(f"Edit {person}", right, "Role", role, "Save")
    assert user.finish() is True


def test_a_cell_can_be_left_by_a_click(env):
    user = User(env, "edit-cell/1")
    ((cell, value),) = user.goal.items()
    for text in ("many", value):
        user.do("click", cell, clicks=2)
        user.do("write", message=text)
        user.click(next(field.key for field in user.exercise.fields if field.key != cell))
    assert f"{cell}: {value}" in user.names
    assert user.finish() is True


def test_a_suggestion_can_be_taken_by_the_keyboard(env):
    user = User(env, "autocomplete/1")
    ((label, email),) = user.goal.items()
    name, team, _ = next(row for row in user.exercise.view.content["directory"] if row[2] == email)
    user.fill(label, f"{name} ({team})")
    user.press("ArrowDown", "Enter", "Enter")
    assert user.finish() is True


def test_handles_can_be_moved_by_the_keyboard(env):
    user = User(env, "set-range/1")
    least, most = user.exercise.fields
    user.click(least.key)
    user.press("Home", "Tab", "End")
    user.press("ArrowLeft", presses=most.options[::-1].index(user.goal[most.key]))
    user.click(least.key)
    user.press("ArrowRight", presses=least.options.index(user.goal[least.key]))
    user.click("Save alert")
    assert user.finish() is True


def test_a_calendar_closes_when_another_opens(env):
    user = User(env, "pick-date/1")
    first, _, last = user.exercise.fields
    user.click(first.key, last.key)
    months = {name.split()[0] for name in user.names if name[-4:].isdigit() and ":" not in name}
    assert months == {datetime.date.fromisoformat(last.value).strftime("%B")}


def test_orders_can_be_found_page_by_page(env):
    user = User(env, "bulk-update/311")
    for page in range(1, 7):
        user.click(f"Page {page}")
        boxes = [name for name in user.names if f"The courier of {name.removeprefix('Select ')}" in user.goal]
        if boxes:
            user.click(*boxes)
            user.do("scroll", direction="down", point_2d=[400, 300])
            user.do("select_option", "Courier", option=next(iter(user.goal.values())))
            user.click("Assign")
    assert user.finish() is True


def test_a_chart_gives_no_figure_away(env):
    user = User(env, "read-chart/1")
    user.do("wait", seconds=5)
    bars = [name for name in user.names if ", " in name]
    assert len(bars) == 12
    assert not any(character.isdigit() for character in "".join(bars))
