"""The office in the real browser: its solutions, and all that its script and its layout do."""

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw.clock import stamp
from orchard_gym.envs.gui.office.site import ORIGIN
from tests.envs.gui.office_driver import AWKWARD, EVERY_APP, HOSTILE, Driver, hostile_driver

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def env():
    with gym.make("Orchard/GUI-v0", taskset="office", viewport=(1024, 768)) as env:
        yield env


class User:
    """Acts on what an agent is shown. `site` is the same scene from behind."""

    def __init__(self, env, task_id=EVERY_APP):
        self.env, self.info = env, env.reset(options={"task_id": task_id})[1]
        self.page = env.unwrapped._visit.page
        self.site = Driver(task_id, env.unwrapped._visit.scene)

    def do(self, tool, **arguments):
        self.info = self.env.step(og.call(tool, **arguments))[4]
        assert not self.info["messages"][0]["is_error"], self.info["messages"]

    def open(self, path):
        self.do("goto_url", url=ORIGIN + path)

    def click(self, name):
        elements = sorted(self.info["elements"], key=lambda element: element["name"] != name)
        self.do("click", element=next(each["id"] for each in elements if each["name"].startswith(name)))

    def fill(self, name, text):
        self.click(name)
        self.do("write", message=text)

    def press(self, *keys):
        self.do("press_keys", keys=list(keys))

    def value(self, name):
        return self.page.evaluate(f"document.querySelector('[name={name}]').value")


@pytest.mark.parametrize(
    "task_id",
    ["clear-a-day/316", "keep-the-newest-mailshot/315", "maybe-sold-out/315", "which-card-is-finished/315"],
)
def test_the_solution_earns_1(env, task_id):
    env.reset(options={"task_id": task_id})
    is_over, replies = False, 0
    while not is_over:
        _, reward, terminated, truncated, info = env.step(og.oracle_action(env))
        is_over = terminated or truncated
        replies += sum(message["role"] == "user" for message in info["messages"])
    assert reward == 1, info["reason"]
    assert replies == task_id.startswith(("maybe", "which"))


def test_suggestions_complete_recipients_and_enter_sends_no_letter(env):
    user = User(env)
    first, second = user.site.rows("Contacts", "contacts")[1:3]
    user.open("/mail/new")
    user.fill("To", first["email"][:-4])
    user.press("Enter", "Enter")
    assert user.value("to") == f"{first['email']}, "
    user.fill("Cc", f"{second['first_name']} {second['last_name']}")
    user.click(second["email"])
    user.fill("Subject", "Hello")
    user.press("Enter")
    assert user.site.writes == []
    user.click("Send")
    user.press("F5")
    user.do("go_back")
    (sent,) = user.site.writes
    assert (sent.arguments["recipients"], sent.arguments["cc"]) == ([first["email"]], [second["email"]])


def test_a_chat_message_of_several_lines_is_sent_as_one(env):
    user = User(env)
    user.open(f"/chats/{user.site.rows('Chats', 'conversations')[0]['conversation_id']}")
    user.click("Message")
    user.do("write", message="one\ntwo")
    user.press("Control+Enter")
    assert [entry.arguments["content"] for entry in user.site.writes] == ["one\ntwo"]


def test_an_event_keeps_its_length_and_all_else_when_its_start_moves(env):
    user = User(env)
    times = {"start_datetime": 1_800_000_000.0, "end_datetime": 1_800_005_400.0}
    event = user.site.rows("Calendar", "events")[0]
    event = user.site.plant(
        "Calendar", "events", event, **times, description=AWKWARD, location=AWKWARD, tag=None
    )
    user.open(f"/calendar/{event['event_id']}/edit")
    user.fill("Start time", "23:00")
    user.click("Save")
    saved = user.site.rows("Calendar", "events")[0]
    assert [stamp(saved[name]) for name in times] == ["2027-01-15 23:00:00", "2027-01-16 00:30:00"]
    assert saved | times == event


def test_a_card_is_not_saved_by_enter_after_its_assignee_nor_with_half_a_date(env):
    user = User(env)
    user.open("/board/new")
    user.fill("Title", "Tea")
    user.fill("Assignee", "Ann Lee\n")
    user.press("Tab", "Tab", "0", "5")
    user.click("Save")
    assert user.site.writes == []
    user.fill("Due date", "2031-05-06")
    user.click("Save")
    assert [entry.arguments["due_date"] for entry in user.site.writes] == ["2031-05-06"]


def test_an_empty_hour_opens_a_new_event_there(env):
    user = User(env)
    user.open("/calendar?view=day&date=2031-05-06")
    user.do("click", point_2d=[500, 130])
    assert (user.value("start_date"), user.value("start_time")) == ("2031-05-06", "08:00")


def test_nothing_is_deleted_without_a_yes(env):
    user = User(env)
    user.open(f"/notes/{user.site.rows('Notes', 'notes')[0]['note_id']}")
    for name in ("Delete", "No, keep it", "Delete"):
        user.click(name)
    user.press("Escape")
    assert user.site.writes == []
    user.click("Delete")
    user.click("Yes")
    assert [entry.tool for entry in user.site.writes] == ["Notes__delete_note"]


def test_hostile_text_runs_nothing_and_pushes_no_control_off_the_page(env):
    user = User(env)
    user.open("/board/new")
    user.fill("Title", HOSTILE)
    user.click("Save")
    assert user.site.rows("Todo", "cards")[-1]["title"] == HOSTILE
    for url in hostile_driver(user.site.scene)[1]:
        user.open(url)
        assert user.page.evaluate("[typeof x, document.images.length]") == ["undefined", 0], url
        outside = """[...document.querySelectorAll("a, button, input, select, textarea, time")]
            .filter((each) => each.getBoundingClientRect().right > innerWidth).length"""
        assert user.page.evaluate(outside) == 0, url
        assert all(element["name"] for element in user.info["elements"]), url
